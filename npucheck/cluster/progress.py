"""A progress bar on standard error, if that is a terminal."""

from __future__ import annotations

import os
import sys

_WIDTH = 30


class Progress:
    def __init__(self, label: str, total: int) -> None:
        self.label, self.total, self.count = label, total, 0
        self.visible = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def __enter__(self) -> Progress:
        self._draw()
        return self

    def __exit__(self, *_: object) -> None:
        self._write("\r\x1b[K")

    def advance(self) -> None:
        self.count += 1
        self._draw()

    def _draw(self) -> None:
        filled = _WIDTH * self.count // max(self.total, 1)
        self._write(f"\r{self.label} [{'#' * filled:.<{_WIDTH}}] {self.count}/{self.total}")

    def _write(self, text: str) -> None:
        if self.visible:
            print(text, end="", file=sys.stderr, flush=True)
