"""Read logs, and keep what they show. Repeats are counted, not stored, so memory does not grow with the input."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, NamedTuple, Sequence

from . import message
from .passages import Passage, passages
from .rules import Rule, Rules
from .search import Search, best_search

_MAX_PROCESSES, _MAX_CODES = 2048, 200
_ERROR = Rule({"anchors": ["Error: ", "[ERROR]"], "pattern": r"(?<=\w)Error: |\[ERROR\](?!.{0,80}ERR99999)"})


class Sighting(NamedTuple):
    file: str
    line: int
    text: str
    process: str  # "rank 3", "pid 4242" or ""
    time: str
    order: tuple[int, int]  # the number of the passage, and the position in it


def in_order(sightings: Iterable[Sighting]) -> list[Sighting]:
    """By the clock if all have one, because ranks' logs are often joined one after another."""
    sightings = list(sightings)
    timed = all(sighting.time for sighting in sightings)
    return sorted(sightings, key=lambda sighting: (sighting.time if timed else "", sighting.order))


class Tally:
    """All the lines that one signature matched."""

    def __init__(self, first: Sighting) -> None:
        self.first, self.lines = first, 0
        self.processes: dict[str, None] = {}
        self.details: dict[str, str] = {}
        self._last_line = ("", 0)

    def add(self, sighting: Sighting, details: dict[str, str]) -> None:
        if sighting.time and sighting.time < self.first.time:
            self.first, self.details = sighting, details
        elif not self.details:
            self.details = details
        self.lines += sighting[:2] != self._last_line
        self._last_line = (sighting.file, sighting.line)
        if sighting.process and len(self.processes) < _MAX_PROCESSES:
            self.processes[sighting.process] = None


class Observations:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.tallies: dict[tuple[Rule, str], Tally] = {}  # by signature and strength
        self.clues: dict[str, tuple[str, Sighting]] = {}
        self.codes: dict[str, None] = {}
        self.first_errors: dict[str, Sighting] = {}  # by process
        self._ranks_by_pid: dict[str, str] = {}
        self._open_clues = list(rules.clues)
        self._searches: dict[int, Search] = {}
        self._anchors = [(anchor.strip("\r\n"), rule) for rule in self._watched() for anchor in rule.anchors]
        self._file, self._passages = "", 0

    def read(self, file: str, blocks: Iterable[bytes]) -> None:
        self._file = file
        for passage in passages(blocks, self._search):
            self._passages += 1
            self._note(passage)

    def named(self, process: str) -> str:
        """A process by its rank, if any line gave both."""
        return self._ranks_by_pid.get(process, process)

    def _watched(self) -> Sequence[Rule]:
        return (*self.rules.signatures, *self._open_clues, _ERROR)

    def _search(self) -> Search:
        # A clue's anchor may be on every line, so it is dropped once it has served. Building a search takes as long
        # as reading some hundred passages, so a short log is not worth it.
        key = len(self._open_clues)
        if not self._searches or (key not in self._searches and self._passages > 1000):
            anchors = self.rules.codes.anchors.union(*(rule.anchors for rule in self._watched()))
            self._searches = {key: best_search([anchor.encode() for anchor in sorted(anchors)])}
        return next(iter(self._searches.values()))

    def _note(self, passage: Passage) -> None:
        text = passage.text
        for rule in dict.fromkeys([rule for anchor, rule in self._anchors if anchor in text]):
            if rule.cause:
                for found in self._matches(rule, passage):
                    self._note_signature(rule, passage, found.start(), _groups(found))
            elif rule is _ERROR:
                for found in self._matches(rule, passage):
                    if not message.is_warning(text[: found.start()]):
                        self._note_error(self._sighting(passage, found.start()))
            elif rule in self._open_clues:
                self._note_clue(rule, passage)
        for code, found in self.rules.codes.printed(text):
            if self._counts(found, passage):
                self._note_code(code, passage, found.start())

    def _matches(self, rule: Rule, passage: Passage) -> Iterator[re.Match[str]]:
        return (found for found in rule.pattern.finditer(passage.text) if self._counts(found, passage))

    def _counts(self, found: re.Match[str], passage: Passage) -> bool:
        return (
            found.end() > passage.start
            and found.start() < passage.end
            and not message.is_harmless(passage.text[: found.start()], self.rules.harmless)
        )

    def _note_signature(self, signature: Rule, passage: Passage, position: int, details: dict[str, str]) -> None:
        strength = signature.strength
        if message.is_warning(passage.text[:position]):
            if not signature.row.get("in_warnings", True):
                return
            strength = "hint"
        sighting = self._sighting(passage, position)
        if (signature, strength) not in self.tallies:
            self.tallies[signature, strength] = Tally(sighting)
        self.tallies[signature, strength].add(sighting, details)

    def _note_code(self, code: str, passage: Passage, position: int) -> None:
        if len(self.codes) < _MAX_CODES:
            self.codes[code] = None
        for signature in self.rules.by_code.get(code, ()):
            self._note_signature(signature, passage, position, {})
        self._note_error(self._sighting(passage, position))

    def _note_error(self, sighting: Sighting) -> None:
        if len(self.first_errors) < _MAX_PROCESSES:
            known = self.first_errors.setdefault(sighting.process, sighting)
            if sighting.time and sighting.time < known.time:
                self.first_errors[sighting.process] = sighting

    def _note_clue(self, clue: Rule, passage: Passage) -> None:
        for found in self._matches(clue, passage):
            sighting = self._sighting(passage, found.start())
            self.clues.update({name: (value, sighting) for name, value in _groups(found).items()})
            self._open_clues.remove(clue)
            return

    def _sighting(self, passage: Passage, position: int) -> Sighting:
        text = passage.text
        rank, pid = message.rank_and_pid(text[:position])
        if not (rank or pid):  # CANN prints the process after a message's code, and torch_npu after "[ERROR]"
            rank, pid = message.rank_and_pid(text[position : position + 80])
        if rank and pid and len(self._ranks_by_pid) < _MAX_PROCESSES:
            self._ranks_by_pid[f"pid {pid}"] = f"rank {rank}"
        process = f"rank {rank}" if rank else pid and f"pid {pid}"
        shown, time = message.excerpt(text, position), message.time_of(text, position)
        return Sighting(self._file, passage.line, shown, process, time, (self._passages, position))


def _groups(found: re.Match[str]) -> dict[str, str]:
    return {name: value for name, value in found.groupdict().items() if value}
