"""Find literal anchors in bytes. This is the only part that the `fast` extra replaces.

Both searches report an anchor at its pivot, the rarest of its bytes, so they give the same positions.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from typing import Any, Callable, Collection, Dict

# Given a position, the first hit at or after it; or the length of the text.
NextHit = Callable[[int], int]
Search = Callable[[bytes], NextHit]
_Trie = Dict[bytes, Any]

# Commonest first, as in training and serving logs. A byte that is not here is rarer than all of these.
_BY_FREQUENCY = b" 0e1t2.:o3a45rs6789inl-_,/cd'p=m[]\"|uhgfIN()OFRE"
_TAIL = 2


def pivot(anchor: bytes) -> int:
    """The last bytes never serve: what follows a pivot must reject most false starts."""
    return max(range(max(len(anchor) - _TAIL, 1)), key=lambda at: _BY_FREQUENCY.find(anchor[at]) % 256)


def best_search(anchors: Collection[bytes]) -> Search:
    try:
        return automaton_search(anchors)
    except ImportError:
        return regex_search(anchors)


def regex_search(anchors: Collection[bytes]) -> Search:
    """`re` skips quickly over bytes that start no branch, so the branches start at the pivots and look back."""
    trie: _Trie = {}
    for anchor in anchors:
        node = trie
        for byte in anchor[pivot(anchor) :]:
            node = node.setdefault(bytes([byte]), {})
        node[b"(?<=%s)" % re.escape(anchor)] = None
    pattern = re.compile(_branches(trie))

    def search(text: bytes) -> NextHit:
        def next_hit(position: int) -> int:
            found = pattern.search(text, position)
            return found.start() if found else len(text)

        return next_hit

    return search


def _branches(node: _Trie) -> bytes:
    commonest_first = sorted(node, key=lambda key: _BY_FREQUENCY.find(key) % 256)
    branches = [key if node[key] is None else re.escape(key) + _branches(node[key]) for key in commonest_first]
    return branches[0] if len(branches) == 1 else b"(?:%s)" % b"|".join(branches)


def automaton_search(anchors: Collection[bytes]) -> Search:
    from ahocorasick_rs import BytesAhoCorasick, Implementation

    automaton = BytesAhoCorasick(list(anchors), implementation=Implementation.DFA)
    pivots = [pivot(anchor) for anchor in anchors]

    def search(text: bytes) -> NextHit:
        found = automaton.find_matches_as_indexes(text, overlapping=True)
        hits = [*sorted(start + pivots[index] for index, start, _ in found), len(text)]
        return lambda position: hits[bisect_left(hits, position)]

    return search
