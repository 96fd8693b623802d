"""The command that reads logs."""

from typing import List, Optional

import typer

from . import options as shared


def explain(
    logs: Optional[List[str]] = typer.Argument(
        None, metavar="[LOG]...", help="Files, .gz files, folders, or - for standard input. Or codes, such as 507018."
    ),
    source: Optional[str] = shared.SOURCE,
    here: bool = typer.Option(False, "--here", help="Check this machine, to confirm or rule out each cause."),
    format: str = shared.format_option("table", "json", "markdown"),
    output: Optional[str] = shared.OUTPUT,
    verbose: bool = shared.VERBOSE,
) -> None:
    """Name the cause of a crash from its logs, or look up an error code."""
    from ..commands.explain import run

    raise typer.Exit(run(logs or [], shared.output_from(locals()), source or "", here))
