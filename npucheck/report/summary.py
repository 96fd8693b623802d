"""What the formats for people say alike: the machine, the stack and the tally."""

from __future__ import annotations

from typing import Iterable

from ..compat.stack import title
from ..facts import Facts
from ..findings import Finding
from ..judgement import Report
from ..text import counted, one_line

# Shown only with -v, unless a person typed or pasted them.
_MINOR = ("decorator", "sympy", "cffi")
_NOUNS = {"fail": "failure", "unknown": "unknown", "warn": "warning", "pass": "pass"}


def overview(facts: Facts, verbose: bool) -> list[tuple[str, list[str]]]:
    """Labelled lines, each a list of items."""
    stack = facts.stack
    machine = [f"{len(facts.devices)} x {stack.chip}" if facts.devices else str(stack.chip)] if stack.chip else []
    if facts.origin == "image":
        machine.append("an unpacked image")
    elif facts.origin == "machine":
        machine += [stack.architecture, "in a container" if facts.in_container else ""]
    versions = [
        f"{title(name)} {version}" + (" (replaced)" if name in facts.replaced else "")
        for name, version in stack.versions.items()
        if version and (verbose or name not in _MINOR or not facts.python)
    ]
    job = [
        *stack.workloads,
        counted(facts.npus, "chip") if facts.npus else "",
        f"{facts.nodes} nodes" if facts.nodes > 1 else "",
        f"{facts.scope} scope" if facts.scope else "",
    ]
    lines = {
        "Machine": machine,
        "Stack": versions,
        "Python": [facts.python.executable] if facts.python else [],
        "Job": job,
        "Read": [f"{title(reading.component)} {reading.value} (line {reading.line})" for reading in facts.readings],
    }
    if facts.readings and not facts.replaced:
        del lines["Stack"]  # the readings say the same, with their lines
    return [(label, [one_line(item) for item in items if item]) for label, items in lines.items() if any(items)]


def tally(findings: Iterable[Finding]) -> str:
    statuses = [finding.status for finding in findings]
    return ", ".join(counted(statuses.count(status), noun) for status, noun in _NOUNS.items() if status in statuses)


def shown(findings: Iterable[Finding], verbose: bool) -> list[Finding]:
    return [finding for finding in findings if verbose or finding.status not in ("pass", "skip")]


def next_step(report: Report) -> str:
    failures = [finding for finding in report.findings if finding.status == "fail"]
    if not failures or failures[0].id == "device.present":
        return ""
    same = "" if report.facts.origin == "machine" and not report.facts.stack.workloads else " with the same arguments"
    return f"For the smallest fix, run `npucheck plan`{same}."
