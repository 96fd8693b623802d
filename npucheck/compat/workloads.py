"""Workloads: that they are installed, the stacks that their releases name, and the known faults."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from ..findings import ANY_PYTHON_JOB, Check, Finding, fix
from ..text import listing
from .commands import commands
from .matrix import WEAK_BASES, Matrix, Row
from .pytorch import release_of
from .stack import Stack, active_workloads, title
from .versions import alternatives, describe, matches, parse, span

INSTALLED = Check(
    "workload.installed", "The workload's packages are installed, and torch has its NPU backend.", ("workload",)
)


def pairing_check(matrix: Matrix, component: str) -> Check:
    owner = matrix.owner(component)
    about = f"The stack is the one that this {title(component)} release names. Being off it only warns."
    return Check(
        f"pairing.{component.replace('_', '-')}", about, (component, "workload") if owner else (component,), owner=owner
    )


def judge(matrix: Matrix, stack: Stack) -> Iterator[Finding]:
    active = active_workloads(matrix, stack)
    yield from _installed(matrix, stack)
    for component, rows in matrix.pairings.items():
        if stack.get(component) or (matrix.owner(component) in stack.workloads and component not in stack.versions):
            yield from _pairing(matrix, stack, component, rows)
    for rows in matrix.rules.values():
        row = next((row for row in rows if _applies(row, stack, active)), None)
        if row:
            yield _rule(matrix, stack, row)


def _installed(matrix: Matrix, stack: Stack) -> Iterator[Finding]:
    required = matrix.with_foundations(stack.workloads)
    for name in dict.fromkeys([*required, *matrix.workloads]):
        packages = matrix.workloads[name].get("packages", [])
        absent = [package for package in packages if stack.lacks(package)]
        present = [package for package in packages if stack.versions.get(package)]
        if not absent or not (present or name in required):
            continue
        lacking = f"{' and '.join(map(title, absent))} {'is' if len(absent) == 1 else 'are'} not installed"
        where = f" for {stack.interpreter}" if absent[0] in matrix.packages else ""
        advice = "See which versions fit this machine" + (
            ", or name another interpreter with --python:" if where else ":"
        )
        remedy = fix(advice, f"npucheck plan --for {name}")
        if name in required or packages[0] in present:
            yield INSTALLED("fail", f"{name} cannot run: {lacking}{where}", remedy, also=absent, owner=name)
            return  # installing it brings what it is built on
        yield INSTALLED("warn", f"{lacking}{where}, so {title(present[0])} cannot use the NPU", remedy, also=packages)


class _Comparison(NamedTuple):
    row: Row
    off: list[str]
    confirmed: list[str]


def _version_of(matrix: Matrix, stack: Stack, key: str) -> str:
    if key != "torch_npu_product":
        return stack.get(key)
    row = release_of(matrix, stack.get("torch_npu")) if stack.get("torch_npu") else None
    return str(row.get("product", "")) if row else ""


def _compare(matrix: Matrix, stack: Stack, row: Row) -> _Comparison:
    found = {key: _version_of(matrix, stack, key) for key in row["needs"]}
    answers = {key: matches(key, version, row["needs"][key]) for key, version in found.items() if version}
    return _Comparison(row, [key for key in answers if answers[key] is False], [key for key in answers if answers[key]])


def _pairing(matrix: Matrix, stack: Stack, component: str, rows: list[Row]) -> Iterator[Finding]:
    check, version, name = pairing_check(matrix, component), stack.get(component), title(component)
    series = span(component, version).series if version else None
    prefix = "{}.{}".format(*series) if series else ""
    near = [
        row
        for row in rows
        if series and row["version"].startswith(prefix) and span(component, row["version"]).series == series
    ]
    exact = next((row for row in near if matches(component, version, row["version"])), None)
    if exact:
        result = _compare(matrix, stack, exact)
        if result.off:
            yield _off_pairing(matrix, stack, check, result, f"{name} {version} names")
        elif result.confirmed:
            message = f"{name} {version} names this {listing(map(_title, result.confirmed))}"
            yield check(
                "info" if exact["basis"] in WEAK_BASES else "pass",
                message,
                sources=exact["sources"],
                also=_components(result.confirmed),
            )
        return
    if component == "cann":
        return  # its rows cover few releases, and one says nothing of another
    results = [_compare(matrix, stack, row) for row in reversed(near or rows)]
    closest = min(
        (result for result in results if result.off or result.confirmed),
        key=lambda result: (len(result.off), -len(result.confirmed)),
        default=None,
    )
    nearest = f"{name} {closest.row['version']}" if closest else ""
    if not check.owner:
        yield from _unlisted_library(matrix, stack, check, closest, bool(near))
    elif closest and closest.off:
        opening = (
            f"{name} {version} is not in the data; the nearest, {nearest}, names"
            if version
            else f"no {name} release names this stack; the nearest, {nearest}, names"
        )
        yield _off_pairing(matrix, stack, check, closest, opening)
    elif version:
        fits = f"; the rest of the stack is that of {nearest}" if closest else ""
        yield check(
            "warn",
            f"{name} {version} is not in the data of {matrix.date}{fits}",
            fix(f"Compare the stack with the installation guide of {name} {version}."),
            (closest.row if closest else rows[-1])["sources"],
        )


def _unlisted_library(
    matrix: Matrix, stack: Stack, check: Check, closest: _Comparison | None, same_series: bool
) -> Iterator[Finding]:
    """Only a whole series out of step is worth a word: the tables do not have every patch release."""
    component = check.components[0]
    if closest and same_series:
        needs = closest.row["needs"]
        if any(_other_series(key, stack.get(key), needs[key]) for key in closest.off):
            yield _off_pairing(matrix, stack, check, closest, f"{title(component)} {closest.row['version']} names")
    elif closest and not closest.off:
        found = listing(f"{_title(key)} {_version_of(matrix, stack, key)}" for key in closest.confirmed)
        message = (
            f"{title(component)} is {stack.get(component)}, but the release for {found} is {closest.row['version']}"
        )
        remedy = fix("Install that release.", *commands(matrix, stack, {component: closest.row["version"]}))
        yield check("warn", message, remedy, closest.row["sources"], also=_components(closest.confirmed))


def _other_series(key: str, version: str, spec: str | list[str]) -> bool:
    return not version or matches(key, "{}.{}".format(*span(key, version).series), spec) is False


def pinned(key: str, spec: str | list[str]) -> str:
    """The one version that a need recommends, or "" for a range."""
    first = alternatives(spec)[0]
    found = parse(key, first)
    return first if found and (found.exact or key == "python") else ""


def _off_pairing(matrix: Matrix, stack: Stack, check: Check, result: _Comparison, opening: str) -> Finding:
    needs = result.row["needs"]
    differences = "; ".join(
        f"{_title(key)} {describe(needs[key])} (found {_version_of(matrix, stack, key)})" for key in result.off
    )
    changes = {
        key: pinned(key, needs[key]) for key in result.off if key in matrix.components and pinned(key, needs[key])
    }
    ranges = [key for key in result.off if key not in changes]
    if "torch" in changes and stack.get("torch_npu") and "torch_npu" not in needs:
        # torch belongs to torch_npu; it is the library that must follow.
        fitting = [row for row in matrix.pairings[check.components[0]] if not _compare(matrix, stack, row).off]
        changes, ranges = ({check.components[0]: fitting[-1]["version"]} if fitting else {}), []
    advice = "Other stacks often work. To be on the tested one"
    advice += f", use {listing(f'{_title(key)} {describe(needs[key])}' for key in ranges)}." if ranges else ":"
    return check(
        "warn",
        f"{opening} {differences}",
        fix(advice, *commands(matrix, stack, changes)),
        result.row["sources"],
        also=_components(result.off),
    )


def _title(key: str) -> str:
    return "torch_npu release" if key == "torch_npu_product" else title(key)


def _components(keys: list[str]) -> list[str]:
    return [{"torch_npu_product": "torch_npu", "family": "chip"}.get(key, key) for key in keys]


def _applies(row: Row, stack: Stack, active: list[str]) -> bool:
    for key, spec in row["when"].items():
        if key in ("family", "workload"):
            found = active if key == "workload" else [stack.family] if stack.family else []
            if not any(spec == "*" or name in alternatives(spec) for name in found):
                return False
        elif not (stack.get(key) and matches(key, stack.get(key), spec)):
            return False
    return True


def rule_check(matrix: Matrix, row: Row) -> Check:
    when = row["when"]
    named = when["workload"] if when.get("workload") in list(matrix.workloads) else ""
    packages = matrix.workloads[named].get("packages", [])[:1] if named else []
    owners = [named, *map(matrix.owner, when), ANY_PYTHON_JOB if any(key in matrix.packages for key in when) else ""]
    components = _components([*when, *packages, *(["workload"] if row["id"].startswith("workload.") else [])])
    parties = dict.fromkeys(name for name in (named, *_components([*when])) if name not in ("", "workload"))
    about = f"Known facts about {' with '.join(parties)}."
    return Check(row["id"], about, tuple(dict.fromkeys(components)), owner=next(filter(None, owners), ""))


def _rule(matrix: Matrix, stack: Stack, row: Row) -> Finding:
    found = [
        str(stack.chip) if key == "family" else f"{title(key)} {stack.get(key)}"
        for key in row["when"]
        if key != "workload"
    ]
    remedy = ""
    if row["status"] in ("warn", "fail"):
        changes = {name: "" if version == "none" else version for name, version in row.get("install", {}).items()}
        remedy = fix(row["advice"], *commands(matrix, stack, changes))
    message = f"{', '.join(found)}: {row['message']}" if found else row["message"]
    return rule_check(matrix, row)(row["status"], message, remedy, row["sources"])
