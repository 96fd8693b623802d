"""The one compatibility function. Checks and the planner both call it."""

from __future__ import annotations

from ..findings import Check, Finding, fix
from ..text import shorten
from . import platform, pytorch, workloads
from .matrix import Matrix
from .stack import Stack, title

VERSION_NAME = Check("compat.version-name", "Each version can be read as one.", ())
_PLATFORM_IDS = {check.id for check in vars(platform).values() if isinstance(check, Check)}


def judge(matrix: Matrix, stack: Stack) -> list[Finding]:
    findings = [
        VERSION_NAME(
            "unknown",
            f"the version of {title(name)}, {shorten(version, 60)!r}, cannot be read, so nothing was judged against it",
            fix("Reinstall it, or give its version:", f"npucheck check --with {name}=VERSION"),
            also=[name],
        )
        for name, version in stack.versions.items()
        if version and name != "kernels" and not stack.get(name)
    ]
    for topic in (platform, pytorch, workloads):
        findings += topic.judge(matrix, stack)
    return [_in_doubt(finding, stack) for finding in findings] if stack.doubtful else findings


def _in_doubt(finding: Finding, stack: Stack) -> Finding:
    unsure = sorted(stack.doubtful.intersection(finding.components))
    if finding.status != "fail" or not unsure:
        return finding
    return finding._replace(status="warn", message=f"{finding.message} (if {' and '.join(unsure)} was read rightly)")


def decides(check_id: str) -> bool:
    """Whether a finding comes from versions alone, so that a change of versions can mend it."""
    return check_id in _PLATFORM_IDS or check_id.startswith(
        ("compat.", "pairing.", "workload.", "site.driver", "site.software")
    )
