"""The chips that npu-smi lists: their health, their number and who is using them."""

from __future__ import annotations

from typing import Iterator

from ..compat.matrix import Matrix
from ..facts import Device, Facts
from ..findings import Check, Finding, fix
from ..text import counted, listing
from .selection import VISIBLE, chip_count, parse_visible, selected, visible_ids

HEALTH = Check("device.health", "npu-smi reports each chip as healthy.", ("device",), "node")
LOST = Check(
    "device.lost",
    "npu-smi lists every chip that has a device node and, on a host, that is on the PCI bus.",
    ("device",),
    "node",
)
COUNT = Check("device.count", "There are as many chips as --npus asks for.", ("device",))
BUSY = Check("device.busy", "No other process is using the job's chips.", ("device",))
VISIBLE_DEVICES = Check("env.visible-devices", f"{VISIBLE} means to the runtime what it says.", ("env", "device"))

_HEALTH_SOURCE = "https://github.com/hicann/driver/blob/ef377e950a32b1641c108c59481e39e9643b7d63/docs/en/Ascend_950_npu-smi/Ascend_950_npu-smi/querying-basic-information.md"
_VISIBLE_SOURCE = "https://github.com/hicann/runtime/blob/681ef7610df13c8128982901142a2c869ddbb53e/docs/zh/env_vars/ASCEND_RT_VISIBLE_DEVICES.md"
_SICK, _AILING = ("CRITICAL", "UNKNOWN"), ("ALARM", "WARNING")
_IDLE_MEMORY_MB = 6000  # an idle A2 or A3 shows up to 3.5 GB in use


def run(facts: Facts, matrix: Matrix) -> Iterator[Finding]:
    if facts.devices:
        yield _health(facts)
        yield _busy(facts)
    elif facts.scope == "node" and facts.hardware and (facts.smi or not facts.hardware.physical_ids):
        remedy = fix("Run this check on the host, as root:", "sudo npucheck check --scope node")
        yield HEALTH("unknown", "npu-smi listed no chip, so their health was not seen", remedy)
    yield from _lost(facts)
    if facts.origin == "machine" and VISIBLE in facts.env and chip_count(facts):
        yield _visible(facts)
    if facts.npus and chip_count(facts):
        yield _count(facts)


def _health(facts: Facts) -> Finding:
    def having(*words: str) -> list[Device]:
        return [device for device in facts.devices if device.health.upper() in words]

    def report(devices: list[Device]) -> str:
        return listing(f"{device}: {device.health}" for device in devices)

    def inspect(device: Device) -> str:
        return f"npu-smi info -t health -i {device.npu}" + ("" if facts.stack.family == "950" else f" -c {device.chip}")

    sick, ailing = having(*_SICK), having(*_AILING)
    unread = [device for device in facts.devices if device not in having("OK", *_SICK, *_AILING)]
    if set(sick) & set(selected(facts)):
        healthy = ",".join(str(index) for index, device in enumerate(facts.devices) if device not in sick)
        avoid = ["# Until it is repaired, keep jobs off it:", f"export {VISIBLE}={healthy}"] if healthy else []
        return HEALTH(
            "fail",
            report(sick + ailing),
            fix("Give its error code to the administrator:", inspect(sick[0]), *avoid),
            [_HEALTH_SOURCE],
        )
    if unread:
        return HEALTH(
            "unknown",
            f"{report(unread)} is no health that npu-smi documents",
            fix("Ask for it again:", inspect(unread[0])),
            [_HEALTH_SOURCE],
        )
    if not sick and facts.stack.family == "310B" and ailing and ailing == having("ALARM"):
        return HEALTH("info", f"{report(ailing)}, as 310B boards commonly show when they cannot read their own power")
    if sick or ailing:
        message = report(sick + ailing) + ("; the job does not select the sick chips" if sick else "")
        return HEALTH("warn", message, fix("Read the error code:", inspect((sick + ailing)[0])), [_HEALTH_SOURCE])
    return HEALTH("pass", f"{counted(len(facts.devices), 'chip')} OK")


