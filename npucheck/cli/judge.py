"""The commands that look at one machine."""

from typing import List, Optional

import typer

from . import options as shared


def check(
    facts: Optional[List[str]] = shared.FACTS,
    source: Optional[str] = shared.SOURCE,
    workloads: Optional[List[str]] = shared.WORKLOADS,
    replace: Optional[List[str]] = shared.REPLACE,
    python: Optional[str] = shared.PYTHON,
    root: Optional[str] = shared.ROOT,
    scope: Optional[str] = shared.SCOPE,
    npus: Optional[int] = shared.NPUS,
    nodes: Optional[int] = shared.NODES,
    model: Optional[str] = shared.MODEL,
    binary: Optional[str] = shared.BINARY,
    rank_table: Optional[str] = shared.RANK_TABLE,
    strict: bool = shared.STRICT,
    ignore: Optional[List[str]] = shared.IGNORE,
    timeout: Optional[float] = shared.TIMEOUT,
    matrix_dir: Optional[str] = shared.MATRIX_DIR,
    deep: bool = shared.DEEP,
    format: str = shared.REPORT_FORMAT,
    output: Optional[str] = shared.OUTPUT,
    verbose: bool = shared.VERBOSE,
) -> None:
    """Judge this machine, a snapshot, pasted text or typed facts."""
    from ..commands.check import run

    raise typer.Exit(run(shared.options_from(locals()), shared.output_from(locals())))
