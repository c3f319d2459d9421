"""Scores of chosen items, the highest of them, and a target's rank among all."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..datasets.batches import History
from .jit import Array, fused, inline, kernel, prange, share, table_gradient
from .vectors import Rows, add, prefetch, put, row, total, zeros


def score(queries: Tensor, table: Tensor, items: Tensor) -> Tensor:
    """[targets, k]: queries[t] · table[items[t, k]]. The caller vouches for the ids."""
    if fused(queries) and fused(table):
        return _Score.apply(queries, table, items)
    return (torch.nn.functional.embedding(items, table) @ queries[:, :, None])[:, :, 0]


def highest(scores: Tensor, count: int) -> Tensor:
    """[rows, count]: the columns of each row's highest scores, highest first."""
    if not fused(scores):
        return scores.topk(count).indices
    out = torch.empty(len(scores), count, dtype=torch.int64)
    _highest(scores, out)
    return out


def rank(scores: Tensor, targets: Tensor, history: History) -> Tensor:
    """Each target's place, from 1, among the items outside its history. Overwrites `scores`.

    Ties count against the target.
    """
    if not fused(scores):
        ahead = ~(scores < scores.gather(1, targets[:, None]))
        return 1 + (ahead & ~history.mask(scores.shape[1])).sum(1)
    out = torch.empty_like(targets)
    _rank(scores, targets, history.events, history.start, history.stop, out)
    return out


class _Score(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, table: Tensor, items: Tensor) -> Tensor:
        out = torch.empty(items.shape)
        _forward(queries, table, items, out)
        ctx.save_for_backward(queries, table, items)
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        queries, table, items = ctx.saved_tensors
        dqueries = torch.empty(queries.shape)
        arguments = queries, table, items, grads[0], dqueries
        return dqueries, table_gradient(table, lambda into: _backward(*arguments, into)), None


@inline
def _ahead(items: Array, t: int, k: int) -> int:
    """The same column of the next row: its item will be in the cache when its turn comes."""
    return items[min(t + 1, len(items) - 1), k]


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
    count = out.shape[1]
    for part in prange(parts):
        best = np.empty(count, scores.dtype)
        first, last = share(len(out), part, parts)
        for t in range(first, last):
            for column in range(scores.shape[1]):
                value = scores[t, column]
                if column < count or value > best[count - 1]:
                    place = min(column, count - 1)
                    while place and value > best[place - 1]:
                        best[place], out[t, place] = best[place - 1], out[t, place - 1]
                        place -= 1
                    best[place], out[t, place] = value, column


@kernel
def _rank(
    parts: int, scores: Array, targets: Array, events: Array, start: Array, stop: Array, out: Array
) -> None:
    for part in prange(parts):
        first, last = share(len(out), part, parts)
        for t in range(first, last):
            own, behind = scores[t, targets[t]], np.int32(0)
            for event in range(start[t], stop[t]):
                scores[t, events[event]] = -np.inf
            for item in range(scores.shape[1]):
                behind = np.int32(behind + (scores[t, item] < own))
            out[t] = 1 + scores.shape[1] - behind
