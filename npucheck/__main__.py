"""The entry point: pick the way in, and turn every error into its exit code."""

from __future__ import annotations

import gc
import importlib
import signal
import sys

_BAD_INPUT, _NO_VERDICT = 2, 3
_PLAIN_COMMANDS = ("check", "plan", "explain")


def main() -> int:
    # Unwinding, instead of dying, ends the probes. As PID 1, a process without a handler would ignore the signal.
    if signal.getsignal(signal.SIGTERM) != signal.SIG_IGN:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    # Start-up makes many objects and almost no garbage, so collecting it as often as usual is wasted time.
    gc.set_threshold(100_000)
    try:
        return _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception as error:
        return _report(error)
    finally:
        gc.freeze()


def _dispatch(arguments: list[str]) -> int:
    first = arguments[0] if arguments else "--"
    if first not in ("-h", "--help", "--version") and (first.startswith("-") or "=" in first):
        arguments = ["check", *arguments]
    command, *operands = arguments
    # typer takes longer to start than a whole check, so it is left out where there is no option to parse.
    if command == "exec":
        return _exec(operands)
    if command in _PLAIN_COMMANDS and not any(map(_is_option, operands)):
        status: int = importlib.import_module(f"npucheck.commands.{command}").run_plain(operands)
        return status
    return _parse_and_run(arguments)


def _is_option(argument: str) -> bool:
    """`-` is standard input, and `-8005` an error code."""
    return argument.startswith("-") and argument != "-" and not argument[1:].isdigit()


def _parse_and_run(arguments: list[str]) -> int:
    from .cli import build

    build(arguments[0])(arguments, prog_name="npucheck")
    return 0


def _exec(operands: list[str]) -> int:
    from .commands.exec import run_plain, run_unparsed
    from .errors import InputError

    if not operands or operands[0] == "--" or not operands[0].startswith("-"):
        return run_plain(operands[1:] if operands[:1] == ["--"] else operands)
    try:
        return _parse_and_run(["exec", *operands])
    except Exception as error:
        if isinstance(error, InputError) or "--" not in operands:
            raise
        return run_unparsed(operands, error)


def _report(error: Exception) -> int:
    from .errors import InputError
    from .gate.launch import describe_fault, say

    if isinstance(error, InputError):
        say(str(error))
        return _BAD_INPUT
    say(describe_fault(error))
    say("please report it; NPUCHECK_TRACEBACK=1 shows where it happened")
    return _NO_VERDICT


if __name__ == "__main__":
    sys.exit(main())
