"""The errors that users are meant to see."""

from __future__ import annotations

from typing import Iterable


class InputError(Exception):
    """Bad arguments or an unusable input file. The command line prints it and exits 2."""


class NotAnInterpreterError(InputError):
    """What --python names does not run as Python."""


def unknown_name(kind: str, name: str, accepted: Iterable[str], *, list_all: bool = True) -> InputError:
    """An error for a mistyped name, with the nearest match and what is accepted."""
    import difflib

    names = list(accepted)
    nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.6 if list_all else 0)
    message = f"unknown {kind} {name!r}."
    if nearest:
        message += f" Did you mean {nearest[0]!r}?"
    if list_all:
        message += f" Accepted: {', '.join(names)}"
    return InputError(message)
