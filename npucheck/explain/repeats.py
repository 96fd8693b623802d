"""Recognise, without reading it, a line that says what many lines before it said."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Generic, TypeVar

from .rules import Rules

Effect = TypeVar("Effect")

_NUMBER = re.compile(rb"\d+")
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"0" * 9)
_MAX_SHAPES, _MAX_LINE_BYTES = 4096, 1000


class Repeats(Generic[Effect]):
    """Two lines are alike if they differ only in numbers that no signature or code has, such as times and ids."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._effects: dict[object, Effect] = {}
        self._missed: object = None

    @cached_property
    def _telling_numbers(self) -> dict[bytes, bytes]:
        rules = self._rules
        texts = [
            text for rule in (*rules.signatures, *rules.clues) for text in (*rule.anchors, rule.row.get("pattern", ""))
        ]
        return {
            number: number
            for number in _NUMBER.findall(" ".join([*texts, *rules.by_code, *rules.codes.listed]).encode())
        }

    def recall(self, line: bytes) -> Effect | None:
        if len(line) > _MAX_LINE_BYTES:
            self._missed = None
            return None
        shape = (line.translate(_DIGITS_ALIKE), *map(self._telling_numbers.get, _NUMBER.findall(line)))
        self._missed = shape
        return self._effects.get(shape)

    def remember(self, effect: Effect) -> None:
        """Of the line that `recall` was last asked about."""
        if len(self._effects) == _MAX_SHAPES:
            self._effects.clear()
        if self._missed:
            self._effects[self._missed] = effect
