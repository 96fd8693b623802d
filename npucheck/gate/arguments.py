"""The arguments of launchers and servers. Each reader returns None for a command that starts no job."""

from __future__ import annotations

import os
import re
from typing import Collection, Mapping, NamedTuple


class Needs(NamedTuple):
    """Empty and zero mean that the command does not say."""

    workload: str = ""
    packages: tuple[str, ...] = ()  # it cannot start without these
    npus: int = 0
    nodes: int = 0
    model: str = ""
    script: str | None = None  # the user's code; "" if there is some, but not in a known file
    opaque: bool = False  # its workers get another environment or interpreter
    doubts: tuple[str, ...] = ()  # ids of checks whose failure its options may get round


def python(words: list[str]) -> tuple[str, str, str, list[str]]:
    """The interpreter's flags, the kind of target (script, module, code or none), the target and its arguments."""
    flags, words = "", list(words)
    while words and words[0].startswith("-") and words[0] != "-":
        word = words.pop(0)
        if word.startswith("--"):
            flags += {"--version": "V", "--help": "h"}.get(word, "")
            continue
        letters, valued, value = re.split("([cmWX]|$)", word[1:], maxsplit=1)
        flags += letters
        if valued and not value and words:
            value = words.pop(0)
        if valued in ("c", "m"):
            return flags, "code" if valued == "c" else "module", value, words
    return (flags, "script", words[0], words[1:]) if words else (flags, "", "", [])


def _options(words: list[str], switches: Collection[str] | None = None) -> tuple[dict[str, str], str]:
    """The options by name, and the first operand.

    A launcher names its `switches`, the options without a value: what follows its first operand is the script's.
    """
    options, words = {}, list(words)
    operands: list[str] = []
    while words and not (operands and switches is not None):
        word = words.pop(0)
        if not word.startswith("-"):
            operands.append(word)
            continue
        name, equals, value = word.lstrip("-").partition("=")
        name = name.replace("_", "-")
        if name and not equals and name not in (switches or ()) and words and not words[0].startswith("-"):
            value = words.pop(0)
        options[name] = value
    return options, operands[0] if operands else ""


def _value(options: Mapping[str, str], *names: str) -> str:
    return next((options[name] for name in names if name in options), "")


def _count(options: Mapping[str, str], *names: str) -> int:
    value = _value(options, *names).partition(":")[0]  # an elastic job starts with MIN of MIN:MAX
    return int(value) if value.isdecimal() and len(value) < 6 else 0


def _has(options: Mapping[str, str], *starts: str) -> bool:
    return any(name.startswith(starts) for name in options)


def _running(needs: Needs, options: Mapping[str, str], operand: str) -> Needs:
    if "no-python" in options or (operand and not operand.endswith(".py") and not {"m", "module"} & set(options)):
        return needs._replace(script="", opaque=True)
    return needs._replace(script="" if {"m", "module"} & set(options) else operand)


def torchrun(words: list[str]) -> Needs | None:
    options, operand = _options(words, ("standalone", "m", "module", "no-python", "run-path", "use-env"))
    nodes = 1 if "standalone" in options else _count(options, "nnodes") or int("PET_NNODES" not in os.environ)
    needs = Needs("pytorch", npus=_count(options, "nproc-per-node", "nproc"), nodes=nodes)
    return _running(needs, options, operand)


def accelerate(words: list[str]) -> Needs | None:
    if words[:1] != ["launch"]:
        return None
    options, _ = _options(words[1:])
    if "cpu" in options:
        return None
    script = next((word for word in words if word.endswith(".py")), "")
    return _running(Needs("pytorch", nodes=_count(options, "num-machines")), options, script)


