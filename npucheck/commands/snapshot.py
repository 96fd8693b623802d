"""`npucheck snapshot`."""

from __future__ import annotations

from .. import pipeline, snapshot
from ..options import Options
from ..redact import redact
from ..report.output import Output


def run(options: Options, output: Output, redacted: bool) -> int:
    taken = pipeline.take_snapshot(options)
    output.write(snapshot.dumps(redact(taken) if redacted else taken))
    return 0
