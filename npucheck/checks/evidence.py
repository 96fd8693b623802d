"""What could not be seen, and what the input says twice."""

from __future__ import annotations

from typing import Iterator

from ..compat.matrix import Matrix
from ..compat.stack import title
from ..facts import Facts
from ..findings import ANY_PYTHON_JOB, Check, Finding, fix
from .environment import atb_user

COMPLETE = Check("evidence.complete", "Every probe finished, and every file could be read.", ())
CONFLICT = Check("evidence.conflict", "Pasted text gives one value for each fact, or tells which is in use.", ())

# The component that a gap leaves unjudged, where it is not the gap's own name.
_COMPONENTS = {
    "devices": "device",
    "link": "env",
    "interfaces": "hccl",
    "ports": "hccl",
    "hccn": "hccl",
    "rank_table": "hccl",
    "binary": "workload",
    "deep": "torch_npu",
}
_NODE = ("driver", "firmware", "devices", "hccn")
_TOLD_ELSEWHERE = ("model", "binary", "rank_table")


def run(facts: Facts, matrix: Matrix) -> Iterator[Finding]:
    for name, gap in facts.gaps.items():
        component = _COMPONENTS.get(name, name)
        if (
            name in ("npu_smi", "holders")
            or (name in _TOLD_ELSEWHERE and gap.state != "timeout")
            or name in facts.replaced
        ):
            continue
        if name in ("hccn", "interfaces") and facts.nodes < 2 and facts.listening is None:
            continue  # a snapshot holds them in case they are wanted
        if (name == "nnal" and not atb_user(facts, matrix)) or (name == "mindie" and name not in facts.stack.workloads):
            yield COMPLETE(
                "info", f"{title(name)} was not judged, and no workload named needs it: {gap.detail}", also=[name]
            )
            continue
        if gap.state == "absent":
            yield COMPLETE("skip", gap.detail, also=[component])
            continue
        advice = {
            "timeout": "Look for a hung mount or driver, or allow more time with --timeout.",
            "denied": "Let this user read it, or run npucheck as one who can.",
        }.get(
            gap.state, "Repair or reinstall it. If it is sound, please report this with a snapshot (npucheck snapshot)."
        )
        scope, owner = "node" if name in _NODE else "", ANY_PYTHON_JOB if name == "python" else ""
        yield COMPLETE(
            "unknown",
            f"{title(component)} could not be judged: {gap.detail}",
            fix(advice),
            also=[component],
            scope=scope,
            owner=owner,
        )
    for used in facts.readings:
        others = [
            other
            for other in facts.overruled
            if other.component == used.component and used.component not in facts.replaced
        ]
        if others:
            message = (
                f"the text gives {title(used.component)} {used.value} (line {used.line}), which was used, and also "
                f"{others[0].value} (line {others[0].line})"
            )
            if others[0].rank < used.rank:
                yield CONFLICT("info", message, also=[used.component])
            else:
                yield CONFLICT(
                    "warn",
                    message,
                    fix(f"Say which is in use, with --with {used.component}=VALUE."),
                    also=[used.component],
                )