def deepspeed(words: list[str]) -> Needs | None:
    switches = ("module", "no-python", "no-local-rank", "no-ssh", "no-ssh-check", "force-multi", "save-pid")
    options, operand = _options(words, (*switches, "bind-cores-to-rank", "elastic-training", "q", "quiet"))
    # With --include or --num_gpus it chooses the chips itself, and sets the variable for its workers.
    chooses = bool({"include", "i", "exclude", "e"} & set(options))
    npus = _count(options, "num-gpus", "num-accelerators")
    doubts = ("env.visible-devices",) * (chooses or npus > 0) + ("device.health",) * chooses
    needs = Needs("deepspeed", npus=npus, nodes=_count(options, "num-nodes"), doubts=doubts)
    if os.path.exists(".deepspeed_env") or os.path.exists(os.path.expanduser("~/.deepspeed_env")):
        needs = needs._replace(opaque=True)
    return _running(needs, options, operand)


def msrun(words: list[str]) -> Needs | None:
    options, operand = _options(words, ())
    local, total = _count(options, "local-worker-num"), _count(options, "worker-num")
    return _running(Needs("mindspore", npus=local, nodes=total // local if local else 0), options, operand)


def vllm(words: list[str]) -> Needs | None:
    return vllm_module(words[1:]) if words[:1] in (["serve"], ["run-batch"]) else None


def vllm_module(words: list[str]) -> Needs | None:
    options, _ = _options(words)
    model = words[0] if words and not words[0].startswith("-") else _value(options, "model")
    needs = _served(Needs("vllm", ("vllm_ascend", "torch_npu")), model, options)
    # Its ranks may lie on other nodes, in a way that the command does not spell out.
    spread = (
        _value(options, "distributed-executor-backend") not in ("", "mp", "uni")
        or _count(options, "nnodes", "n") > 1
        or _count(options, "pipeline-parallel-size", "pp") > 1
        or _has(options, "data-parallel-", "dp", "headless", "config")
    )
    tensor = _count(options, "tensor-parallel-size", "tp")
    if spread or not tensor:
        alone = not (spread or _has(options, "tensor-p", "tp"))
        return needs._replace(npus=1) if alone else needs._replace(doubts=(*needs.doubts, "model.memory"))
    return needs._replace(npus=tensor)


def sglang(words: list[str]) -> Needs | None:
    options, _ = _options(words)
    needs = _served(Needs("sglang"), _value(options, "model-path", "model"), options)
    nodes, tensor = _count(options, "nnodes") or 1, _count(options, "tp-size", "tp", "tensor-parallel-size")
    if _has(options, "base-gpu-id", "pp", "dp", "data-parallel", "pipeline-parallel", "config"):
        return needs._replace(nodes=nodes, doubts=(*needs.doubts, "model.memory", "device.health"))
    return needs._replace(nodes=nodes, npus=tensor // nodes)


def _served(needs: Needs, model: str, options: Mapping[str, str]) -> Needs:
    """`org/name` is a hub's id unless it exists here. A folder without config.json is in a format of its own."""
    is_path = model.startswith(("/", "./", "../")) and not os.path.exists(model)
    if _has(options, "load-format", "config-format", "hf-config-path") or not (
        is_path or os.path.isfile(f"{model}/config.json")
    ):
        return needs
    shrinks = _has(options, "quantization", "q", "cpu-offload", "offload", "hf-overrides", "json-model-override")
    return needs._replace(model=model, doubts=("model.memory",) * shrinks)


def llamafactory(words: list[str]) -> Needs | None:
    return Needs("llamafactory") if words[:1] in (["train"], ["api"], ["chat"], ["webchat"], ["eval"]) else None


def swift(words: list[str]) -> Needs | None:
    return Needs("ms-swift") if words[:1] in (["sft"], ["pt"], ["rlhf"], ["infer"], ["deploy"]) else None


def verl(words: list[str]) -> Needs | None:
    return Needs("verl", opaque=True)  # Ray gives the workers their environment


def llama_cpp(words: list[str]) -> Needs | None:
    options, _ = _options(words)
    model = _value(options, "m", "model")
    if _has(options, "hf", "mu", "model-url", "dr", "docker-repo") or "," in model:
        model = ""  # it is yet to be downloaded, or is one of several
    return Needs("llama.cpp", model=model)


def mindie(words: list[str]) -> Needs | None:
    return Needs("mindie", doubts=("device.health",))  # its config.json chooses the chips
