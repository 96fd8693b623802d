"""The entry point: pick the way in, and turn every error into its exit code."""

from __future__ import annotations

import importlib
import os
import signal
import sys

_BAD_INPUT, _NO_VERDICT = 2, 3
_PLAIN_COMMANDS = ("check", "plan", "explain")


def main() -> int:
    # Unwinding, instead of dying, ends the probes. As PID 1, a process without a handler would ignore the signal.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    try:
        return _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception as error:
        return _report(error)


def _dispatch(arguments: list[str]) -> int:
    first = arguments[0] if arguments else "--"
    if first not in ("-h", "--help", "--version") and (first.startswith("-") or "=" in first):
        arguments = ["check", *arguments]
    command, *operands = arguments
    # typer takes longer to start than a whole check, so it is left out where there is no option to parse.
    if command in _PLAIN_COMMANDS and not any(operand.startswith("-") and operand != "-" for operand in operands):
        status: int = importlib.import_module(f"npucheck.commands.{command}").run_plain(operands)
        return status
    from .cli import build

    build(command)(arguments, prog_name="npucheck")
    return 0


def _report(error: Exception) -> int:
    from .errors import InputError
    from .text import one_line

    if isinstance(error, InputError):
        print(f"npucheck: {one_line(str(error))}", file=sys.stderr)
        return _BAD_INPUT
    if os.environ.get("NPUCHECK_TRACEBACK"):
        sys.excepthook(type(error), error, error.__traceback__)
    print(f"npucheck: internal error: {type(error).__name__}: {one_line(str(error))}", file=sys.stderr)
    print("Please report it; NPUCHECK_TRACEBACK=1 shows where it happened.", file=sys.stderr)
    return _NO_VERDICT


if __name__ == "__main__":
    sys.exit(main())
