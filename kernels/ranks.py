"""A target's rank among all items."""

import numpy as np
import torch
from torch import Tensor

from ..datasets.batches import History
from .jit import Array, f32, fused, inline, kernel, prange, scratch, share
from .memory import entry, load, put
from .processor import OWN_PRODUCTS
from .tiles import multiply, pack
from .vectors import filled, if_less

GROUP = 64  # queries that are scored together, one a lane
ITEMS = 768  # items whose scores for a group stay in the second cache
MOST_SCORES = 2**25  # that the plain version holds at once


@torch.no_grad()
def rank(queries: Tensor, table: Tensor, targets: Tensor, history: History) -> Tensor:
    """Each target's place, from 1, among the items outside its history. Ties count against it."""
    out = torch.empty_like(targets)
    if fused(queries) and OWN_PRODUCTS:
        _rank(queries, table, targets, history.events, history.start, history.stop, out)
        return out
    compiled = fused(queries) and fused(table)
    rows = GROUP if compiled else max(1, MOST_SCORES // len(table))
    for first in range(0, len(targets), rows):
        part = slice(first, first + rows)
        if compiled:
            start, stop = history.start[part], history.stop[part]
            group = torch.nn.functional.pad(queries[part], (0, 0, 0, GROUP - len(start)))
            _rank_scores(table @ group.T, targets[part], history.events, start, stop, out[part])
        else:
            scores = queries[part] @ table.T
            behind = scores < scores.gather(1, targets[part, None])
            behind.scatter_(1, history.of_rows(part).items(), True)
            out[part] = 1 + len(table) - behind.sum(1, dtype=torch.int32)
    return out


@inline
def _count_ahead(
    scores: Array, first: int, own: Array, events: Array, start: Array, stop: Array, out: Array
) -> None:
    """Add to `out` the number of unseen items that each query does not score below `own`.

    `scores` is [items from `first` on, GROUP], and is overwritten.
    """
    for t in range(len(out)):
        for event in range(start[t], stop[t]):
            item = entry(events, event) - first
            if np.uint64(item) < np.uint64(len(scores)):
                put(scores, (item, t), f32(-np.inf))
    counts = scratch(1, GROUP)
    for low in range(0, len(scores), ITEMS):  # in runs, so that a float counts exactly
        ahead = filled(0, GROUP)
        for item in range(low, min(low + ITEMS, len(scores))):
            ahead += if_less(load(scores, (item, 0), GROUP), load(own, 0, GROUP), 0, 1)
        put(counts, (0, 0), ahead)
        for t in range(len(out)):
            out[t] += np.int64(counts[0, t])


@kernel
def _rank(
    parts: int,
    queries: Array,
    table: Array,
    targets: Array,
    events: Array,
    start: Array,
    stop: Array,
    out: Array,
) -> None:
    for part in prange(parts):
        scores, own = scratch(ITEMS, GROUP), np.zeros(GROUP, f32)
        group, wanted = scratch(GROUP, table.shape[1]), scratch(GROUP, table.shape[1])
        first, last = share(len(out), part, parts)
        for low in range(first, last, GROUP):
            high = min(low + GROUP, last)
            for t in range(low, high):
                for d in range(table.shape[1]):
                    group[t - low, d], wanted[t - low, d] = queries[t, d], table[targets[t], d]
            panels = pack(group, np.bool_(True))
            multiply(wanted, panels, scores)  # with the rounding that the others get
            for t in range(low, high):
                own[t - low], out[t] = scores[t - low, t - low], 1
            mine = slice(low, high)
            for item in range(0, len(table), ITEMS):
                items = table[item : item + ITEMS]
                multiply(items, panels, scores)
                _count_ahead(
                    scores[: len(items)], item, own, events, start[mine], stop[mine], out[mine]
                )


@kernel
def _rank_scores(
    parts: int, scores: Array, targets: Array, events: Array, start: Array, stop: Array, out: Array
) -> None:
    own = np.zeros(GROUP, f32)
    for t in range(len(out)):
        own[t], out[t] = scores[targets[t], t], 1
    for _ in prange(1):
        _count_ahead(scores, np.int64(0), own, events, start, stop, out)
