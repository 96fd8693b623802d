"""From answers to a ClusterReport: each node by the checks of one machine, then the nodes against each other."""

from __future__ import annotations

from typing import Iterable, NamedTuple, Sequence

from .. import judgement
from ..checks.across_nodes import REACHABLE, Located
from ..compat.matrix import Matrix
from ..compat.stack import Stack
from ..facts import Facts
from ..findings import STATUSES, Finding, exit_code, fix, verdict
from ..options import Options
from ..pipeline import refine
from ..text import counted, shorten
from . import clock, drift, environment, network, ping, rank_table
from .answers import Answer
from .environment import Reach
from .inventory import Target

_MAX_MESSAGE = 1000  # much of a message can be a node's own text


class Node(NamedTuple):
    target: Target
    facts: Facts | None  # None if it did not answer
    own: tuple[Finding, ...]
    findings: tuple[Finding, ...]  # its own, and those across nodes that name it; worst first
    verdict: str

    @property
    def name(self) -> str:
        return self.target.name


class ClusterReport(NamedTuple):
    nodes: tuple[Node, ...]  # in the order of the inventory
    across: tuple[Located, ...]  # worst first
    verdict: str
    data_date: str
    strict: bool

    @property
    def exit_code(self) -> int:
        return exit_code(self.verdict, self.strict)

    @property
    def healthy(self) -> list[Node]:
        return [node for node in self.nodes if not exit_code(node.verdict, self.strict)]


def validate(matrix: Matrix, options: Options) -> None:
    """Refuse a mistyped option before any node is troubled."""
    judgement.judge(refine(Facts("typed", Stack({})), matrix, options), matrix, options)


def judge(
    answers: Sequence[Answer],
    matrix: Matrix,
    options: Options,
    table: rank_table.TableFile | None = None,
    echoes: Sequence[ping.Echo] | None = None,
) -> ClusterReport:
    judged = environment.reaches(answers, matrix, options)
    answered: dict[str, Facts] = {}
    own: dict[str, tuple[Finding, ...]] = {}
    pool: dict[Finding, Finding] = {}  # equal findings are kept once
    for answer in answers:
        name = answer.target.name
        facts, findings = _alone(answer, judged.get(name), len(answers), matrix, options)
        own[name] = tuple(pool.setdefault(finding, finding) for finding in (_final(item, options) for item in findings))
        if facts:
            answered[name] = facts

    # Where as many nodes differ as agree, those with faults of their own are the ones that differ.
    soundest_first = dict(sorted(answered.items(), key=lambda item: verdict(own[item[0]]) == "fail"))
    across = [*environment.run(answered, judged, options), *drift.run(soundest_first, judged, matrix, options)]
    if options.scope != "workload":
        across += [*network.run(soundest_first), clock.run(answers)]
    if table:
        across += rank_table.run(table, answered, list(own))
    if echoes is not None:
        across += ping.run(answered, echoes)
    if len(answered) == len(answers):
        across.append(Located(REACHABLE("pass", f"{counted(len(answers), 'node')} answered")))
    across = [Located(_final(finding, options), names) for finding, names in across]
    across.sort(key=lambda located: STATUSES.index(located.finding.status))

    nodes = _nodes(answers, answered, own, across)
    overall = verdict([*pool, *(located.finding for located in across)]) if answered else "unknown"
    return ClusterReport(nodes, tuple(across), overall, matrix.date, options.strict)


def _alone(
    answer: Answer, reach: Reach | None, count: int, matrix: Matrix, options: Options
) -> tuple[Facts | None, Iterable[Finding]]:
    if answer.facts is None or reach is None:
        assert answer.silence
        return None, [REACHABLE("unknown", str(answer.silence), answer.silence.fix)]
    facts = environment.within(answer.facts, reach, matrix)
    # The nodes at hand may be only a part of the job that their own rank table describes.
    facts = facts._replace(nodes=max(count, len(facts.rank_table.servers) if facts.rank_table else 2))
    try:
        report = judgement.judge(facts, matrix, options._replace(ignore={}))
    except Exception as error:  # one node's odd evidence must not cost the verdicts of the others
        message = f"its evidence could not be judged: {type(error).__name__}: {error}"
        return None, [REACHABLE("unknown", message, fix("Please report this, with the node's snapshot (--save)."))]
    return facts, environment.excused(report.findings, reach)


def _final(finding: Finding, options: Options) -> Finding:
    if len(finding.message) > _MAX_MESSAGE:
        finding = finding._replace(message=shorten(finding.message, _MAX_MESSAGE))
    return judgement.waive(finding, options)


def _nodes(
    answers: Sequence[Answer], answered: dict[str, Facts], own: dict[str, tuple[Finding, ...]], across: list[Located]
) -> tuple[Node, ...]:
    findings = {name: list(items) for name, items in own.items()}
    for finding, names in across:
        for name in names:
            findings[name].append(finding)
    nodes = []
    for answer in answers:
        name = answer.target.name
        ranked = judgement.worst_first(findings[name])
        # Even if that is ignored, a node that was not seen has not passed.
        result = verdict(ranked) if name in answered else "unknown"
        nodes.append(Node(answer.target, answered.get(name), own[name], ranked, result))
    return tuple(nodes)
