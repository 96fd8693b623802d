"""A site's own requirements, from its policy."""

from __future__ import annotations

from typing import Iterable, Iterator

from ..compat import chips, versions
from ..compat.matrix import Matrix
from ..compat.stack import component_name, title
from ..errors import InputError, unknown_name
from ..facts import Facts
from ..findings import Check, Finding, fix
from ..options import Requirement
from ..text import counted
from .selection import chip_count

CHIP = Check("site.chip", "The chip is one that the policy requires.", ("chip",), "node")
CHIPS = Check("site.chips", "The node has at least as many chips as the policy requires.", ("device",), "node")
DRIVER = Check("site.driver", "The driver and firmware are versions that the policy requires.", (), "node")
SOFTWARE = Check("site.software", "CANN, Python and the packages are versions that the policy requires.", ())


def run(facts: Facts, matrix: Matrix, requirements: Iterable[Requirement]) -> Iterator[Finding]:
    # A variable comes after the file, and replaces its requirement of the same key.
    for key, requirement in {component_name(each.key): each for each in requirements}.items():
        try:
            yield _judge(facts, matrix, key, requirement)
        except InputError as error:
            raise InputError(f"{requirement.origin}: {error}") from None


def _judge(facts: Facts, matrix: Matrix, key: str, requirement: Requirement) -> Finding:
    keys = ("chip", "chips", *(name for name in matrix.components if name != "kernels"))
    if key not in keys:
        raise unknown_name("requirement", requirement.key, keys)
    if key == "chip":
        return _chip(facts, matrix, requirement)
    return _chips(facts, requirement) if key == "chips" else _version(facts, key, requirement)


def _answer(check: Check, facts: Facts, requirement: Requirement, wanted: str, found: str, met: bool | None) -> Finding:
    """`met` is None where the facts do not tell."""
    message = f"{found}, and {requirement.origin} requires {wanted}"
    if met:
        return check("pass", message)
    if met is False:
        return check("fail", message, fix(f"Provide {wanted}, or change the requirement in {requirement.origin}."))
    # Only a machine is expected to show everything; a paste or an image may be silent on it.
    if facts.origin != "machine":
        return check("skip", message)
    return check("unknown", message, fix("See what could be read:", "npucheck check -v"))


def _chip(facts: Facts, matrix: Matrix, requirement: Requirement) -> Finding:
    wanted = [chips.typed(matrix, name) for name in requirement.accepted]
    chip, met = facts.stack.chip, None
    if chip and chip.family:
        models = [each.model for each in wanted if each.family == chip.family]
        met = True if "" in models or chip.model in models else None if models and not chip.model else False
    found = f"the chip is {chip or 'not known'}"
    return _answer(CHIP, facts, requirement, " or ".join(requirement.accepted), found, met)


def _chips(facts: Facts, requirement: Requirement) -> Finding:
    number, *others = requirement.accepted
    if others or not (number.isdecimal() and len(number) < 6):
        raise InputError("`chips` must be one whole number, such as 8")
    count, wanted = chip_count(facts), counted(int(number), "chip")
    if facts.scope != "node":
        if facts.in_container or not facts.hardware:
            return CHIPS("skip", f"{requirement.origin} requires {wanted} of a node, and only part of one is in view")
        count = max(count, len(facts.hardware.physical_ids))  # a scheduler hides other jobs' chips from npu-smi
    found = f"the node has {counted(count, 'chip')}" if count else "the number of chips is not known"
    return _answer(CHIPS, facts, requirement, wanted, found, count >= int(number) if count else None)


def _version(facts: Facts, component: str, requirement: Requirement) -> Finding:
    name = title(component)
    for spec in requirement.accepted:
        if not versions.is_valid_spec(component, spec):
            raise InputError(
                f"{spec!r} is not a requirement on {name}. Accepted: a version or a series, bounds with >=, >, <=, < "
                "or == that are joined by commas, or * for any version"
            )
    check = (DRIVER if component in ("driver", "firmware") else SOFTWARE)._replace(components=(component,))
    wanted = f"{name} {versions.describe(requirement.accepted)}"
    version = facts.stack.get(component)
    if version:
        met = versions.matches(component, version, requirement.accepted)
        return _answer(check, facts, requirement, wanted, f"{name} is {version}", met)
    if facts.stack.lacks(component):
        return _answer(check, facts, requirement, wanted, f"{name} is not installed", False)
    if component == "firmware" and facts.scope != "node":
        return check("skip", f"{requirement.origin} requires {wanted}, which a job is seldom allowed to see")
    return _answer(check, facts, requirement, wanted, f"the version of {name} is not known", None)
