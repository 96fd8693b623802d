"""What differs between the nodes. Only a difference that stops a job fails."""

from __future__ import annotations

import re
import shlex
from typing import Iterator, Mapping, NamedTuple, Sequence

from ..checks.across_nodes import DRIFT, Located
from ..checks.selection import visible_ids
from ..compat.commands import commands
from ..compat.matrix import Matrix
from ..compat.stack import title
from ..facts import Facts
from ..findings import STATUSES, fix
from ..options import Options
from ..text import counted, listing
from .environment import Reach
from .majority import Split, split

_GUIDE = "https://github.com/hicann/hccl/blob/09300b70df9a031339f08e5f2ca06d7bf294d009/docs/zh/user_guide/"
_FATAL_VARIABLES = {
    "HCCL_BUFFSIZE": _GUIDE + "fault_diagnosis/param_link_stage.md",
    "HCCL_NPU_SOCKET_PORT_RANGE": _GUIDE + "hccl_env/HCCL_NPU_SOCKET_PORT_RANGE.md",
}
# These describe the node, not the job.
_OWN_VARIABLES = ("HCCL_IF_IP", "HCCL_SOCKET_IFNAME", "HCCL_HOST_SOCKET_PORT_RANGE", "HCCL_LOGIC_SUPERPOD_ID")
_VARIABLE = re.compile(r"HCCL_\w{1,60}", re.ASCII)
_SENTENCES = 3


class Trait(NamedTuple):
    """Something that should be the same on every node."""

    subject: str
    component: str
    status: str = "warn"
    scope: str = "workload"
    why: str = ""
    source: str = ""


class Difference(NamedTuple):
    trait: Trait
    split: Split


_FAMILY = Trait("the chip family", "chip", "fail", "node", "each needs its own kernels and collectives")
_CHIP = Trait("the chip", "chip", scope="node")
_COUNT = Trait("the number of chips", "device", scope="node", source=_GUIDE + "constraints.md")
_ARCHITECTURE = Trait("the architecture", "host", scope="node")
_PYTHON = Trait("Python", "python")
_CANN = Trait(
    "CANN",
    "cann",
    "fail",
    why="HCCL refuses a peer of another version, with EI0008",
    source=_GUIDE + "fault_diagnosis/debug_thinking.md",
)
# A node that lacks one of these is told so by its own checks.
_VERSIONS = (
    Trait("the driver", "driver", scope="node"),
    Trait("the firmware", "firmware", scope="node"),
    _CANN,
    Trait("the kernels package", "kernels"),
)


def _platform(facts: Facts) -> dict[Trait, str]:
    stack = facts.stack
    values = {trait: stack.versions.get(trait.component, "") for trait in _VERSIONS}
    values[_FAMILY], values[_ARCHITECTURE] = stack.family, stack.architecture
    values[_CHIP] = stack.chip.name if stack.chip and facts.devices else ""
    # Where the job says how many chips it needs, each node is held to that instead.
    values[_COUNT] = "" if facts.npus else str(len(visible_ids(facts)) or "")
    values[_PYTHON] = ".".join(stack.versions.get("python", "").split(".")[:2])
    return {trait: value for trait, value in values.items() if value}


def _packages(facts: Facts, matrix: Matrix) -> dict[str, str]:
    assert facts.python
    versions = {name: copies[0].version or "?" for name, copies in facts.python.packages.items()}
    return {**versions, **{name: facts.stack.versions.get(name, "") for name in (*matrix.packages, "nnal", "mindie")}}


def _variables(facts: Facts, defaults: Mapping[str, str]) -> dict[str, str]:
    values = {name: value for name, value in facts.env.items() if _VARIABLE.fullmatch(name) and value}
    if "HCCL_NPU_SOCKET_PORT_RANGE" in values:  # the ports may differ, but all must set it or none
        values["HCCL_NPU_SOCKET_PORT_RANGE"] = "set"
    return {name: value for name, value in values.items() if name not in _OWN_VARIABLES and value != defaults.get(name)}


def _unequal(settings: Iterator[tuple[str, dict[str, str]]]) -> Iterator[tuple[str, Split]]:
    """Each key that differs between the nodes. Equal nodes are compared once."""
    alike: dict[frozenset[tuple[str, str]], list[str]] = {}
    for node, values in settings:
        alike.setdefault(frozenset(item for item in values.items() if item[1]), []).append(node)
    if len(alike) < 2:
        return
    keys = {key for key, _ in frozenset.union(*alike) - frozenset.intersection(*alike)}
    groups = [({key: value for key, value in items if key in keys}, names) for items, names in alike.items()]
    for key in sorted(keys):
        nodes_by_value: dict[str, list[str]] = {}
        for values, names in groups:
            nodes_by_value.setdefault(values.get(key, ""), []).extend(names)
        yield key, split(nodes_by_value)


