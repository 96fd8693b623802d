"""Pure functions from Facts to Findings, one module a topic."""

from __future__ import annotations

from ..compat import judge, platform, pytorch, workloads
from ..compat.matrix import Matrix
from ..facts import Facts
from ..findings import Check, Finding
from . import (
    access,
    across_nodes,
    chips,
    deep,
    environment,
    evidence,
    hccl,
    host,
    linking,
    model,
    multi_node,
    python,
    site,
    versions,
)

# In the order of the report: from the hardware up.
TOPICS = (access, chips, versions, environment, python, linking, host, hccl, multi_node, model, deep, evidence)


def run(facts: Facts, matrix: Matrix) -> list[Finding]:
    return [finding for topic in TOPICS for finding in topic.run(facts, matrix)]


def catalogue(matrix: Matrix) -> dict[str, Check]:
    """Every check by id, those that the matrices define included."""
    modules = (*TOPICS, site, across_nodes, judge, platform, pytorch, workloads)
    checks = [value for module in modules for value in vars(module).values() if isinstance(value, Check)]
    checks += [workloads.pairing_check(matrix, component) for component in matrix.pairings]
    checks += [workloads.rule_check(matrix, row) for rows in matrix.rules.values() for row in rows[:1]]
    return {check.id: check for check in sorted(checks)}
