"""A remote shell is rarely the job's. What it lacks is a fault only if it was asked for, or most nodes have it."""

from __future__ import annotations

import shlex
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

from ..checks.across_nodes import ENVIRONMENT, Located
from ..checks.environment import source_line
from ..compat.matrix import Matrix
from ..compat.stack import active_workloads
from ..facts import Facts
from ..findings import Finding, fix
from ..options import Options
from ..text import counted
from .answers import Answer
from .ranges import fold

_OF_CANN = ("cann", "kernels", "nnal", "mindie")
_NEED_SOURCING = ("env.sourced", "env.stubs", "nnal.sourced", "python.tbe", "link.", "deep.")


class Reach(NamedTuple):
    """The parts of a job's environment."""

    cann: bool  # it is installed
    shell: bool  # it is sourced
    python: bool  # the interpreter has a framework


def _found(facts: Facts, matrix: Matrix) -> Reach:
    install = facts.install
    return Reach(
        not facts.stack.lacks("cann"),
        bool(install and install.sourced),
        bool(active_workloads(matrix, facts.stack._replace(workloads=()))),
    )


def reaches(answers: Sequence[Answer], matrix: Matrix, options: Options) -> dict[str, Reach]:
    """The parts to judge on each node that answered."""
    found = {answer.target.name: _found(answer.facts, matrix) for answer in answers if answer.facts}
    usual = [2 * sum(part) >= len(found) for part in zip(*found.values())]
    job_named = bool(options.workloads) or options.scope == "workload"
    judged = {}
    for answer in answers:
        if answer.facts:
            shell = answer.set_up or options.deep or bool(options.binary) or answer.facts.scope == "node"
            python = shell or job_named or answer.python_named
            parts = zip(found[answer.target.name], usual, Reach(python, shell, python))
            judged[answer.target.name] = Reach(*map(any, parts))
    return judged


def within(facts: Facts, reach: Reach, matrix: Matrix) -> Facts:
    """The facts, without those that are not the job's."""
    unknown = [*(() if reach.cann else _OF_CANN), *(() if reach.python else ("python", *matrix.packages))]
    if not unknown:
        return facts
    versions = {name: version for name, version in facts.stack.versions.items() if name not in unknown}
    return facts._replace(
        stack=facts.stack._replace(versions=versions),
        gaps={name: gap for name, gap in facts.gaps.items() if name not in unknown},
        cann=facts.cann if reach.cann else None,
        python=facts.python if reach.python else None,
    )


def excused(findings: Iterable[Finding], reach: Reach) -> Iterator[Finding]:
    for finding in findings:
        if not reach.shell and finding.id.startswith(_NEED_SOURCING):
            finding = finding._replace(
                status="skip", message="it needs the job's shell; see --setup", fix="", sources=()
            )
        yield finding


def run(nodes: Mapping[str, Facts], judged: Mapping[str, Reach], options: Options) -> Iterator[Located]:
    if options.scope == "node" or not nodes:
        return
    unseen = {
        "CANN is not installed": [name for name in nodes if not judged[name].cann],
        "set_env.sh is not sourced": [name for name in nodes if judged[name].cann and not judged[name].shell],
        "python3 has no framework": [name for name in nodes if not judged[name].python],
        "only the node was probed": [name for name, facts in nodes.items() if facts.scope == "node"],
    }
    causes = [
        what + ("" if len(names) == len(nodes) else f" on {fold(names)}") for what, names in unseen.items() if names
    ]
    if not causes:
        yield Located(ENVIRONMENT("pass", f"the job's environment was judged on {counted(len(nodes), 'node')}"))
        return
    script = next((source_line(facts.install) for facts in nodes.values() if facts.install), "")
    advice, options_to_add = (
        ("Name its shell and its Python", f"--setup {shlex.quote(script)} --python PATH")
        if script
        else ("If the job runs in containers, look inside them", "--via docker")
    )
    remedy = fix(
        f"{advice}, or judge the nodes alone with --scope node:", f"npucheck cluster -w NODES {options_to_add}"
    )
    message = f"the job's environment was not reached, so only the rest was judged: {'; '.join(causes)}"
    yield Located(ENVIRONMENT("warn", message, remedy))
