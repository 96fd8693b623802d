"""One line: the worst problem, and where it is."""

from __future__ import annotations

from ...compat.stack import Stack
from ...facts import Facts
from ...findings import PROBLEMS
from ...judgement import Report
from ...report import Style, line
from ..judgement import ClusterReport
from .summary import digest, heading, tally


def render(report: ClusterReport, style: Style) -> str:
    problems = [item for item in digest(report, verbose=False) if item.finding.status in PROBLEMS]
    if not problems:
        return f"{report.verdict.upper()} {tally(report)}\n"
    findings = tuple(item.finding._replace(id=f"{heading(item, 24)}:") for item in problems)
    return line.render(Report(Facts("machine", Stack({})), findings, report.data_date), style)
