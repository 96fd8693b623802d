"""Many nodes in few words: what they have in common, and what stands out."""

from __future__ import annotations

from typing import NamedTuple

from ...checks.across_nodes import REACHABLE, Located
from ...findings import PROBLEMS, STATUSES, Finding
from ...report.summary import overview
from ...text import counted
from ..judgement import ClusterReport
from ..ranges import fold

VERDICTS = (*PROBLEMS, "pass")
_VARIANTS_NAMED = 3


class Kind(NamedTuple):
    """Nodes with the same chips and versions."""

    nodes: list[str]
    items: list[str]


def kinds(report: ClusterReport) -> list[Kind]:
    """The commonest first."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for node in report.nodes:
        if node.facts:
            lines = dict(overview(node.facts, verbose=False))
            groups.setdefault((*lines.get("Machine", ()), *lines.get("Stack", ())), []).append(node.name)
    return sorted((Kind(names, list(items)) for items, names in groups.items()), key=lambda kind: -len(kind.nodes))


def by_verdict(report: ClusterReport) -> dict[str, list[str]]:
    groups = {verdict: [node.name for node in report.nodes if node.verdict == verdict] for verdict in VERDICTS}
    return {verdict: names for verdict, names in groups.items() if names}


def tally(report: ClusterReport) -> str:
    counts = ", ".join(f"{len(names)} {verdict}" for verdict, names in by_verdict(report).items())
    return f"{counted(len(report.nodes), 'node')}: {counts}"


def distinct(report: ClusterReport, statuses: tuple[str, ...]) -> list[Located]:
    """The findings across nodes, and each distinct finding of a node with the nodes that have it. Outliers first."""
    holders: dict[Finding, dict[str, None]] = {}
    for node in report.nodes:
        for finding in node.own:
            if finding.status in statuses:
                holders.setdefault(finding, {})[node.name] = None
    located = [item for item in report.across if item.finding.status in statuses]
    return _ranked(report, located + [Located(finding, tuple(names)) for finding, names in holders.items()])


def digest(report: ClusterReport, verbose: bool) -> list[Located]:
    """As `distinct`, but unless verbose, a check that says different things on different nodes is one entry."""
    if verbose:
        return distinct(report, STATUSES)
    across = {item.finding for item in report.across}
    groups: dict[object, list[Located]] = {}
    for item in distinct(report, (*PROBLEMS, "info")):
        finding = item.finding
        # Nodes are silent for quite different reasons, each with a fix of its own.
        reason = finding.message.partition(":")[0] if finding.id == REACHABLE.id else ""
        groups.setdefault(finding if finding in across else (finding.id, finding.status, reason), []).append(item)
    return _ranked(report, [_merged(variants) for variants in groups.values()])


def _merged(variants: list[Located]) -> Located:
    if len(variants) == 1:
        return variants[0]
    sentences = [f"{fold(item.nodes, 30)}: {item.finding.message}" for item in variants[:_VARIANTS_NAMED]]
    rest = {name for item in variants[_VARIANTS_NAMED:] for name in item.nodes}
    sentences += [f"and more on {counted(len(rest), 'node')}"] if rest else []
    names = tuple(dict.fromkeys(name for item in variants for name in item.nodes))
    first = variants[0].finding
    # The fix is the first node's, and may not suit the others word for word.
    same_fix = len({item.finding.fix for item in variants}) == 1 or not first.fix.startswith("# ")
    fix = first.fix if same_fix else f"# ({fold(variants[0].nodes, 30)}) {first.fix[2:]}"
    return Located(first._replace(message="; ".join(sentences), fix=fix), names)


def _ranked(report: ClusterReport, located: list[Located]) -> list[Located]:
    return sorted(located, key=lambda item: (STATUSES.index(item.finding.status), len(item.nodes) or len(report.nodes)))


def heading(item: Located, width: int) -> str:
    return item.finding.id + (f" on {fold(item.nodes, width)}" if item.nodes else "")
