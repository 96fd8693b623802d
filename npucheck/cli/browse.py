"""The commands that show what ships with npucheck."""

from typing import List, Optional

import typer

from . import options as shared


def matrix(
    topic: str = typer.Argument(
        "", help="Such as torch_npu, driver, chip or vllm. Without one, the topics are listed."
    ),
    words: Optional[List[str]] = typer.Argument(None, help="Show only the rows that mention each of these."),
    matrix_dir: Optional[str] = shared.MATRIX_DIR,
    format: str = shared.format_option("table", "json", "markdown"),
    output: Optional[str] = shared.OUTPUT,
    verbose: bool = shared.VERBOSE,
) -> None:
    """Browse the compatibility data."""
    from ..commands.matrix import run

    raise typer.Exit(run(topic, words or [], matrix_dir or "", shared.output_from(locals())))


def demo(
    name: str = typer.Argument("", help="torch-upgraded, healthy, vllm-container or orange-pi."),
    format: str = shared.REPORT_FORMAT,
    output: Optional[str] = shared.OUTPUT,
    verbose: bool = shared.VERBOSE,
) -> None:
    """Run the real checks on a bundled example machine."""
    from ..commands.demo import run

    raise typer.Exit(run(name, shared.output_from(locals())))
