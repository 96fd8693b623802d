"""Will it load? Name the first library or symbol that the loader would miss, and why."""

from __future__ import annotations

import os
import shlex
from typing import Iterator, NamedTuple

from ..compat.commands import commands, pip
from ..compat.matrix import Matrix
from ..compat.pytorch import torch_for
from ..facts import Facts, Fault, Link
from ..findings import Check, Finding, fix
from ..text import listing, shorten
from .environment import atb_user, source_line

TORCH = Check("link.torch", "torch's libraries and symbols resolve.", ("torch",), owner="pytorch")
TORCH_NPU = Check(
    "link.torch-npu",
    "torch_npu's libraries and symbols resolve, CANN's and the driver's included.",
    ("torch_npu",),
    owner="pytorch",
)
ATB = Check("link.atb", "ATB's libraries and symbols resolve, where the workload needs it.", ("nnal",))
BINARY = Check("link.binary", "The libraries and symbols of --binary resolve.", ("workload",))

_DRIVER_LIBRARIES = (
    "libascend_hal",
    "libdrvdsmi",
    "libdcmi",
    "libdrv",
    "libc_sec",
    "libmmpa",
    "libslog",
    "liburma",
    "libummu",
)
_CANN_LIBRARIES = (
    "libascend",
    "libacl",
    "libhccl",
    "libhcomm",
    "libge_",
    "libgraph",
    "libopapi",
    "libnnopbase",
    "libruntime",
    "libmsprof",
)
_TORCH_SYMBOLS = ("c10", "2at", "5torch", "caffe2", "THP")
# One missing library leaves dozens of symbols undefined, so libraries are told first.
_ORDER = ("damaged", "denied", "architecture", "missing", "version", "symbol")


class _Cause(NamedTuple):
    message: str
    fix: str
    components: tuple[str, ...] = ()


def run(facts: Facts, matrix: Matrix) -> Iterator[Finding]:
    link = facts.link
    if link:
        user = atb_user(facts, matrix)
        for name, check in (("torch", TORCH), ("torch_npu", TORCH_NPU), ("atb", ATB._replace(owner=user))):
            if name in link.targets and (name != "atb" or user):
                yield _judge(facts, matrix, check, link, name)
    if facts.binary:
        yield from (_judge(facts, matrix, BINARY, facts.binary, path) for path in facts.binary.targets)
    elif "binary" in facts.gaps and facts.gaps["binary"].state != "timeout":
        yield BINARY(
            "fail",
            facts.gaps["binary"].detail,
            fix("Give --binary the path of a compiled program that this user can read."),
        )


def _judge(facts: Facts, matrix: Matrix, check: Check, link: Link, target: str) -> Finding:
    faults = [fault for fault in link.targets[target] if fault.kind in _ORDER]
    if facts.origin == "image":
        faults = _apart_from_driver(faults, has_libc=bool(facts.link and "libc.so.6" in facts.link.libraries))
    if len(faults) < len(link.targets[target]) and not faults:
        return check("info", f"{target} links, apart from what the host provides (the driver), which was not checked")
    if not (faults or link.uses_cann) and "llama.cpp" in facts.stack.workloads:
        remedy = fix(
            "To use the NPU, build it with the CANN backend:", "cmake -B build -DGGML_CANN=ON && cmake --build build"
        )
        return check("warn", f"{target} links, but has no CANN backend, so it runs on the CPU", remedy)
    if not faults:
        return check("pass", f"{target} links")
    faults.sort(key=lambda fault: _ORDER.index(fault.kind))
    # A program binds symbols lazily, so one that only CANN's own libraries miss may never be asked for.
    certain = [
        fault for fault in faults if check is not BINARY or fault.binds_now or not _in_cann(facts, fault.needed_by)
    ]
    cause = _cause(facts, matrix, link, certain or faults, target)
    return check(
        "fail" if certain else "warn", f"{target} will not load: {cause.message}", cause.fix, also=cause.components
    )


def _apart_from_driver(faults: list[Fault], has_libc: bool) -> list[Fault]:
    """An image gets the driver from its host. One without a C library is only part of an image."""
    assumed = _DRIVER_LIBRARIES + (
        ()
        if has_libc
        else (
            "libc.",
            "libm.",
            "libdl.",
            "librt.",
            "libpthread.",
            "libstdc++",
            "libgcc_s",
            "ld-linux",
            "libz.",
            "libutil.",
        )
    )
    excused = [fault for fault in faults if fault.kind == "missing" and fault.name.startswith(assumed)]
    rest = [fault for fault in faults if fault not in excused]
    return [
        fault
        for fault in rest
        if not excused or fault.kind != "symbol" or (has_libc and "-packages/" in fault.needed_by)
    ]


def _in_cann(facts: Facts, path: str) -> bool:
    homes = [
        folder for install in (facts.cann.installs if facts.cann else ()) for folder in (install.home, install.real)
    ]
    return "/Ascend/" in path or any(path.startswith(f"{home}/") for home in homes)


