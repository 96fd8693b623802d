"""Clock skew. A reply bounds a node's clock from both sides, so a slow login is never mistaken for it."""

from __future__ import annotations

import statistics
from typing import Sequence

from ..checks.across_nodes import CLOCK, Located
from ..findings import fix
from ..text import listing
from .answers import Answer

TOLERANCE_SECONDS = 5


def run(answers: Sequence[Answer]) -> Located:
    bounds = {answer.target.name: answer.clock for answer in answers if answer.clock}
    if len(bounds) < 2:
        return Located(CLOCK("skip", "clocks are compared only when two nodes answer live"))
    # This machine's own clock breaks a tie, but is not itself judged.
    votes = [*bounds.values(), *([] if len(bounds) % 2 else [(0.0, 0.0)])]
    earliest, latest = (statistics.median(side) for side in zip(*votes))
    skewed = {
        name: f"{low - latest:.0f} s ahead" if low > latest else f"{earliest - high:.0f} s behind"
        for name, (low, high) in bounds.items()
        if max(low - latest, earliest - high) > TOLERANCE_SECONDS
    }
    if not skewed:
        doubt = max(high for _, high in bounds.values()) - min(low for low, _ in bounds.values())
        return Located(CLOCK("pass", f"the clocks of {len(bounds)} nodes agree to within {doubt:.1f} s"))
    message = "clocks differ from the rest, so logs will not line up: " + listing(
        (f"{name} is at least {how}" for name, how in skewed.items()), 3
    )
    return Located(CLOCK("warn", message, fix("Synchronise it:", "sudo timedatectl set-ntp true")), tuple(skewed))
