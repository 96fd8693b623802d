"""`npucheck explain`."""

from __future__ import annotations

import os
from typing import Sequence

from ..errors import InputError
from ..explain import rules
from ..explain.codes import looks_like_code
from ..explain.diagnosis import Explanation, diagnose, related_causes
from ..explain.inputs import find_logs, read_blocks
from ..explain.observations import Observations
from ..explain.progress import Progress
from ..explain.report import FORMATS
from ..files import display_name
from ..findings import Finding
from ..report.output import Output
from ..text import listing


def run(operands: Sequence[str], output: Output, source: str = "", here: bool = False) -> int:
    output.require_format(FORMATS)
    if not operands and os.isatty(0):
        raise InputError("name a log, a folder of logs or an error code, or pipe a log in")
    operands = operands or ["-"]
    if all(looks_like_code(operand) and not os.path.exists(operand) for operand in operands):
        if source or here:
            raise InputError("--from and --here test the causes in a log, and do not go with a code")
        explanation = _look_up(operands)
    else:
        if source == "-" and "-" in operands:
            raise InputError("standard input cannot be both the log and --from")
        explanation = _explain(operands, _findings(source, here))
    related = {code.code: related_causes(rules.builtin(), code.code) for code in explanation.codes}
    output.write(FORMATS[output.format](explanation._replace(related=related), output.style()))
    return explanation.exit_code


def run_plain(operands: list[str]) -> int:
    return run(operands, Output())


def _look_up(operands: Sequence[str]) -> Explanation:
    found = {operand: rules.builtin().codes.look_up(operand) for operand in operands}
    unknown = [operand for operand, codes in found.items() if not codes]
    if unknown:
        raise InputError(f"{listing(unknown)}: no such file, and no such code in npucheck's tables")
    return Explanation(codes=tuple(code for codes in found.values() for code in codes))


def _findings(source: str, here: bool) -> Sequence[Finding] | None:
    if source and here:
        raise InputError("give either --from or --here, not both")
    if not (source or here):
        return None
    from .. import pipeline
    from ..options import Options

    return pipeline.check(Options(source=source)).findings


def _explain(operands: Sequence[str], findings: Sequence[Finding] | None) -> Explanation:
    logs, unread = find_logs(operands)
    seen, progress = Observations(rules.builtin()), Progress(sum(log.size for log in logs))
    files = []
    try:
        for log in logs:
            name, before = display_name(log.path), progress.read
            seen.read(name, read_blocks(log.path, progress.advance, unread))
            files += [name] if progress.read > before else []
    finally:
        progress.clear()
    if not files:
        raise InputError(
            listing(f"{file.file} {file.reason}" for file in unread) or f"{listing(operands)} holds no log"
        )
    return diagnose(seen, findings)._replace(files=tuple(files), unread=tuple(unread))
