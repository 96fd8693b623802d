"""Small helpers for the words in findings and reports."""

from __future__ import annotations

import re
from typing import Iterable

ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


def one_line(text: str) -> str:
    """Text from outside, safe to show: no colour codes, control characters or line breaks."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else " " for char in ESCAPE_SEQUENCE.sub("", text))


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def listing(items: Iterable[object], limit: int = 8) -> str:
    """`a, b, c and 4 more`, without repeats."""
    names = [str(item) for item in dict.fromkeys(items)]
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}{'es' if noun.endswith('s') else 's'}"


def gibibytes(size: float) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:.0f} MiB"
