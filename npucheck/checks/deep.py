"""--deep: what happened when torch_npu was really imported, and used."""

from __future__ import annotations

import re
import shlex
from typing import Iterator

from ..compat.matrix import Matrix
from ..facts import Facts, Trial
from ..findings import Check, Finding, fix
from ..text import counted, listing, shorten

IMPORT = Check("deep.import", "With --deep: torch_npu imports, and sees a chip.", ("torch_npu",), owner="pytorch")
COMPUTE = Check(
    "deep.compute",
    "With --deep: each selected chip multiplies matrices as the CPU does.",
    ("device", "torch_npu"),
    owner="pytorch",
)

_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception)\b:?.*", re.MULTILINE)
_STATIC_TLS = re.compile(r"(/\S+): cannot allocate memory in static TLS block")


def run(facts: Facts, matrix: Matrix) -> Iterator[Finding]:
    if "deep" in facts.gaps and facts.gaps["deep"].state == "absent":
        yield IMPORT("skip", "--deep needs torch_npu, which is not installed")
    if not facts.trials:
        return
    imported, *chips = facts.trials
    retry = shlex.join([facts.stack.interpreter, "-c", "import torch_npu"]) + " 2>&1 | npucheck explain -"
    tls = _STATIC_TLS.search(imported.output)
    if imported.state != "present":
        yield IMPORT(
            "unknown", f"importing torch_npu did not end: {imported.output}", fix("Allow more time with --timeout.")
        )
    elif not imported.result.isdecimal():
        remedy = (
            fix("Load that library first:", f"export LD_PRELOAD={shlex.quote(tls[1])}")
            if tls
            else fix("Name the cause:", retry)
        )
        yield IMPORT("fail", f"importing torch_npu fails: {_cause(imported)}", remedy)
    elif not chips:
        yield IMPORT(
            "fail",
            "torch_npu imports, but sees no chip",
            fix("See whether the driver does:", "npu-smi info"),
            also=["device"],
        )
    else:
        yield IMPORT("pass", f"torch_npu imports, and sees {counted(int(imported.result[:9]), 'chip')}")
        yield _compute(facts, chips)


def _cause(trial: Trial) -> str:
    """The first exception is the cause; those after it only wrap it."""
    exception = _EXCEPTION.search(trial.output)
    if not exception and trial.exit < 0:
        return f"it was killed by signal {-trial.exit}"
    return shorten(
        exception[0] if exception else trial.output.strip().rpartition("\n")[2] or f"exit status {trial.exit}", 300
    )


def _compute(facts: Facts, trials: list[Trial]) -> Finding:
    hung = [index for index, trial in enumerate(trials) if trial.state != "present"]
    bad = [index for index, trial in enumerate(trials) if trial.state == "present" and trial.result != "0.0"]
    if bad:
        first = trials[bad[0]]
        why = f"the result differs from the CPU's by {first.result}" if first.result else _cause(first)
        script = f"import torch, torch_npu; x = torch.ones(16, 16).half().npu({bad[0]}); print(x @ x)"
        remedy = fix(
            "Name the cause:", shlex.join([facts.stack.interpreter, "-c", script]) + " 2>&1 | npucheck explain -"
        )
        return COMPUTE("fail", f"a small operation fails on {listing(f'npu:{index}' for index in bad)}: {why}", remedy)
    if hung:
        return COMPUTE(
            "unknown",
            f"a small operation did not end on {listing(f'npu:{index}' for index in hung)}",
            fix("Allow more time with --timeout, and read the kernel log:", "dmesg | tail -40"),
        )
    return COMPUTE("pass", f"a small operation gives the CPU's result on {counted(len(trials), 'chip')}")
