"""Which failures stop a job. One that the job may well get round only warns, and says why."""

from __future__ import annotations

from typing import Callable

from ..checks.selection import VISIBLE, visible_ids
from ..compat.matrix import Matrix
from ..compat.stack import active_workloads
from ..facts import Facts
from ..findings import ANY_PYTHON_JOB, Finding
from ..judgement import UNUSED, Report, worst_first
from ..options import Options
from .job import OPAQUE, UNRELATED, Job

# A job can set these for itself, up to the moment when it opens a chip.
_VARIABLES = {"env.visible-devices": VISIBLE, "hccl.variables": "HCCL_", "hccl.interface": "HCCL_"}
_STEERED = ("device.health", "device.count", "device.access", "model.memory")
_NETWORK = ("hccl.link", "hccl.address", "hccl.tls")
# No script can mend these before it starts the job.
_BEYOND_A_SCRIPT = ("device.", "driver.", "model.", "hccl.rank-table", *_NETWORK, "site.chip", "site.driver")


def for_command(report: Report, matrix: Matrix, job: Job, given: Options) -> Report:
    """`given` is what the user said, without what was learnt from the command."""
    used = None if given.workloads else _used(report.facts, matrix, job)
    return _softened(report, lambda finding: _excuse(finding, report.facts, job, given, used))


def for_running_script(report: Report, matrix: Matrix, job: Job) -> Report:
    used = _used(report.facts, matrix, job)
    return _softened(report, lambda finding: "" if finding.owner in used else UNUSED)


def _softened(report: Report, excuse: Callable[[Finding], str]) -> Report:
    excuses = [excuse(finding) if finding.status == "fail" else "" for finding in report.findings]
    return report._replace(
        findings=worst_first(
            finding._replace(status="warn", message=f"{finding.message} ({why})") if why else finding
            for finding, why in zip(report.findings, excuses)
        )
    )


def _used(facts: Facts, matrix: Matrix, job: Job) -> set[str]:
    """The owners of findings that concern this job."""
    installed = active_workloads(matrix, facts.stack)
    named = [
        name
        for name in installed
        if name == job.needs.workload or job.imports.intersection(matrix.workloads[name].get("packages", ()))
    ]
    if not named:
        # Whatever a script imports in the end, it rests on a framework. With two installed, it may be either.
        frameworks: list[str] = [name for name in ("pytorch", "mindspore") if name in installed]
        hinted = [name for name in frameworks if job.may_import.intersection(matrix.workloads[name]["packages"])]
        named = [choice[0] for choice in (hinted, frameworks) if len(choice) == 1][:1]
    return {"", *matrix.used_by(named), *([] if job.needs.workload == "llama.cpp" else [ANY_PYTHON_JOB])}


def _excuse(finding: Finding, facts: Facts, job: Job, given: Options, used: set[str] | None) -> str:
    """Why the job may work all the same, or "". `used` is None where --for has named the workload."""
    if job.view == UNRELATED:
        return "the command does not seem to use the NPUs from here"
    if facts.scope == "node":
        return ""
    if job.needs.workload == "llama.cpp" and facts.binary and not facts.binary.uses_cann:
        return "" if finding.id in ("link.binary", "model.readable") else "this build of llama.cpp does not use the NPU"
    if finding.id in job.needs.doubts:
        return "the command's options may get round this"
    variable = _VARIABLES.get(finding.id, VISIBLE if finding.id in _STEERED and _is_steerable(finding, facts) else "")
    if variable and variable in job.text:
        return f"the job may set {variable if variable == VISIBLE else 'this'} itself"
    hardware = _hardware_excuse(finding, facts, job, given)
    if hardware or used is None:
        return hardware
    if job.view == OPAQUE and (not finding.id.startswith(_BEYOND_A_SCRIPT) or "env" in finding.components):
        return "the command may set up its own environment first; --for makes this a failure"
    return _software_excuse(finding, facts, job, given) if finding.owner in used else UNUSED


def _is_steerable(finding: Finding, facts: Facts) -> bool:
    """Whether another choice of chips could help."""
    if finding.id == "device.count":
        return "env" in finding.components
    if finding.id == "device.access":
        nodes = facts.hardware.nodes if facts.hardware else {}
        return any(node.accessible for name, node in nodes.items() if name[-1].isdecimal())
    return finding.id != "device.health" or any(device.health.upper() != "CRITICAL" for device in facts.devices)


def _hardware_excuse(finding: Finding, facts: Facts, job: Job, given: Options) -> str:
    if finding.id == "device.lost" and facts.npus <= len(visible_ids(facts)):
        return "the job may do without the lost chip; --npus says how many it needs"
    if finding.id == "device.npu-smi" and facts.smi and "shared libraries" in facts.smi.error:
        return "a job does not need npu-smi"
    if finding.id in _NETWORK and not (given.nodes or job.needs.nodes or "WORLD_SIZE" in job.env):
        return "the job may not talk across nodes; --nodes says that it does"
    return ""


def _software_excuse(finding: Finding, facts: Facts, job: Job, given: Options) -> str:
    if finding.id.startswith("hccl.") and finding.id in _VARIABLES and max(facts.npus, facts.nodes) < 2:
        return "a job on one chip does not start HCCL; --npus says that it has more"
    if finding.id in _VARIABLES and not job.self_contained:
        return "the job's own modules may set this; --for makes it a failure"
    if finding.id == "workload.installed":
        certain = {*job.needs.packages, *(() if "sys.path" in job.text else job.imports)}
        return "" if certain.intersection(finding.components) else "the job may find it elsewhere, or use the CPU"
    if finding.id == "env.sourced" and job.binary and facts.binary and not any(facts.binary.targets.values()):
        return "the program finds its libraries all the same"
    return ""
