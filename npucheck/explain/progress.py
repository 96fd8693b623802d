"""A progress bar on standard error, for a read that takes long."""

from __future__ import annotations

import os
import sys
import time

_QUIET_SECONDS, _REDRAW_SECONDS, _WIDTH = 0.5, 0.1, 24


class Progress:
    def __init__(self, total_bytes: int) -> None:
        self.total, self.read, self.drawn = total_bytes, 0, ""
        self.due = time.monotonic() + _QUIET_SECONDS if os.isatty(2) else float("inf")

    def advance(self, size: int) -> None:
        self.read += size
        if time.monotonic() < self.due:
            return
        self.due = time.monotonic() + _REDRAW_SECONDS
        share = self.read / self.total if self.read <= self.total else 0  # a pipe has no size
        bar = f"[{'#' * round(share * _WIDTH):<{_WIDTH}}] {share:4.0%} " if share else ""
        self._draw(f"Reading {bar}{self.read / 1e6:.0f} MB")

    def clear(self) -> None:
        if self.drawn:
            self._draw("")

    def _draw(self, text: str) -> None:
        print(f"\r{text:<{len(self.drawn)}}\r", end="", file=sys.stderr, flush=True)
        self.drawn = text
