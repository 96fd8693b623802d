"""The host's own resources."""

from __future__ import annotations

import shlex
from typing import Iterator

from ..compat.matrix import Matrix
from ..facts import Facts, Host
from ..findings import Check, Finding, fix
from ..text import gibibytes, listing
from .access import has_no_hardware

SHM = Check("host.shm", "/dev/shm has at least 1 GiB free.", ("host",))
MEMORY = Check("host.memory", "At least 1 GiB of memory is available.", ("host",))
DISK = Check("host.disk", "Logs, caches and temporary files each have at least 1 GiB of disk.", ("host",))
TUNING = Check("host.tuning", "Reports limits, the CPU governor and huge pages where they may slow a job.", ("host",))

_ENOUGH = 1 << 30
_SHM_SOURCE = "https://github.com/hiyouga/LlamaFactory/issues/7315"


def run(facts: Facts, matrix: Matrix) -> Iterator[Finding]:
    host = facts.host
    if not host or has_no_hardware(facts):
        return
    yield _shm(facts, host)
    if host.memory_available < _ENOUGH:
        remedy = fix(
            "Stop other programs, or raise the container's memory limit. The largest are:",
            "ps -eo rss,pid,comm --sort=-rss | head",
        )
        yield MEMORY(
            "warn",
            f"only {gibibytes(host.memory_available)} of memory is available; a job needs at least 1 GiB",
            remedy,
        )
    else:
        yield MEMORY("pass", f"{gibibytes(host.memory_available)} of memory is available")
    full = {use: disk for use, disk in host.disks.items() if use != "shm" and disk.free < _ENOUGH}
    if full:
        message = "under 1 GiB of disk is left for " + listing(
            f"{use} ({gibibytes(disk.free)} at {disk.path})" for use, disk in full.items()
        )
        advice = "Free some, or point ASCEND_WORK_PATH, ASCEND_CACHE_PATH and TMPDIR at a larger disk."
        yield DISK("warn", message, fix(advice, f"df -h {shlex.quote(next(iter(full.values())).path)}"))
    elif host.disks:
        yield DISK("pass", "there is disk space for logs and caches")
    yield _tuning(host)


def _shm(facts: Facts, host: Host) -> Finding:
    shm = host.disks.get("shm")
    if shm and (shm.free >= _ENOUGH or not shm.total):  # a tmpfs without a limit reports no size
        return SHM("pass", f"/dev/shm has {gibibytes(shm.free) + ' free' if shm.total else 'no limit'}")
    found = f"has {gibibytes(shm.free)} free of {gibibytes(shm.total)}" if shm else "does not exist"
    remedy = (
        fix("Start the container with more:", "docker run --shm-size=16g IMAGE")
        if facts.in_container
        else fix("Enlarge it:", "sudo mount -o remount,size=16g /dev/shm")
    )
    return SHM(
        "warn",
        f"/dev/shm {found}; data loaders and vLLM workers need gigabytes, and die with a bus error",
        remedy,
        [_SHM_SOURCE],
    )


def _tuning(host: Host) -> Finding:
    remarks = [
        (
            host.locked_memory_limit >= 0,
            f"locked memory is limited to {gibibytes(host.locked_memory_limit)}",
            "ulimit -l unlimited",
        ),
        (0 <= host.open_files_limit < 4096, f"only {host.open_files_limit} files may be open", "ulimit -n 65535"),
        (
            host.cpu_governor not in ("", "performance"),
            f"the CPU governor is {host.cpu_governor}",
            "sudo cpupower frequency-set -g performance",
        ),
        (
            "[never]" in host.huge_pages,
            "transparent huge pages are off",
            "echo always | sudo tee /sys/kernel/mm/transparent_hugepage/enabled",
        ),
    ]
    found = [(remark, command) for applies, remark, command in remarks if applies]
    if not found:
        return TUNING("pass", "no limit or setting was seen that would slow a job")
    return TUNING(
        "info", "; ".join(remark for remark, _ in found), fix("If speed matters:", *(command for _, command in found))
    )
