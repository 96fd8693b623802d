"""Device nodes, the PCI bus and whether this is a container. No device is opened."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from typing import Any

from .evidence import Evidence, present
from .machine import Machine

_HUAWEI = "0x19e5"
_PCI = "/sys/bus/pci/devices"
_CONTAINER_VARIABLES = ("ASCEND_DOCKER_RUNTIME", "KUBERNETES_SERVICE_HOST", "container", "APPTAINER_CONTAINER")


def probe(machine: Machine) -> Evidence:
    names = [name for name in machine.names("/dev") if name.startswith(("davinci", "vdavinci", "devmm_", "hisi_hdc"))]
    return present(
        {
            "nodes": {name: _node(machine, name) for name in names if machine.exists(f"/dev/{name}")},
            "pci": [_card(machine, bus) for bus in machine.names(_PCI) if _field(machine, bus, "vendor") == _HUAWEI],
            "container": any(machine.env.get(name) for name in _CONTAINER_VARIABLES)
            or any(machine.exists(path) for path in ("/.dockerenv", "/run/.containerenv")),
            "uid": os.getuid(),
        }
    )


def probe_holders(machine: Machine, npu_smi: Evidence) -> Evidence:
    """Who the processes in npu-smi's table are: recent releases leave their names blank."""
    table = npu_smi.get("value", {}).get("output", "").partition("Process id")[2]
    pids = re.findall(r"^\|[\d ]+\| *(\d+) *\|", table, re.MULTILINE)
    holders = {}
    for pid in pids:
        with contextlib.suppress(OSError, KeyError):
            holders[pid] = {
                "name": machine.read(f"/proc/{pid}/comm")["value"].strip(),
                "uid": os.stat(machine.local(f"/proc/{pid}")).st_uid,
            }
    return present(holders)


def _node(machine: Machine, name: str) -> dict[str, Any]:
    path = machine.local(f"/dev/{name}")
    status = os.stat(path)
    return {
        "mode": stat.filemode(status.st_mode),
        "gid": status.st_gid,
        "accessible": os.access(path, os.R_OK | os.W_OK),
    }


def _card(machine: Machine, bus: str) -> dict[str, Any]:
    driver = f"{_PCI}/{bus}/driver"
    return {
        "bus": bus,
        "device": _field(machine, bus, "device"),
        "subsystem": _field(machine, bus, "subsystem_device"),
        "virtual": machine.exists(f"{_PCI}/{bus}/physfn"),
        "driver": os.path.basename(machine.real(driver)) if machine.exists(driver) else "",
    }


def _field(machine: Machine, bus: str, name: str) -> str:
    return str(machine.read(f"{_PCI}/{bus}/{name}").get("value", "")).strip()
