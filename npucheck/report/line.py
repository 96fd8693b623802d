"""One ASCII line of at most 80 bytes, for Slurm, node-problem-detector and HEALTHCHECK."""

from __future__ import annotations

from ..judgement import Report
from ..text import one_line, shorten
from . import Style
from .summary import tally

_WIDTH = 80


def render(report: Report, style: Style) -> str:
    problems = report.problems
    if problems:
        text = f"{report.verdict.upper()} {problems[0].id} {problems[0].message}"
    else:
        ignored = sum(bool(finding.ignored) for finding in report.findings)
        text = f"PASS {tally(report.findings) or 'no problem'}" + (f", {ignored} ignored" if ignored else "")
    more = f" (+{len(problems) - 1} more)" if len(problems) > 1 else ""
    return shorten(one_line(text).encode("ascii", "replace").decode(), _WIDTH - len(more) - 1) + more + "\n"
