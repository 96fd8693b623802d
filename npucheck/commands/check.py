"""`npucheck check`."""

from __future__ import annotations

from .. import pipeline, policy
from ..options import Options
from ..report import FORMATS, render
from ..report.output import Output


def run(options: Options, output: Output) -> int:
    output.require_format(FORMATS)
    report = pipeline.check(options)
    output.write(render(report, output.format, output.style()))
    return report.exit_code


def run_plain(facts: list[str]) -> int:
    site = policy.load()
    return run(site.behind(Options(facts=tuple(facts))), Output(site.format, verbose=site.verbose))
