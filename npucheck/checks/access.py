"""Can this process reach the chips at all: hardware, driver, device nodes, permissions and npu-smi."""

from __future__ import annotations

import shlex
from typing import Iterator

from ..compat.matrix import Matrix
from ..facts import Facts, Hardware, Smi
from ..findings import Check, Finding, fix
from ..text import counted, listing
from .selection import selected_physical_ids

PRESENT = Check("device.present", "The machine has Ascend hardware.", ("device",), "node")
DRIVER = Check(
    "driver.installed", "The driver's libraries are installed, or mounted into the container.", ("driver",), "node"
)
NODES = Check("device.nodes", "The device nodes that the chip family needs exist.", ("device",), "node")
ACCESS = Check("device.access", "This user may open the device nodes.", ("device",))
NPU_SMI = Check("device.npu-smi", "npu-smi answers, and no other container holds the chips.", ("device",), "node")

_MIND_CLUSTER = "https://github.com/Ascend/mind-cluster/blob/22bb3d987bc0208c3eb7395e222b661276133c58/"
_NODES_SOURCE = _MIND_CLUSTER + "component/ascend-docker-runtime/runtime/process/process.go"
_MOUNTS_SOURCE = _MIND_CLUSTER + "component/ascend-docker-runtime/build/scripts/base.list"
_HELD_SOURCE = "https://github.com/vllm-project/vllm-ascend/issues/632"
_MOUNT_SMI = "-v /usr/local/bin/npu-smi:/usr/local/bin/npu-smi:ro"
_MOUNT_DRIVER = (
    "-v /usr/local/Ascend/driver:/usr/local/Ascend/driver:ro -v /usr/local/dcmi:/usr/local/dcmi:ro -v "
    "/etc/ascend_install.info:/etc/ascend_install.info:ro"
)
_INSTALL_DRIVER = "bash Ascend-hdk-*-npu-driver_*.run --full && reboot"


def has_no_hardware(facts: Facts) -> bool:
    hardware, driver = facts.hardware, facts.driver
    if not (hardware and driver):
        return False
    return not (hardware.nodes or hardware.cards or driver.hal_folder or facts.devices)


def run(facts: Facts, matrix: Matrix) -> Iterator[Finding]:
    if has_no_hardware(facts):
        message = "no Ascend hardware was found: no NPU on the PCI bus, no /dev/davinci* and no driver"
        yield PRESENT(
            "fail", message, fix("Run npucheck on the NPU machine. To see what it reports there:", "npucheck demo")
        )
        return
    findings = list(_reachable(facts, matrix, facts.hardware)) if facts.hardware else []
    yield from findings
    if any(finding.status == "fail" for finding in findings) and not facts.devices:
        yield NPU_SMI("skip", "npu-smi cannot work until the failure above is mended")
    elif facts.smi or "npu_smi" in facts.gaps:
        yield _npu_smi(facts)


def _blame(facts: Facts) -> str:
    """What a container lacks, its user left out; only a host's faults may drain a node."""
    return "workload" if facts.in_container else "node"


def _docker(*flags: str) -> str:
    return f"docker run {' '.join(filter(None, flags))} IMAGE"


def _reachable(facts: Facts, matrix: Matrix, hardware: Hardware) -> Iterator[Finding]:
    absent = _absent_nodes(facts, matrix, hardware)
    device_flags = " ".join(f"--device /dev/{name}" for name in absent)
    if facts.driver and not (facts.driver.hal_folder or _has_real_hal(facts)):
        message = f"the driver's libraries are not in {facts.driver.root}/lib64"
        remedy = fix("Install the driver as root:", _INSTALL_DRIVER)
        if hardware.container:
            smi = _MOUNT_SMI if "npu_smi" in facts.gaps else ""
            remedy = fix("Start the container with these flags added:", _docker(device_flags, _MOUNT_DRIVER, smi))
        yield DRIVER(
            "fail",
            message + (", and device nodes are missing too" if absent else ""),
            remedy,
            [_MOUNTS_SOURCE],
            also=["device"] if absent else [],
            scope=_blame(facts),
        )
        return
    if facts.driver:
        yield DRIVER("pass", f"the driver's libraries are in {facts.driver.hal_folder or 'the library path'}")
    if absent:
        remedy = fix(
            "The driver is not loaded, or did not bring the chip up. Read its messages, then reboot:",
            "dmesg | grep -iE 'ascend|devdrv' | tail -40",
        )
        if hardware.container:
            remedy = fix("Start the container with these flags added:", _docker(device_flags))
        yield NODES(
            "fail",
            f"missing: {listing(f'/dev/{name}' for name in absent)}",
            remedy,
            [_NODES_SOURCE],
            scope=_blame(facts),
        )
        return
    yield NODES("pass", f"{counted(len(hardware.physical_ids), 'chip node')} and the control nodes exist")
    yield _access(facts, matrix, hardware)


