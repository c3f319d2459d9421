"""Scores of chosen items, and the highest of them."""

import numpy as np
import torch
from torch import Tensor

from .jit import Array, empty, fused, gpu_kernels, inline, kernel, prange, scratch, share
from .memory import Rows, add, entry, load, prefetch, put, row, zeros
from .processor import LANES
from .tape import Result, Variable, run
from .vectors import filled, if_less, total

AHEAD = 24  # rows of the table that are on their way into the cache
MOST_SORTED = 64  # Beyond this many highest scores, torch's sorting is faster.
ROWS = 2 * LANES  # rows whose highest scores are found together, one a lane


def score(queries: Tensor, table: Tensor, items: Tensor) -> Tensor:
    """[targets, k]: queries[t] · table[items[t, k]]. The caller vouches for the ids."""
    if fused(queries) and fused(table):
        return run(_score, queries, table, items, plain=_plain_score)
    if gpu_kernels(queries) and (gpu := gpu_kernels(table)):
        return gpu.score(queries, table, items, plain=_plain_score)
    return _plain_score(queries, table, items)


def highest(scores: Tensor, count: int) -> Tensor:
    """[rows, count]: the columns of each row's highest scores, highest first."""
    if not fused(scores) or scores.dtype != torch.float32 or count > MOST_SORTED:
        return scores.topk(count).indices
    out = torch.empty(len(scores), count, dtype=torch.int64)
    _highest(scores, out)
    return out


def _plain_score(queries: Tensor, table: Tensor, items: Tensor) -> Tensor:
    return (torch.nn.functional.embedding(items, table) @ queries[:, :, None])[:, :, 0]


def _score(queries: Variable, table: Variable, items: Variable) -> Result:
    out = empty(*items.shape)
    _forward(queries.array, table.array, items.array, out)

    def backward(grad: Array) -> None:
        dqueries = empty(*queries.shape)
        _backward(queries.array, table.array, items.array, grad, dqueries, table.sums())
        queries.add_gradient(dqueries)

    return out, backward


@inline
def _ahead(items: Array, t: int, k: int) -> int:
    """The item whose turn comes in the time that its row takes to reach the cache."""
    return entry(items, (0, min(t * items.shape[1] + k + AHEAD, items.size - 1)))


@kernel
def _forward(parts: int, queries: Rows, table: Rows, items: Array, out: Array) -> None:
    for part in prange(parts):
        first, last = share(len(items), part, parts)
        for t in range(first, last):
            query = row(queries, t)
            for k in range(items.shape[1]):
                prefetch(table, _ahead(items, t, k))
                out[t, k] = total(query * row(table, items[t, k]))


@kernel
def _backward(
    parts: int, queries: Rows, table: Rows, items: Array, grad: Array, dqueries: Rows, dtable: Rows
) -> None:
    for part in prange(parts):
        first, last = share(len(items), part, parts)
        for t in range(first, last):
            dquery = zeros(queries)
            for k in range(items.shape[1]):
                prefetch(table, _ahead(items, t, k))
                dquery += grad[t, k] * row(table, items[t, k])
            put(dqueries, t, dquery)
        first, last = share(len(table), part, parts)  # A thread writes its own items' rows.
        for t in range(len(items)):
            query = row(queries, t)
            for k in range(items.shape[1]):
                item = items[t, k]
                prefetch(dtable, _ahead(items, t, k))
                if first <= item < last:
                    add(dtable, item, grad[t, k] * query)


@kernel
def _highest(parts: int, scores: Array, out: Array) -> None:
    """An insertion sort without branches: each score sinks past those that are not lower."""
    count, width = out.shape[1], scores.shape[1]
    for part in prange(parts):
        best, columns, by_lane = scratch(count, ROWS), scratch(count, ROWS), scratch(width, ROWS)
        first, last = share(len(out), part, parts)
        for low in range(first, last, ROWS):
            for t in range(low, min(low + ROWS, last)):
                for j in range(width):
                    put(by_lane, (j, t - low), entry(scores, (t, j)))
            for j in range(width):
                value, column = load(by_lane, (j, 0), ROWS), filled(j, ROWS)
                for place in range(min(j, count)):
                    held, its_column = load(best, (place, 0), ROWS), load(columns, (place, 0), ROWS)
                    put(best, (place, 0), if_less(held, value, value, held))
                    put(columns, (place, 0), if_less(held, value, column, its_column))
                    column = if_less(held, value, its_column, column)
                    value = if_less(held, value, held, value)
                if j < count:
                    put(best, (j, 0), value)
                    put(columns, (j, 0), column)
            for t in range(low, min(low + ROWS, last)):
                for place in range(count):
                    out[t, place] = np.int64(entry(columns, (place, t - low)))
