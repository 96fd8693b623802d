"""`npucheck plan`."""

from __future__ import annotations

from typing import Sequence

from .. import pipeline, policy
from ..options import Options
from ..planning import plan
from ..report.output import Output
from ..report.plans import FORMATS


def run(options: Options, output: Output, keep: Sequence[str] = ()) -> int:
    """1 if something fails and no plan mends it."""
    output.require_format(FORMATS)
    facts, matrix = pipeline.gather(options)
    planning = plan(facts, matrix, options, keep)
    output.write(FORMATS[output.format](planning, output.style()))
    return int(planning.needed and not planning.plans)


def run_plain(facts: list[str]) -> int:
    return run(policy.load().behind(Options(facts=tuple(facts))), Output())