def _has_real_hal(facts: Facts) -> bool:
    path = facts.link.libraries.get("libascend_hal.so", "") if facts.link else ""
    return bool(path) and not is_stub(path)


def is_stub(library: str) -> bool:
    return "/devlib/" in library or "/stub/" in library


def _control_nodes(facts: Facts, matrix: Matrix) -> list[str]:
    family = facts.stack.family if "chip" not in facts.replaced else ""
    return list(matrix.families[family]["device_nodes"]) if family else ["davinci_manager"]


def _absent_nodes(facts: Facts, matrix: Matrix, hardware: Hardware) -> list[str]:
    present, wanted = hardware.physical_ids, [device.physical_id for device in facts.devices]
    chips = [number for number in wanted if number not in present][: max(len(wanted) - len(present), 0)]
    if not present and not chips:
        chips = list(range(facts.npus or 1))
    return [f"davinci{number}" for number in chips] + [
        name for name in _control_nodes(facts, matrix) if name not in hardware.nodes
    ]


def _access(facts: Facts, matrix: Matrix, hardware: Hardware) -> Finding:
    needed = [f"davinci{number}" for number in selected_physical_ids(facts)] + _control_nodes(facts, matrix)
    denied = [name for name in needed if name in hardware.nodes and not hardware.nodes[name].accessible]
    if not denied:
        return ACCESS("pass", "this user may open the device nodes")
    node = hardware.nodes[denied[0]]
    message = (
        f"user {hardware.uid} may not open {listing((f'/dev/{name}' for name in denied), 4)} ({node.mode}, group "
        f"{node.gid})"
    )
    if hardware.container:
        return ACCESS("fail", message, fix("Start the container with that group:", _docker(f"--group-add {node.gid}")))
    return ACCESS("fail", message, fix("Join that group, then log in again:", f'sudo usermod -aG {node.gid} "$USER"'))


def _npu_smi(facts: Facts) -> Finding:
    gap = facts.gaps.get("npu_smi")
    if gap and gap.state == "absent":
        remedy = (
            fix("Mount it from the host:", _docker(_MOUNT_SMI))
            if facts.in_container
            else fix("It comes with the driver:", _INSTALL_DRIVER)
        )
        return NPU_SMI(
            "warn", "npu-smi is not installed, so the chips' health and use were not seen", remedy, scope=_blame(facts)
        )
    if gap:
        advice = "A stuck npu-smi points to a stuck driver. Read the kernel log, or allow more time with --timeout:"
        return NPU_SMI("unknown", gap.detail, fix(advice, "dmesg | tail -40"))
    assert facts.smi
    if facts.smi.error:
        return _failure(facts, facts.smi)
    if facts.smi.unread:
        return NPU_SMI(
            "unknown",
            f"npu-smi's table is incomplete: {facts.smi.unread}",
            fix("Look at its whole output:", "npu-smi info"),
        )
    return NPU_SMI("pass", f"npu-smi lists {counted(len(facts.devices), 'chip')}")


def _failure(facts: Facts, smi: Smi) -> Finding:
    holders = "docker ps -q | xargs docker inspect -f '{{.Name}} {{.HostConfig.Devices}}' | grep davinci"
    if "-8020" in smi.error:
        remedy = fix("On the host, find the container that has the card, and stop it or choose another card:", holders)
        return NPU_SMI(
            "fail",
            f"another container holds the device; npu-smi says: {smi.error}",
            remedy,
            [_HELD_SOURCE],
            scope="workload",
        )
    if "shared libraries" in smi.error:
        library = shlex.quote(smi.error.rpartition(" ")[2])
        remedy = fix(
            "Find the library on the host, and mount it or put its folder on LD_LIBRARY_PATH:",
            f"find /usr/local/Ascend/driver /usr/lib64 -name {library}",
        )
        return NPU_SMI("fail", smi.error, remedy, [_MOUNTS_SOURCE], also=["driver"], scope=_blame(facts))
    if facts.hardware and not facts.in_container and facts.hardware.uid == 0:
        remedy = fix(
            "After a driver or firmware upgrade, reboot. Otherwise read the driver's messages:",
            "dmesg | grep -iE 'ascend|devdrv' | tail -40",
        )
        return NPU_SMI("fail", f"the driver does not answer; npu-smi says: {smi.error}", remedy, also=["driver"])
    advice = (
        "Usual causes: another container has the card, device nodes or the permission for them are missing, or there "
        "was no reboot after a driver upgrade. On the host:"
    )
    return NPU_SMI(
        "fail",
        f"npu-smi cannot reach the chips: {smi.error}",
        fix(advice, "sudo npu-smi info", holders),
        also=["driver"],
        scope="workload",
    )
