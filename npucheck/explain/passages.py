"""Cut the text around each anchor out of a stream, in constant memory however long the lines are."""

from __future__ import annotations

import itertools
from typing import Callable, Iterable, Iterator, NamedTuple

from ..text import ESCAPE_SEQUENCE
from .search import Search

# A passage is a line. A longer line is taken in pieces of _PIECE bytes, each with _MARGIN of context at both ends.
_PIECE, _MARGIN = 2048, 1024
_NO_BREAK_SPACE = "\xa0".encode()


class Passage(NamedTuple):
    line: int  # as `grep -n` counts
    text: str  # without colour codes
    start: int  # the text outside start:end is context, which belongs to a neighbouring piece
    end: int


def passages(blocks: Iterable[bytes], current_search: Callable[[], Search]) -> Iterator[Passage]:
    """The search is asked for anew for each block, because anchors that have served are dropped."""
    text, done, line = b"", 0, 1  # `line` is the number of the line at `done`
    for block in itertools.chain(blocks, [b""]):
        text += block
        if _NO_BREAK_SPACE[-1] in text:  # a log copied from a web page; looking for one byte costs next to nothing
            text = text.replace(_NO_BREAK_SPACE, b" ")
        limit = len(text) - (_PIECE + _MARGIN if block else 0)
        next_hit = current_search()(text)
        while (hit := next_hit(done)) < limit:
            line += text.count(b"\n", done, hit)
            passage, done = _around(text, hit, line)
            yield passage
        if done < limit:
            line += text.count(b"\n", done, limit)
            done = limit
        spent = max(done - 2 * _MARGIN, 0)
        text, done = text[spent:], done - spent


def _around(text: bytes, hit: int, line: int) -> tuple[Passage, int]:
    """The passage, and where to search on. A carriage return ends a passage, as progress bars use it."""
    floor, ceiling = max(hit - _MARGIN, 0), min(hit + _PIECE + _MARGIN, len(text))
    first = max(text.rfind(b"\n", floor, hit) + 1, text.rfind(b"\r", floor, hit) + 1, floor)
    last = ceiling
    for ending in (b"\n", b"\r"):
        found = text.find(ending, hit, last)
        last = last if found < 0 else found
    end = min(last, hit + _PIECE)
    whole = _decoded(text[first:last])
    start = len(_decoded(text[first:hit])) if first == hit - _MARGIN else 0
    return Passage(line, whole, start, len(whole) - len(_decoded(text[end:last]))), max(end, hit + 1)


def _decoded(raw: bytes) -> str:
    return ESCAPE_SEQUENCE.sub("", raw.decode("utf-8-sig", "replace")) if raw else ""
