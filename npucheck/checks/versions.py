"""The versions, against the matrices."""

from __future__ import annotations

from typing import Iterator

from ..compat.judge import judge
from ..compat.matrix import Matrix
from ..compat.platform import CANN_INSTALLED, KERNELS
from ..compat.versions import describe, matches
from ..facts import Facts
from ..findings import Check, Finding, fix
from .access import has_no_hardware

FIRMWARE = Check("driver.firmware", "The firmware is one that the driver accepts.", ("firmware", "driver"), "node")


def run(facts: Facts, matrix: Matrix) -> Iterator[Finding]:
    if has_no_hardware(facts) and not facts.install:
        return  # on a laptop, that it is one is all there is to say
    yield from _firmware(facts, matrix)
    for finding in judge(matrix, facts.stack):
        if finding.id == KERNELS.id and finding.status == "fail" and facts.install and "kernels" not in facts.replaced:
            finding = finding._replace(message=f"{finding.message}; looked in {facts.install.opp}")
            if facts.install.kind != "toolkit":  # where nnae and nnrt keep their kernels is not established
                finding = finding._replace(status="warn")
        elif finding.id == CANN_INSTALLED.id and facts.cann and "cann" not in facts.replaced:
            where = "looked in /usr/local/Ascend, ~/Ascend, the conda prefix and ASCEND_HOME_PATH"
            finding = finding._replace(message=f"{finding.message}; {where}")
        yield finding


def _firmware(facts: Facts, matrix: Matrix) -> Iterator[Finding]:
    firmware, driver = facts.stack.get("firmware"), facts.stack.get("driver")
    if not (firmware and driver):
        return
    row = matrix.release("driver", driver) or {}
    own = facts.driver.firmware_range if facts.driver and "driver" not in facts.replaced else ""
    accepted = [*filter(None, own.split("|")), *row.get("firmware", ())]
    if not accepted:
        yield FIRMWARE("skip", f"no source lists firmware for driver {driver}")
    elif matches("firmware", firmware, accepted):
        yield FIRMWARE("pass", f"firmware {firmware} goes with driver {driver}", sources=row.get("sources", ()))
    else:
        remedy = fix(
            "Install the firmware that came with the driver, then reboot:",
            "bash Ascend-hdk-*-npu-firmware_*.run --full",
        )
        yield FIRMWARE(
            "warn",
            f"firmware is {firmware}, but driver {driver} goes with {describe(accepted)}",
            remedy,
            row.get("sources", ()),
        )