def _cause(facts: Facts, matrix: Matrix, link: Link, faults: list[Fault], target: str) -> _Cause:
    fault = faults[0]
    user = os.path.basename(fault.needed_by) or target
    if fault.kind == "missing":
        return _missing(facts, matrix, [other for other in faults if other.kind == "missing"], user, target)
    if fault.kind == "symbol":
        return _undefined(facts, matrix, fault, user)
    if fault.kind == "version":
        message = f"{user} needs {fault.detail}, which {fault.path} does not have"
        if fault.detail.startswith(("GLIBCXX", "CXXABI")):
            return _Cause(
                message,
                fix(
                    "Put a newer libstdc++ on the library path; in conda:", "conda install -c conda-forge libstdcxx-ng"
                ),
                ("host",),
            )
        if fault.detail.startswith("GLIBC"):
            return _Cause(
                message,
                fix("This system's glibc is too old. Use a newer base image, or a build for this system."),
                ("host",),
            )
        return _Cause(
            message, fix(f"Install the {fault.name} that {user} was built against."), _owner(facts, fault.path)
        )
    owner = _owner(facts, fault.path)
    if fault.kind == "denied":
        return _Cause(
            f"this user may not read {fault.path}",
            fix("Let this user read it:", f"sudo chmod a+r {shlex.quote(fault.path)}"),
            owner,
        )
    if fault.kind == "architecture":
        return _Cause(
            f"{fault.path} is for {fault.detail}, not {link.architecture}",
            fix(f"Install the {link.architecture} build of the package that it came from."),
            owner,
        )
    return _Cause(
        f"{fault.path} is damaged: {fault.detail}",
        fix("Reinstall the package that it came from, and check that the disk is not full."),
        owner,
    )


def _owner(facts: Facts, path: str) -> tuple[str, ...]:
    if "/driver/" in path:
        return ("driver",)
    return ("cann",) if _in_cann(facts, path) and "/nnal/" not in path else ()


def _missing(facts: Facts, matrix: Matrix, faults: list[Fault], user: str, target: str) -> _Cause:
    name = faults[0].name
    message = f"{user} needs {listing((fault.name for fault in faults), 3)}, which cannot be found"
    if name.startswith(_DRIVER_LIBRARIES):
        root = shlex.quote(f"{facts.driver.root if facts.driver else '/usr/local/Ascend/driver'}/lib64")
        export = f"export LD_LIBRARY_PATH={root}/driver:{root}/common:{root}:$LD_LIBRARY_PATH"
        return _Cause(
            message, fix("It is the driver's. Put the driver on the library path:", export), ("driver", "env")
        )
    if name.startswith(_CANN_LIBRARIES) or _in_cann(facts, faults[0].needed_by):
        install = facts.install
        advice = (
            f"Source CANN again. If {install.home}/lib64 lacks it, reinstall the toolkit."
            if install
            else "Install CANN."
        )
        return _Cause(message, fix(advice, source_line(install) if install else ""), ("cann",))
    if "/" in name:
        message = (
            f"{os.path.dirname(name)} has no compiled module for this Python; it is a source tree, or was built for "
            "another Python"
        )
    if target in ("torch", "torch_npu") and (
        "/" in name or name.startswith(("libtorch", "libc10", "libtensorpipe", "libnpu"))
    ):
        version = facts.stack.get(target).partition("+")[0]
        uninstall = pip(facts.stack, "uninstall", "-y", target)
        return _Cause(
            message,
            fix(
                f"Reinstall {target}:", uninstall, *commands(matrix, facts.stack, {target: version} if version else {})
            ),
        )
    return _Cause(
        message,
        fix(
            "Install it, or add its folder to LD_LIBRARY_PATH. To look for it:",
            f"find / -name {shlex.quote(name)} 2>/dev/null",
        ),
        ("env",),
    )


def _undefined(facts: Facts, matrix: Matrix, fault: Fault, user: str) -> _Cause:
    more = f" and {fault.total - 1} more" if fault.total > 1 else ""
    symbol = f"{user} needs the symbol {shorten(fault.name, 70)}{more}"
    torch_npu = facts.stack.get("torch_npu")
    if torch_npu and any(mark in fault.name[:14] for mark in _TORCH_SYMBOLS):
        abi = facts.link.torch_abi if facts.link else None
        wanted = {
            1 if "__cxx11" in name or "B5cxx11" in name else 0
            for name in fault.symbols
            if "cxx11" in name or "Ss" in name
        }
        why = (
            "has the other C++ ABI"
            if abi is not None and wanted == {1 - abi}
            else "is not the one that it was built against"
        )
        remedy = fix(
            "Install the torch that belongs to this torch_npu:",
            *commands(matrix, facts.stack, {"torch": torch_for(matrix, torch_npu)}),
        )
        return _Cause(f"{symbol}; this torch {why}", remedy, ("torch",))
    if fault.name.startswith(("hal", "drv", "dsmi", "dcmi")):
        return _Cause(
            f"{symbol}, which this driver lacks",
            fix("Install a driver that is listed for this CANN:", "npucheck matrix driver"),
            ("driver", "cann"),
        )
    if fault.name.startswith(("acl", "Hccl", "Msprof", "rt", "_ZN2ge", "_ZNK2ge", "_ZN3atb")) or _in_cann(
        facts, fault.needed_by
    ):
        remedy = fix("Install the CANN that it was built against. For torch_npu, see:", "npucheck matrix torch_npu")
        return _Cause(f"{symbol}, which CANN {facts.stack.get('cann')} lacks", remedy, ("cann",))
    return _Cause(
        f"{symbol}, which none of its libraries defines",
        fix("Rebuild it here, or install the libraries that it was built against."),
    )
