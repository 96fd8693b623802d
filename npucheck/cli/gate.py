"""The command that stands in front of a job."""

from typing import List, Optional

import typer

from ..report.output import Output
from . import options as shared


def exec_(
    command: Optional[List[str]] = typer.Argument(None, metavar="-- COMMAND [ARG]...", help="The job."),
    workloads: Optional[List[str]] = shared.WORKLOADS,
    python: Optional[str] = shared.PYTHON,
    scope: Optional[str] = shared.SCOPE,
    npus: Optional[int] = shared.NPUS,
    nodes: Optional[int] = shared.NODES,
    model: Optional[str] = shared.MODEL,
    binary: Optional[str] = shared.BINARY,
    rank_table: Optional[str] = shared.RANK_TABLE,
    replace: Optional[List[str]] = shared.REPLACE,
    warn_only: bool = typer.Option(False, "--warn-only", help="Report, but always start the command."),
    strict: bool = shared.STRICT,
    ignore: Optional[List[str]] = shared.IGNORE,
    timeout: Optional[float] = shared.TIMEOUT,
    matrix_dir: Optional[str] = shared.MATRIX_DIR,
    deep: bool = shared.DEEP,
    format: Optional[str] = shared.REPORT_FORMAT,
    output: Optional[str] = shared.OUTPUT,
    verbose: bool = shared.VERBOSE,
) -> None:
    """Check this machine for a command, then become that command.

    The workload, chips, nodes, model and interpreter are read from the command where it names them.
    Exit codes: 78 the command was not started, 126 and 127 as in the shell, otherwise the command's own.
    """
    from ..commands.exec import run

    # The policy is applied inside, where --warn-only can get past a broken one.
    asked = Output((format or "").lower(), output or "", verbose)
    raise typer.Exit(run(command or [], shared.flags_from(locals()), asked, warn_only))