def _differences(
    nodes: Mapping[str, Facts], judged: Mapping[str, Reach], matrix: Matrix, options: Options
) -> Iterator[Difference]:
    seen: dict[Trait, dict[str, list[str]]] = {}
    for name, facts in nodes.items():
        for trait, value in _platform(facts).items():
            seen.setdefault(trait, {}).setdefault(value, []).append(name)
    yield from (Difference(trait, split(values)) for trait, values in seen.items() if len(values) > 1)

    with_python = ((name, facts) for name, facts in nodes.items() if facts.python and "python" not in facts.gaps)
    for package, parted in _unequal((name, _packages(facts, matrix)) for name, facts in with_python):
        trait = Trait(title(package), package, "warn" if package in matrix.components else "info")
        # With --for, a node's own checks know whether the job needs it.
        if package in ("torch", "torch_npu") and "" in parted.others and not options.workloads:
            lacking = {"": parted.others.pop("")}
            yield Difference(trait._replace(status="fail"), parted._replace(others=lacking))
        if parted.others:
            yield Difference(trait, parted)

    rows = matrix.rows("hccl_variable")
    defaults = {
        family: {row["name"]: row["default"] for row in reversed(rows) if family in row.get("families", [family])}
        for family in {facts.stack.family for facts in nodes.values()}
    }
    in_shell = ((name, facts) for name, facts in nodes.items() if judged[name].shell and "env" not in facts.gaps)
    for variable, parted in _unequal(
        (name, _variables(facts, defaults[facts.stack.family])) for name, facts in in_shell
    ):
        source = _FATAL_VARIABLES.get(variable, "")
        why = "HCCL needs it alike on every rank" if source else ""
        yield Difference(Trait(variable, "hccl", "fail" if source else "warn", why=why, source=source), parted)


def run(nodes: Mapping[str, Facts], judged: Mapping[str, Reach], matrix: Matrix, options: Options) -> Iterator[Located]:
    """In a tie, the node that comes first in `nodes` is taken to be right."""
    if len(nodes) < 2:
        yield Located(DRIFT("skip", "there are no two nodes to compare", scope=options.scope))
        return
    # A node with another image differs in many things at once, and that is one finding.
    causes: dict[frozenset[str], list[Difference]] = {}
    for difference in _differences(nodes, judged, matrix, options):
        trait = difference.trait
        if options.scope != "node" or trait.scope == "node":
            key = frozenset(() if trait.status == "info" else difference.split.outliers)  # one for all the minor ones
            causes.setdefault(key, []).append(difference)
    for differences in causes.values():
        differences.sort(key=lambda difference: STATUSES.index(difference.trait.status))
        yield _finding(differences, nodes, matrix, options)
    if not causes:
        message = f"{counted(len(nodes), 'node')} are alike in all that was seen of them"
        yield Located(DRIFT("pass", message, scope=options.scope))


def _finding(
    differences: Sequence[Difference], nodes: Mapping[str, Facts], matrix: Matrix, options: Options
) -> Located:
    traits = [difference.trait for difference in differences]
    outliers = tuple(dict.fromkeys(name for difference in differences for name in difference.split.outliers))
    sentences = [
        parted.sentence(trait.subject, "the default" if trait.component == "hccl" else "absent")
        + (f" ({trait.why})" if trait.why else "")
        for trait, parted in differences[:_SENTENCES]
    ]
    if traits[_SENTENCES:]:
        sentences.append(f"also different: {listing(trait.subject for trait in traits[_SENTENCES:])}")
    finding = DRIFT(
        traits[0].status,
        "; ".join(sentences),
        _fix(differences, nodes[outliers[0]], matrix) if traits[0].status != "info" else "",
        [trait.source for trait in traits if trait.source],
        also=[trait.component for trait in traits],
        # A node that differs is not sick, and must not be drained for it.
        scope=options.scope,
    )
    return Located(finding, outliers)


def _fix(differences: Sequence[Difference], outlier: Facts, matrix: Matrix) -> str:
    if any(trait == _FAMILY for trait, _ in differences):
        return fix("Give each chip family a job of its own; --healthy-hosts lists the nodes of the commonest.")
    versions = {
        trait.component: parted.usual
        for trait, parted in differences
        if trait.component in ("driver", "cann", "nnal", *matrix.packages)
        and re.fullmatch(r"[\w.+-]{1,40}", parted.usual, re.ASCII)
    }
    exports = [
        f"export {trait.subject}={shlex.quote('auto' if parted.usual == 'set' else parted.usual)}"
        if parted.usual
        else f"unset {trait.subject}"
        for trait, parted in differences
        if trait.component == "hccl" and _VARIABLE.fullmatch(trait.subject)
    ]
    lines = [*commands(matrix, outlier.stack, versions), *exports]
    return fix(f"Leave them out with --healthy-hosts, or make them match the others{':' if lines else '.'}", *lines)
