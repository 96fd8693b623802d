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


def plan(
    facts: Optional[List[str]] = shared.FACTS,
    source: Optional[str] = shared.SOURCE,
    workloads: Optional[List[str]] = shared.WORKLOADS,
    replace: Optional[List[str]] = shared.REPLACE,
    keep: Optional[List[str]] = typer.Option(
        None, "--keep", metavar="KEY", help="Leave this as it is, such as driver. Repeatable."
    ),
    python: Optional[str] = shared.PYTHON,
    root: Optional[str] = shared.ROOT,
    scope: Optional[str] = shared.SCOPE,
    npus: Optional[int] = shared.NPUS,
    nodes: Optional[int] = shared.NODES,
    model: Optional[str] = shared.MODEL,
    binary: Optional[str] = shared.BINARY,
    rank_table: Optional[str] = shared.RANK_TABLE,
    strict: bool = shared.STRICT,
    deep: bool = shared.DEEP,
    ignore: Optional[List[str]] = shared.IGNORE,
    timeout: Optional[float] = shared.TIMEOUT,
    matrix_dir: Optional[str] = shared.MATRIX_DIR,
    format: str = shared.format_option("table", "json", "markdown", "requirements"),
    output: Optional[str] = shared.OUTPUT,
) -> None:
    """Print the smallest changes that make the check pass."""
    from ..commands.plan import run

    raise typer.Exit(run(shared.options_from(locals()), shared.output_from(locals()), keep or ()))


def snapshot(
    python: Optional[str] = shared.PYTHON,
    root: Optional[str] = shared.ROOT,
    npus: Optional[int] = shared.NPUS,
    nodes: Optional[int] = shared.NODES,
    scope: Optional[str] = shared.SCOPE,
    model: Optional[str] = shared.MODEL,
    binary: Optional[str] = shared.BINARY,
    rank_table: Optional[str] = shared.RANK_TABLE,
    timeout: Optional[float] = shared.TIMEOUT,
    deep: bool = shared.DEEP,
    no_redact: bool = typer.Option(False, "--no-redact", help="Keep host names, user names and addresses."),
    output: Optional[str] = shared.OUTPUT,
) -> None:
    """Save this machine's evidence, to be judged elsewhere."""
    from ..commands.snapshot import run

    raise typer.Exit(run(shared.options_from(locals()), shared.output_from(locals()), not no_redact))


def diff(
    a: str = typer.Argument(..., metavar="A", help="A snapshot, or pasted text."),
    b: str = typer.Argument(..., metavar="B", help="Another."),
    workloads: Optional[List[str]] = shared.WORKLOADS,
    matrix_dir: Optional[str] = shared.MATRIX_DIR,
    format: str = shared.format_option("table", "json", "markdown"),
    output: Optional[str] = shared.OUTPUT,
    verbose: bool = shared.VERBOSE,
) -> None:
    """Show what differs between two machines, or two days."""
    from ..commands.diff import run

    raise typer.Exit(run((a, b), shared.options_from(locals()), shared.output_from(locals())))
