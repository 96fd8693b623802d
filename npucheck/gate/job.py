"""What the command line of a job tells of it."""

from __future__ import annotations

import os
import re
from typing import Mapping, NamedTuple, Sequence

from ..collect.machine import Machine
from . import arguments
from .launch import locate

# How far the gate's view of the machine is the job's.
SAME = "same"  # the job starts in this environment, with a known interpreter
OPAQUE = "opaque"  # it may source set_env.sh or activate another Python first
UNRELATED = "unrelated"  # it needs no NPU here: a tool, or a job that runs elsewhere or as another user

_PYTHON = re.compile(r"(python|pypy)[0-9.]*t?")
_IMPORT = re.compile(r"^([ \t]*)(?:from[ \t]+(\w+)[\w.]*[ \t]+import|import[ \t]+([\w., \t]+))", re.MULTILINE)
_DOCSTRING = re.compile(r"(\"{3}|'{3}).*?\1", re.DOTALL)
_CHANGES_ENVIRONMENT = ("set_env.sh", "LD_LIBRARY_PATH", "PYTHONPATH", "os.exec", "TORCH_DEVICE_BACKEND_AUTOLOAD")
_PASS_ON = ("nohup", "nice", "ionice", "time", "timeout", "stdbuf", "setsid", "taskset", "numactl", "tini", "dumb-init")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_ELSEWHERE = ("srun", "sbatch", "salloc", "ssh", "pdsh", "kubectl", "docker", "podman", "sudo", "su", "sg", "runuser")
_TOOLS = ("npucheck", "npu-smi", "pip", "pip3", "ensurepip", "venv", "compileall", "http.server", "tensorboard")
# By a program's name, or the start of a module's. Those that are not here are read as the user's own code.
_LAUNCHERS = {
    "torchrun": arguments.torchrun,
    "torch.distributed.run": arguments.torchrun,
    "torch.distributed.launch": arguments.torchrun,
    "accelerate": arguments.accelerate,
    "deepspeed": arguments.deepspeed,
    "msrun": arguments.msrun,
    "vllm": arguments.vllm,
    "vllm.entrypoints.": arguments.vllm_module,
    "sglang.launch_server": arguments.sglang,
    "llamafactory-cli": arguments.llamafactory,
    "llamafactory.cli": arguments.llamafactory,
    "lmf": arguments.llamafactory,
    "swift": arguments.swift,
    "verl.trainer.": arguments.verl,
    "llama-server": arguments.llama_cpp,
    "llama-cli": arguments.llama_cpp,
    "llama-bench": arguments.llama_cpp,
    "mindieservice_daemon": arguments.mindie,
}


class Job(NamedTuple):
    view: str
    env: Mapping[str, str] = {}  # as the job will have it
    needs: arguments.Needs = arguments.Needs()
    python: str = ""
    binary: str = ""
    text: str = ""  # its arguments and its script: a variable that is named there may yet be set
    imports: frozenset[str] = frozenset()  # by its script, unconditionally
    may_import: frozenset[str] = frozenset()
    self_contained: bool = False  # none of the user's code is out of sight


def read(command: Sequence[str]) -> Job:
    words, env = _unwrapped(list(command), dict(os.environ))
    machine = Machine(env, 0, cwd=".")
    path = locate(words[0], env) if words else ""
    if not path:
        return Job(OPAQUE, env, text=" ".join(command))
    name, rest = os.path.basename(words[0]), words[1:]
    if name in (*_ELSEWHERE, *_TOOLS):
        return Job(UNRELATED, env)
    if _PYTHON.fullmatch(name):
        return _python(machine, os.path.abspath(path), rest)
    first_line = _first_line(machine, path)
    interpreter = _interpreter(first_line, env)
    if name in _LAUNCHERS:
        job = _launched(machine, name, rest)._replace(python=interpreter)
        if job.view != SAME or interpreter:
            return job
        compiled = first_line.startswith("\x7fELF") and job.needs.workload in ("llama.cpp", "mindie")
        return job._replace(binary=os.path.abspath(path)) if compiled else job._replace(view=OPAQUE)
    if interpreter:
        return _python(machine, interpreter, [path, *rest])
    scripts = [word for word in rest if not word.startswith("-")][:1] if name in _SHELLS else [path]
    return Job(OPAQUE, env, text="\n".join([*rest, *(_text(machine, script) for script in scripts)]))


def of_running_script(path: str) -> Job:
    machine = Machine(os.environ, 0, cwd=".")
    return _with_source(machine, Job(SAME, machine.env), _text(machine, path), os.path.dirname(path))


