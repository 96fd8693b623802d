"""The job's environment: is one CANN sourced, whole, and ahead of its stubs?"""

from __future__ import annotations

import os
import shlex
from typing import Iterator

from ..compat.matrix import Matrix
from ..compat.stack import active_workloads
from ..facts import Cann, Facts, Install
from ..findings import Check, Finding, fix
from ..text import listing
from .access import is_stub

SOURCED = Check("env.sourced", "CANN's set_env.sh has been sourced.", ("env", "cann"))
SEVERAL = Check(
    "cann.several", "With several CANN installs, the variables and the library path name the same one.", ("cann",)
)
COMPLETE = Check(
    "cann.complete",
    "CANN has the runtime and compiler that torch_npu looks for.",
    ("cann", "torch_npu"),
    owner="pytorch",
)
STUBS = Check("env.stubs", "The link-time stubs in devlib do not hide the real libraries.", ("env",))
NNAL_SOURCED = Check(
    "nnal.sourced", "ATB is on the library path, with torch's C++ ABI, where the workload needs it.", ("nnal", "env")
)


def source_line(install: Install) -> str:
    return f"source {shlex.quote(install.set_env or f'{install.home}/set_env.sh')}"


def run(facts: Facts, matrix: Matrix) -> Iterator[Finding]:
    install = facts.install
    if not (install and facts.cann):
        return
    lacking = [name for name in ("runtime", "compiler") if name not in install.folders]
    if lacking and facts.stack.get("torch_npu") and "ASCEND_HOME_PATH" in facts.env:
        message = f"{install.home} has no {' or '.join(lacking)} folder, and torch_npu refuses to import without it"
        yield COMPLETE("fail", message, fix("Install the full Ascend-cann-toolkit; nnrt serves only converted models."))
    if facts.origin == "image":
        return
    yield _sourced(facts, facts.cann, install)
    yield from _several(facts, facts.cann, install)
    if facts.link:
        stubs = [facts.link.libraries.get(name, "") for name in ("libascendcl.so", "libascend_hal.so")]
        yield _stubs(facts, install, [path for path in stubs if is_stub(path)])
        yield from _nnal(facts, matrix, facts.cann)


def _sourced(facts: Facts, cann: Cann, install: Install) -> Finding:
    remedy = fix("Source it in the shell, service or entrypoint that starts the job:", source_line(install))
    name = f"CANN {install.version}".strip()
    unset = [variable for variable in ("ASCEND_HOME_PATH", "ASCEND_OPP_PATH") if variable not in facts.env]
    dangling = [variable for variable in cann.dangling if variable.startswith("ASCEND_") and variable in facts.env]
    reachable = not facts.link or "libascendcl.so" in facts.link.libraries
    on_path = any(
        folder.startswith((install.home, install.real)) for folder in facts.env.get("LD_LIBRARY_PATH", "").split(":")
    )
    if dangling:
        return SOURCED("fail", f"{dangling[0]} is {facts.env[dangling[0]]!r}, which does not exist", remedy)
    if not (reachable or on_path):
        why = "its set_env.sh was not sourced" if unset else "LD_LIBRARY_PATH has lost its libraries"
        return SOURCED(
            "fail", f"{name} is in {install.home}, but {why}, so libhccl.so and libascendcl.so cannot be found", remedy
        )
    if unset == ["ASCEND_OPP_PATH"]:
        return SOURCED(
            "fail", "ASCEND_HOME_PATH is set but ASCEND_OPP_PATH is not, so no operator can be found", remedy
        )
    if unset:
        return SOURCED(
            "warn", f"the libraries of {name} can be found, but {' and '.join(unset)} should be set too", remedy
        )
    return SOURCED("pass", f"{name} is sourced from {install.home}")


def _several(facts: Facts, cann: Cann, install: Install) -> Iterator[Finding]:
    others = cann.installs[1:]
    loaded = facts.link.libraries.get("libascendcl.so", "") if facts.link else ""
    for other in others:
        if loaded.startswith(f"{other.real}/") and not loaded.startswith(f"{install.real}/"):
            message = (
                f"the variables name CANN {install.version} in {install.home}, but the libraries come from "
                f"{other.version} in {other.home}"
            )
            remedy = fix("Source only one:", "unset LD_LIBRARY_PATH PYTHONPATH", source_line(install))
            yield SEVERAL("warn", message, remedy, also=["env"])
            return
    if others:
        which = "sourced" if install.sourced else "default"
        yield SEVERAL(
            "info",
            f"the {which} CANN, {install.version}, was judged; also installed: "
            f"{listing(f'{other.version} in {other.home}' for other in others)}",
        )


def _stubs(facts: Facts, install: Install, stubs: list[str]) -> Finding:
    if not stubs:
        return STUBS("pass", "no stub library hides a real one")
    folders = [folder for folder in facts.env.get("LD_LIBRARY_PATH", "").split(":") if not is_stub(f"{folder}/")]
    if facts.driver and facts.driver.hal_folder not in ("", *folders):
        folders.append(facts.driver.hal_folder)
    message = (
        f"{listing(map(os.path.basename, stubs))} would load from {os.path.dirname(stubs[0])}, which holds stubs that "
        "reach no chip"
    )
    return STUBS(
        "warn",
        message,
        fix("Take the stubs off the library path:", f"export LD_LIBRARY_PATH={shlex.quote(':'.join(folders))}"),
    )


def _nnal(facts: Facts, matrix: Matrix, cann: Cann) -> Iterator[Finding]:
    user = atb_user(facts, matrix)
    if not (user and cann.nnal_set_env and facts.link):
        return
    library, abi = facts.link.libraries.get("libatb.so", ""), facts.link.torch_abi
    source = f"source {shlex.quote(cann.nnal_set_env)}"
    if not library:
        yield NNAL_SOURCED(
            "fail",
            f"NNAL is installed but not sourced, so {user} cannot find libatb.so",
            fix("Source it after CANN's script:", source),
            owner=user,
        )
    elif abi is not None and f"/cxx_abi_{1 - abi}/" in library:
        message = (
            f"ATB is the cxx_abi_{1 - abi} build, but torch has C++ ABI {abi}; ATB operators may fail with undefined "
            "symbols"
        )
        yield NNAL_SOURCED(
            "warn",
            message,
            fix("Source the build that fits torch:", f"{source} --cxx_abi={abi}"),
            also=["torch"],
            owner=user,
        )
    else:
        yield NNAL_SOURCED("pass", f"libatb.so comes from {os.path.dirname(library)}")


def atb_user(facts: Facts, matrix: Matrix) -> str:
    return matrix.nnal_user(active_workloads(matrix, facts.stack))
