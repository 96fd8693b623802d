"""typer wiring: the one definition of every option. The work is in `commands`."""

from __future__ import annotations

import importlib

import typer

from .. import __version__

# Each command's module and function, in the order of --help.
COMMANDS = {
    "check": ("judge", "check"),
    "plan": ("judge", "plan"),
    "snapshot": ("judge", "snapshot"),
    "diff": ("judge", "diff"),
    "exec": ("gate", "exec_"),
    "cluster": ("cluster", "cluster"),
    "explain": ("explain", "explain"),
    "matrix": ("browse", "matrix"),
    "demo": ("browse", "demo"),
}


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"npucheck {__version__}")
        raise typer.Exit


def _overview(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Show the version."),
) -> None:
    """Preflight checker for Huawei Ascend NPU machines.

    With no command, `check` runs. Exit codes: 0 no failure, 1 failure, 2 bad input, 3 no verdict.
    """


def build(wanted: str = "") -> typer.Typer:
    """The application. Declaring a command takes time, so a known one is declared alone."""
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_overview)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        module, function = COMMANDS[name]
        # After `exec`'s first operand, everything belongs to the command that it starts.
        settings = {"allow_interspersed_args": name != "exec"}
        app.command(name, context_settings=settings)(getattr(importlib.import_module(f".{module}", __name__), function))
    return app
