"""Rows of a table, by index."""

import torch.nn.functional as F
from torch import Tensor

from ..datasets.batches import Batch
from .jit import Array, empty, fused, gpu_kernels, kernel, prange, share
from .memory import Rows, add, entry, prefetch, put, row
from .tape import Result, Variable, run

AHEAD = 8  # rows that are on their way into the cache


def look_up(table: Tensor, items: Tensor) -> Tensor:
    """table[items], for a table [rows, width]."""
    if fused(table):
        return run(_look_up, table, items, plain=_plain)
    if gpu_kernels(table):  # An embedding's gradient sorts the ids first, which is slow there.
        return table.index_select(0, items.flatten()).unflatten(0, items.shape)
    return _plain(table, items)


def at_targets(x: Tensor, batch: Batch) -> Tensor:
    """`batch.at_targets` for x [tokens, width], as a kernel."""
    return x if batch.reads is None else look_up(x, batch.reads)


def _plain(table: Tensor, items: Tensor) -> Tensor:
    return F.embedding(items, table)


def _look_up(table: Variable, items: Variable) -> Result:
    ids, width = items.array.reshape(-1), table.shape[1]
    out = empty(*items.shape, width)
    _take_rows(table.array, ids, out.reshape(-1, width))
    return out, lambda grad: _add_rows(ids, grad.reshape(-1, width), table.sums())


@kernel
def _take_rows(parts: int, table: Rows, items: Array, out: Rows) -> None:
    for item in items:
        if not 0 <= item < len(table):
            raise IndexError("an index is outside the table")
    for part in prange(parts):
        low, high = share(len(items), part, parts)
        for t in range(low, high):
            prefetch(table, entry(items, min(t + AHEAD, high - 1)))
            put(out, t, row(table, items[t]))


@kernel
def _add_rows(parts: int, items: Array, grad: Rows, into: Rows) -> None:
    for part in prange(parts):
        low, high = share(len(into), part, parts)  # A thread writes its own rows of the table.
        for t in range(len(items)):
            prefetch(into, entry(items, min(t + AHEAD, len(items) - 1)))
            if low <= items[t] < high:
                add(into, items[t], row(grad, t))