def _unwrapped(words: list[str], env: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    """Look through `env A=b` and through programs that only start another. No words are left if that fails."""
    while words:
        name = os.path.basename(words[0])
        if name == "env":
            words = _after_env(words[1:], env)
        elif name in _PASS_ON:
            programs = (index for index, word in enumerate(words) if index and _is_program(word, env))
            words = words[next(programs, len(words)) :]
        else:
            break
    return words, env


def _is_program(word: str, env: Mapping[str, str]) -> bool:
    path = locate(word, env)
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _after_env(words: list[str], env: dict[str, str]) -> list[str]:
    while words and (words[0].startswith("-") or "=" in words[0]):
        word = words.pop(0)
        if word in ("-", "-i", "--ignore-environment"):
            env.clear()
        elif word in ("-u", "--unset") and words:
            env.pop(words.pop(0), None)
        elif word.startswith("--unset="):
            env.pop(word.partition("=")[2], None)
        elif not word.startswith(("-", "=")):
            name, _, value = word.partition("=")
            env[name] = value
        elif word != "--":
            return []
    return words


def _text(machine: Machine, path: str) -> str:
    # /dev/stdin may be a regular file, but it is the job's to read.
    return "" if path.startswith(("/dev/", "/proc/")) else str(machine.read(path).get("value", ""))


def _first_line(machine: Machine, path: str) -> str:
    try:
        with machine.open(path) as stream:
            return os.fsdecode(stream.readline(256))
    except OSError:
        return ""


def _interpreter(first_line: str, env: Mapping[str, str]) -> str:
    """The Python that a #! line names, unless it has flags, which may change the path."""
    words = first_line[2:].split() if first_line.startswith("#!") else []
    if words and os.path.basename(words[0]) == "env":
        del words[0]
    if len(words) == 1 and _PYTHON.fullmatch(os.path.basename(words[0])) and _is_program(words[0], env):
        return os.path.abspath(locate(words[0], env))
    return ""


def _python(machine: Machine, interpreter: str, words: list[str]) -> Job:
    flags, kind, target, rest = arguments.python(words)
    job = Job(SAME, machine.env, text=" ".join(rest))
    launcher = next(
        (name for name in _LAUNCHERS if name == target or (name[-1] == "." and target.startswith(name))), ""
    )
    if not kind or set(flags) & set("hV") or (kind == "module" and target in _TOOLS):
        job = job._replace(view=UNRELATED)
    elif kind == "module" and launcher:
        job = _launched(machine, launcher, rest)
    elif kind == "module":
        job = job._replace(may_import=frozenset([target.partition(".")[0]]))
    elif kind == "code":
        job = _with_source(machine, job, target.replace("; ", "\n"), ".")
    elif os.path.basename(target) in _LAUNCHERS:
        job = _launched(machine, os.path.basename(target), rest)
    else:
        job = _with_source(machine, job, _text(machine, target), os.path.dirname(target))
    isolated = job.view == SAME and set(flags) & set("IEsS")  # the probe would see another path
    return job._replace(python=interpreter, view=OPAQUE if isolated else job.view)


def _launched(machine: Machine, launcher: str, words: list[str]) -> Job:
    needs = None if {"-h", "--help", "--version"} & set(words) else _LAUNCHERS[launcher](words)
    if needs is None:
        return Job(UNRELATED, machine.env)
    job = Job(OPAQUE if needs.opaque else SAME, machine.env, needs, text=" ".join(words))
    if needs.script is None:
        return job._replace(self_contained=True)
    return _with_source(machine, job, _text(machine, needs.script), os.path.dirname(needs.script))


def _with_source(machine: Machine, job: Job, source: str, folder: str) -> Job:
    """The script is searched, never parsed or run: it may be for another Python."""
    found = [
        (indent, name.split()[0].partition(".")[0])
        for indent, module, modules in _IMPORT.findall(_DOCSTRING.sub("", source))
        for name in (module or modules).split(",")
        if name.strip()
    ]
    beside = {name.partition(".")[0] for name in machine.names(folder or ".")}
    names = frozenset(name for _, name in found)
    return job._replace(
        view=OPAQUE if any(sign in source for sign in _CHANGES_ENVIRONMENT) else job.view,
        text=f"{job.text}\n{source}",
        imports=frozenset(name for indent, name in found if not indent) - beside,
        may_import=names,
        self_contained=bool(source) and not (names & beside or "sys.path" in source or "dotenv" in names),
    )
