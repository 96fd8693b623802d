"""From Facts to a Report: run the checks, then apply what the user asked of them."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from . import checks
from .compat.matrix import Matrix
from .compat.stack import active_workloads
from .errors import InputError, unknown_name
from .facts import Facts
from .findings import ANY_PYTHON_JOB, PROBLEMS, STATUSES, Finding, exit_code, verdict
from .options import Options

# A failure of the first check makes findings of the others, given by id or prefix, mere consequences.
_LOADING = ("link.torch-npu", "link.atb", "deep.")
_CONSEQUENCES = {
    "device.present": ("link.", "env.stubs", "device.health", "deep.", "hccl.link", "site."),
    "driver.installed": (*_LOADING, "link.binary", "env.stubs", "device.health", "hccl.link", "site.driver"),
    "device.nodes": ("deep.", "device.count", "device.health", "device.lost", "env.visible-devices", "site.chips"),
    "device.access": ("deep.", "hccl.link"),
    "device.npu-smi": ("deep.", "device.health", "hccl.link"),
    "device.lost": ("device.count", "site.chips"),
    "env.visible-devices": ("device.count", "deep."),
    "cann.installed": (*_LOADING, "link.binary", "nnal.", "cann.kernels"),
    "env.sourced": (*_LOADING, "link.binary", "python.tbe", "nnal.sourced", "env.stubs", "cann.complete"),
    "compat.cann-chip": ("compat.torch-npu-cann", "cann.kernels", "compat.numpy-cann"),
    "compat.torch-npu-cann": _LOADING,
    "cann.complete": _LOADING,
    "cann.kernels": ("deep.compute",),
    "compat.cuda-torch": ("compat.torch-npu-torch", "link.torch", *_LOADING),
    "compat.torch-npu-torch": _LOADING,
    "compat.torch-npu-chip": ("deep.",),
    "compat.numpy-cann": ("compat.numpy-torch", "deep.compute"),
    "workload.installed": ("link.torch-npu", "nnal.installed"),
    "link.torch": _LOADING,
    "link.torch-npu": ("link.atb", "deep."),
}
# These rest on the files of what is installed, which says nothing of a version given with --with.
_ON_INSTALLED_FILES = {
    "link.": ("cann", "driver", "nnal", "python", "torch", "torch_npu"),
    "deep.": ("cann", "driver", "kernels", "python", "torch", "torch_npu", "numpy", "chip"),
    "cann.complete": ("cann",),
    "cann.several": ("cann",),
    "nnal.sourced": ("nnal",),
}

UNUSED = "the job does not seem to need this"


class Report(NamedTuple):
    facts: Facts
    findings: tuple[Finding, ...]  # worst first
    data_date: str
    strict: bool = False

    @property
    def verdict(self) -> str:
        """pass, warn, fail or unknown."""
        return verdict(self.findings)

    @property
    def exit_code(self) -> int:
        return exit_code(self.verdict, self.strict)

    @property
    def problems(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.status in PROBLEMS)


def judge(facts: Facts, matrix: Matrix, options: Options) -> Report:
    findings = [_unless_replaced(finding, facts) for finding in checks.run(facts, matrix)]
    findings += checks.site.run(facts, matrix, options.require)
    if facts.scope:
        # What could not be seen stays in view of a job, whoever is to blame for it.
        findings = [
            finding
            for finding in findings
            if finding.scope == facts.scope or (facts.scope, finding.status) == ("workload", "unknown")
        ]
    findings = _without_consequences(_by_need(findings, facts, matrix))
    findings = _waived(findings, matrix, options)
    if not any(finding.status != "skip" for finding in findings):
        findings.append(
            checks.evidence.COMPLETE(
                "unknown",
                "these facts give nothing to judge",
                "# Name at least two that must fit, such as chip=910B3 cann=8.1.RC1",
                scope=facts.scope,
            )
        )
    return Report(facts, worst_first(findings), matrix.date, options.strict)


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: STATUSES.index(finding.status)))


def _skipped(finding: Finding, why: str) -> Finding:
    return finding._replace(status="skip", message=why, fix="", sources=())


def _unless_replaced(finding: Finding, facts: Facts) -> Finding:
    for prefix, components in _ON_INSTALLED_FILES.items():
        if finding.id.startswith(prefix) and facts.replaced.intersection(components):
            return _skipped(finding, "it rests on installed files, and --with has replaced their version")
    return finding


def _by_need(findings: list[Finding], facts: Facts, matrix: Matrix) -> list[Finding]:
    """A fault in something that the job does not use only warns."""
    stack = facts.stack
    if not (stack.workloads or facts.python):
        return findings
    needed = matrix.used_by(stack.workloads or active_workloads(matrix, stack))
    if any(matrix.workloads[name].get("packages") for name in needed):
        needed.append(ANY_PYTHON_JOB)
    return [
        finding._replace(status="warn", message=f"{finding.message} ({UNUSED})")
        if finding.status in ("fail", "unknown")
        and finding.owner not in ("", *needed)
        and (stack.workloads or finding.status == "fail")
        else finding
        for finding in findings
    ]


def _without_consequences(findings: list[Finding]) -> list[Finding]:
    """One root cause gives one failure, which names every party to it."""
    findings = list(findings)
    for root_id, followers in _CONSEQUENCES.items():
        roots = [index for index, finding in enumerate(findings) if finding.status == "fail" and finding.id == root_id]
        for index, finding in enumerate(findings if roots else ()):
            if finding.id.startswith(followers) and finding.status in PROBLEMS:
                root = findings[roots[0]]
                if finding.id.startswith("compat."):
                    findings[roots[0]] = root._replace(
                        components=tuple(dict.fromkeys(root.components + finding.components))
                    )
                findings[index] = _skipped(finding, f"it follows from {root_id}")
    return findings


def _waived(findings: list[Finding], matrix: Matrix, options: Options) -> list[Finding]:
    known = checks.catalogue(matrix) if options.ignore else {}
    for check_id, reason in options.ignore.items():
        if check_id not in known:
            raise InputError(f"{unknown_name('check id', check_id, known, list_all=False)} Waived by: {reason}")
    return [waive(finding, options) for finding in findings]


def waive(finding: Finding, options: Options) -> Finding:
    if finding.id not in options.ignore or finding.status not in PROBLEMS:
        return finding
    message = f"{finding.status} ignored: {finding.message}"
    return finding._replace(status="info", ignored=options.ignore[finding.id], message=message)
