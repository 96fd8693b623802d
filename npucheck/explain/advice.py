"""Turn what a log revealed into the fix for a cause."""

from __future__ import annotations

import shlex

from ..findings import fix
from ..text import gibibytes
from .rules import Row

_UNITS = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
# HCCL_EXEC_TIMEOUT's default, and the most that every chip family accepts.
_DEFAULT_TIMEOUT, _LONGEST_TIMEOUT = 1836, 17340


def with_deductions(details: dict[str, str]) -> dict[str, str]:
    return {**details, **_chip(details), **_memory(details)}


def fix_for(cause: Row, details: dict[str, str]) -> str:
    """The first advice whose conditions the log meets."""
    advice = next(row for row in cause["advice"] if all(name in details for name in row.get("when", ())))
    waited = int(details.get("timeout_seconds", _DEFAULT_TIMEOUT))
    values = {**details, "longer_timeout": str(max(min(4 * waited, _LONGEST_TIMEOUT), waited))}
    quoted = {name: shlex.quote(value) for name, value in values.items()}
    return fix(advice["text"].format_map(values), *(line.format_map(quoted) for line in advice.get("commands", ())))


def _chip(details: dict[str, str]) -> dict[str, str]:
    if "soc_version" not in details and "chip" not in details:
        return {}
    from ..compat import chips, matrix

    known = matrix.builtin()
    by_number = {str(row["soc_version"]): name for name, row in known.chips.items() if "soc_version" in row}
    chip = chips.printed(known, by_number.get(details.get("soc_version", ""), details.get("chip", "")))
    if not chip.family:
        return {}
    family = known.families[chip.family]
    old, new = family.get("kernels_package"), family.get("ops_package")
    package = f"{old} ({new} from CANN 8.5)" if old and new else old or new
    return {"chip": str(chip), "family": chip.family, **({"kernels_package": package} if package else {})}


def _memory(details: dict[str, str]) -> dict[str, str]:
    try:
        capacity, free, reserved = (_size(details[name]) for name in ("capacity", "free", "reserved"))
    except (KeyError, ValueError):
        return {}
    elsewhere = capacity - free - reserved
    return {"held_elsewhere": gibibytes(elsewhere)} if elsewhere > capacity / 2 else {}


def _size(text: str) -> float:
    number, unit = text.split()
    return float(number) * _UNITS[unit]
