"""The JSON report. npucheck/schemas/cluster.json is its schema."""

from __future__ import annotations

from typing import Any

from ...findings import PROBLEMS, STATUSES
from ...report import Style
from ...report.document import dumps, facts_json, finding_json
from ..judgement import ClusterReport, Node
from .summary import distinct


def _node(node: Node) -> dict[str, Any]:
    return {
        "name": node.name,
        "verdict": node.verdict,
        "facts": facts_json(node.facts) if node.facts else None,
        "findings": [finding_json(finding) for finding in node.findings],
    }


def render(report: ClusterReport, style: Style) -> str:
    others = [item for item in report.across if item.finding.status not in PROBLEMS]
    located = sorted(distinct(report, PROBLEMS) + others, key=lambda item: STATUSES.index(item.finding.status))
    return dumps(
        {
            "verdict": report.verdict,
            "data_date": report.data_date,
            "findings": [{**finding_json(finding), "nodes": names} for finding, names in located],
            "nodes": [_node(node) for node in report.nodes],
        }
    )