def _busy(facts: Facts) -> Finding:
    assert facts.smi
    chips = {(device.npu, device.chip): device for device in selected(facts)}
    processes = [process for process in facts.smi.processes if (process.npu, process.chip) in chips]
    held = {(process.npu, process.chip) for process in processes}
    # A container does not see the processes of others, only their memory. A 310B shares its memory with Linux.
    shared = facts.stack.family == "310B"
    busy = [
        device
        for key, device in chips.items()
        if key in held or (not shared and (device.memory_used_mb or 0) > _IDLE_MEMORY_MB)
    ]
    if not busy:
        return BUSY("pass", "no other process is seen on the job's chips")
    holders = listing(map(str, processes), 4) or "a process that is not visible from here"
    most = max(device.memory_used_mb or 0 for device in busy)
    idle = ",".join(str(index) for index in visible_ids(facts) if facts.devices[index] not in busy)
    remedy = (
        fix("Wait for it, or use the other chips:", f"export {VISIBLE}={idle}")
        if idle
        else fix("Wait for it to end, or stop it. To see who it is, on the host:", "npu-smi info")
    )
    return BUSY("warn", f"{listing(busy)} in use (up to {most} MB) by {holders}", remedy)


def _lost(facts: Facts) -> Iterator[Finding]:
    hardware = facts.hardware
    if not hardware or not hardware.physical_ids:
        return
    # A container sees every card on the bus, its own or not.
    on_bus = 0 if hardware.container else sum(card.chips for card in hardware.cards)
    nodes = len(hardware.physical_ids)
    remedy = fix(
        "On the host, find the chip that did not come up, then reboot or reseat the card:",
        "lspci -kd 19e5: ; dmesg | grep -iE 'ascend|devdrv' | tail -40",
    )
    if on_bus > max(nodes, len(facts.devices)):
        yield LOST("fail", f"the PCI bus has {counted(on_bus, 'chip')}, but the driver has {chip_count(facts)}", remedy)
    elif facts.smi and not facts.smi.unread and 0 < len(facts.devices) < nodes:
        message = f"npu-smi lists {len(facts.devices)} of {nodes} chips; the others are lost, or held by another job"
        yield LOST("warn", message, remedy)
    elif on_bus:
        yield LOST("pass", f"the driver has the {counted(on_bus, 'chip')} on the PCI bus")


def _count(facts: Facts) -> Finding:
    count, usable = chip_count(facts), len(visible_ids(facts))
    if usable >= facts.npus:
        return COUNT("pass", f"{counted(facts.npus, 'chip')} needed, {usable} available", scope=facts.scope)
    if count >= facts.npus:
        remedy = fix("Select enough chips:", f"export {VISIBLE}={','.join(map(str, range(facts.npus)))}")
        return COUNT(
            "fail", f"{facts.npus} chips are needed, but {VISIBLE} selects {usable} of {count}", remedy, also=["env"]
        )
    advice = (
        "Pass more chips to the container (--device /dev/davinciN), or ask for fewer."
        if facts.in_container
        else "Ask for fewer chips, or find the missing ones:"
    )
    remedy = fix(advice, "" if facts.in_container else "lspci -kd 19e5:")
    # An operator who gives --scope node states how many chips the node has.
    return COUNT("fail", f"{facts.npus} chips are needed, but there are {count}", remedy, scope=facts.scope)


def _visible(facts: Facts) -> Finding:
    value, count = facts.env[VISIBLE], chip_count(facts)
    visible = parse_visible(value, count)
    numbering = f"ids here are 0 to {count - 1}, whatever numbers npu-smi shows"

    def remedy(ids: list[int]) -> str:
        return fix(
            "Use ascending ids from 0, with commas and no spaces:", f"export {VISIBLE}={','.join(map(str, ids))}"
        )

    asked = {int(part) for part in value.replace(",", " ").split() if part.isdecimal() and len(part) < 9}
    meant = sorted(asked) if asked and max(asked) < count else list(range(min(len(asked) or count, count)))
    cards = [index for index, device in enumerate(facts.devices) if device.physical_id in asked]
    meant = cards if asked and max(asked) >= count and len(cards) == len(asked) else meant
    if not visible.ids:
        return VISIBLE_DEVICES(
            "fail", f"{VISIBLE}={value!r} selects no chip: {numbering}", remedy(meant), [_VISIBLE_SOURCE]
        )
    if not visible.ascending:
        return VISIBLE_DEVICES(
            "fail",
            f"{VISIBLE}={value!r} is refused: ids must ascend, without repeats",
            remedy(meant),
            [_VISIBLE_SOURCE],
        )
    if visible.dropped:
        message = (
            f"{VISIBLE}={value!r} selects only {listing(visible.ids)}: the runtime silently drops "
            f"{visible.dropped!r}; {numbering}"
        )
        return VISIBLE_DEVICES("warn", message, remedy(meant), [_VISIBLE_SOURCE])
    return VISIBLE_DEVICES("pass", f"{VISIBLE} selects {len(visible.ids)} of {count}")
