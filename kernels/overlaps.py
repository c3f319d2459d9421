"""Draws of items by the overlap J of their neighbour sets with a target's, by rejection.

Two things keep that fast on a dense graph. An item with many neighbours has them as a row of bits
too, so that an overlap takes 64 items a step. And a *crowded* item, whose overlap with most others
is above the cap, has a row of bits for those that are not.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from .draws import BANNED, TRIES, ban, below, draw_exactly, fraction
from .jit import Array, inline, kernel, prange, random_bits, share, u64
from .memory import entry, prefetch

PROBES = 32  # items whose overlap tells whether an item is crowded
MOST_WORDS = 2**22  # that crowded items may take, if the graph itself has fewer edges

Neighbours = tuple[Array, Array, Array, Array]
"""Offsets into the lists, the lists, each item's row of bits or -1, and those rows."""


def with_bits(offsets: Array, lists: Array) -> Neighbours:
    """The rows of bits take at most twice the memory of the lists."""
    degrees = np.diff(offsets)
    slots, bits = _rows_of_bits(np.flatnonzero(degrees > len(degrees) // 64), len(degrees))
    _fill_bits(offsets, lists, slots, bits)
    return offsets, lists, slots, bits


def allowed_bits(graph: Neighbours, cap: float) -> tuple[Array, Array]:
    """Each crowded item's row or -1, and the rows, which mark the items with J ≤ `cap`."""
    n_items, edges, words = len(graph[2]), len(graph[1]), graph[3].shape[1]
    passed = np.empty(n_items, np.int64)
    _probe(graph, cap, passed)
    crowded = np.flatnonzero(passed < PROBES // 3)
    crowded = crowded[np.argsort(passed[crowded], kind="stable")][: max(edges, MOST_WORDS) // words]
    slots, bits = _rows_of_bits(crowded, n_items)
    _fill_allowed(graph, cap, crowded, bits)
    return slots, bits


def _rows_of_bits(items: Array, n_items: int) -> tuple[Array, Array]:
    slots = np.full(n_items, -1, np.int32)
    slots[items] = np.arange(len(items))
    return slots, np.zeros((len(items), n_items // 64 + 1), u64)


@intrinsic
def _ones(_context: Any, word: Any) -> Any:
    """The number of bits that are set."""
    return word(word), lambda _context, builder, _signature, values: builder.ctpop(values[0])


@inline
def _bit(words: Array, item: int) -> np.uint64:
    return (entry(words, item >> 6) >> u64(item & 63)) & u64(1)


@inline
def _set_bit(words: Array, item: int) -> None:
    words[u64(item >> 6)] |= u64(1) << u64(item & 63)


@inline
def _mark_neighbours(graph: Neighbours, i: int, near: Array) -> None:
    offsets, lists, slots, bits = graph
    for word in range(len(near)):
        near[word] = bits[slots[i], word] if slots[i] >= 0 else u64(0)
    if slots[i] < 0:
        for edge in range(offsets[i], offsets[i + 1]):
            _set_bit(near, entry(lists, edge))


@inline
def _overlap(graph: Neighbours, i: int, near: Array, j: int) -> float:
    """J(i, j), where `near` marks i's neighbours."""
    offsets, lists, slots, bits = graph
    shared = u64(0)
    if slots[j] >= 0:
        for word in range(len(near)):
            shared += _ones(near[word] & entry(bits, (slots[j], word)))
    else:
        for edge in range(offsets[j], offsets[j + 1]):
            shared += _bit(near, entry(lists, edge))
    both = offsets[i + 1] - offsets[i] + offsets[j + 1] - offsets[j]
    return np.int64(shared) / max(both - np.int64(shared), 1)


@inline
def _accepts(overlap: float, cap: float, draw: float) -> bool:
    """With probability exp(J - cap)·[J ≤ cap], for a uniform `draw`. exp(x) is at least 1 + x."""
    return overlap <= cap and (draw < 1 + overlap - cap or draw < np.exp(overlap - cap))


@kernel
def _fill_bits(parts: int, offsets: Array, lists: Array, slots: Array, bits: Array) -> None:
    for i in prange(len(slots)):
        if slots[i] >= 0:
            for edge in range(offsets[i], offsets[i + 1]):
                _set_bit(bits[slots[i]], lists[edge])


@kernel
def _probe(parts: int, graph: Neighbours, cap: float, passed: Array) -> None:
    for part in prange(parts):
        near = np.empty(len(passed) // 64 + 1, u64)
        first, last = share(len(passed), part, parts)
        for i in range(first, last):
            _mark_neighbours(graph, i, near)
            passed[i] = 0
            for probe in range(PROBES):
                j = np.int64(below(random_bits(np.int64(0), probe), len(passed)))
                passed[i] += _overlap(graph, i, near, j) <= cap


@kernel
def _fill_allowed(parts: int, graph: Neighbours, cap: float, crowded: Array, bits: Array) -> None:
    for part in prange(parts):
        near = np.empty(bits.shape[1], u64)
        first, last = share(len(crowded), part, parts)
        for slot in range(first, last):
            _mark_neighbours(graph, crowded[slot], near)
            for j in range(len(graph[2])):
                if _overlap(graph, crowded[slot], near, j) <= cap:
                    _set_bit(bits[slot], j)


@inline
def _list_choices(
    graph: Neighbours, i: int, near: Array, cap: float, allowed: Array, marks: Array, out: Array
) -> int:
    """Write out the items that are not banned and whose J is at most `cap`, and count them."""
    count = 0
    if not len(allowed):
        for j in range(len(marks)):
            out[count] = j
            count += marks[j] != BANNED and _overlap(graph, i, near, j) <= cap
    for word in range(len(allowed)):
        left = allowed[word]
        while left:
            rest = left & (left - u64(1))
            out[count] = item = 64 * word + np.int64(_ones((left ^ rest) - u64(1)))
            count += marks[item] != BANNED
            left = rest
    return count


@inline
def _any_item(marks: Array, seed: int, counter: int) -> Any:
    """A uniform item that is not banned, or -1."""
    for attempt in range(TRIES):
        j = np.int64(below(random_bits(seed, counter + attempt), len(marks)))
        if marks[j] != BANNED:
            return j
    return draw_exactly(np.zeros(len(marks)), marks, fraction(random_bits(seed, counter + TRIES)))


@kernel
def draw_by_overlap(
    parts: int,
    events: Array,
    start: Array,
    stop: Array,
    targets: Array,
    graph: Neighbours,
    crowded_slots: Array,
    crowded_bits: Array,
    cap: float,
    seed: int,
    out: Array,
) -> None:
    n_items, count = len(crowded_slots), out.shape[1]
    for part in prange(parts):
        marks, choices = np.zeros(n_items, np.int32), np.empty(n_items, np.int64)
        near, unknown = np.empty(crowded_bits.shape[1], u64), np.empty(0, u64)
        first, last = share(len(out), part, parts)
        for row in range(first, last):
            ban(marks, events, start, stop, row, first)
            i, k, counter = targets[row], 0, row << 32
            _mark_neighbours(graph, i, near)
            allowed = crowded_bits[crowded_slots[i]] if crowded_slots[i] >= 0 else unknown
            for ahead in range(count):
                j = np.int64(below(random_bits(seed, counter + ahead), n_items))
                prefetch(graph[1], graph[0][j])
            for _ in range(count * (TRIES // 10 if len(allowed) else TRIES)):
                bits, counter = random_bits(seed, counter), counter + 1
                j = np.int64(below(bits, n_items))
                if (len(allowed) and not _bit(allowed, j)) or marks[j] == BANNED:
                    continue
                if _accepts(_overlap(graph, i, near, j), cap, fraction(bits)):
                    out[row, k], k = j, k + 1
                    if k == count:
                        break
            left = _list_choices(graph, i, near, cap, allowed, marks, choices) if k < count else 0
            while k < count and left:
                bits, counter = random_bits(seed, counter), counter + 1
                j = choices[below(bits, left)]
                if _accepts(_overlap(graph, i, near, j), cap, fraction(bits)):
                    out[row, k], k = j, k + 1
            for rest in range(k, count):
                out[row, rest] = _any_item(marks, seed, counter + rest * (TRIES + 1))
