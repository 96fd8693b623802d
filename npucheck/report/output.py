"""Where a command's result goes, and how it looks there."""

from __future__ import annotations

import os
from typing import Collection, NamedTuple

from ..errors import unknown_name
from ..files import write_text
from . import Style

_NARROWEST, _WIDEST = 60, 120


class Output(NamedTuple):
    format: str = "table"
    path: str = ""  # standard output if empty
    verbose: bool = False

    def require_format(self, accepted: Collection[str]) -> None:
        """Call it before the work, so that a mistyped format costs none."""
        if self.format not in accepted:
            raise unknown_name("format", self.format, accepted)

    def style(self, descriptor: int = 1) -> Style:
        if self.path or not os.isatty(descriptor):
            return Style(self.verbose)
        colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        columns = os.get_terminal_size(descriptor).columns or Style().width
        return Style(self.verbose, colour, min(max(columns, _NARROWEST), _WIDEST))

    def write(self, text: str) -> None:
        write_text(text, self.path or None)
