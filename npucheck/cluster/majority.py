"""Which nodes differ from the rest."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from ..text import shorten
from .ranges import fold

_VALUES_NAMED = 3


class Split(NamedTuple):
    usual: str
    usual_nodes: list[str]
    others: dict[str, list[str]]

    @property
    def outliers(self) -> tuple[str, ...]:
        return tuple(name for names in self.others.values() for name in names)

    def sentence(self, subject: str, empty: str = "absent") -> str:
        def value(text: str) -> str:
            return shorten(text, 40) or empty

        odd = list(self.others.items())
        clauses = [f"{value(text)} on {fold(names, 40)}" for text, names in odd[:_VALUES_NAMED]]
        if odd[_VALUES_NAMED:]:
            clauses.append(f"otherwise on {sum(len(names) for _, names in odd[_VALUES_NAMED:])} more")
        usual = self.usual_nodes
        rest = f"the other {len(usual)} nodes" if len(usual) > 1 else usual[0]
        return f"{subject} is {', '.join(clauses)}, but {value(self.usual)} on {rest}"


def split(nodes_by_value: Mapping[str, list[str]]) -> Split:
    """In a tie, having something beats lacking it, and then the value that comes first wins."""
    usual = max(nodes_by_value, key=lambda value: (len(nodes_by_value[value]), bool(value)))
    others = {value: names for value, names in nodes_by_value.items() if value != usual}
    return Split(usual, nodes_by_value[usual], others)
