"""Which chips the job will use."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..facts import Device, Facts

VISIBLE = "ASCEND_RT_VISIBLE_DEVICES"
_ID = re.compile(r"([0-9]{1,9})(,?)")


class Visible(NamedTuple):
    ids: tuple[int, ...]
    dropped: str  # the part of the value that the runtime ignores
    ascending: bool


def parse_visible(value: str, count: int) -> Visible:
    """As the CANN runtime does: it stops, silently, at the first other character or id out of range."""
    ids: list[int] = []
    position = 0
    while True:
        number = _ID.match(value, position)
        if not number or int(number[1]) >= count:
            break
        ids.append(int(number[1]))
        position = number.end()
        if not number[2]:
            break
    return Visible(tuple(ids), value[position:], all(low < high for low, high in zip(ids, ids[1:])))


def chip_count(facts: Facts) -> int:
    """0 if it is not known."""
    return len(facts.devices) or (len(facts.hardware.physical_ids) if facts.hardware else 0)


def visible_ids(facts: Facts) -> tuple[int, ...]:
    """The logical ids left to the job. A node's own health does not depend on any job's variables."""
    count = chip_count(facts)
    chosen = parse_visible(facts.env[VISIBLE], count).ids if VISIBLE in facts.env and facts.scope != "node" else ()
    return chosen or tuple(range(count))


def selected_ids(facts: Facts) -> tuple[int, ...]:
    return visible_ids(facts)[: facts.npus if facts.npus and facts.scope != "node" else None]


def selected(facts: Facts) -> list[Device]:
    return [facts.devices[index] for index in selected_ids(facts)] if facts.devices else []


def selected_physical_ids(facts: Facts) -> list[int]:
    physical = facts.hardware.physical_ids if facts.hardware else []
    return [physical[index] for index in selected_ids(facts) if index < len(physical)]
