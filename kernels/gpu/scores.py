"""Scores of chosen items, without a copy of each item's row."""

from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..tape import differentiable_gradients
from .launch import launch, tile


def score(queries: Tensor, table: Tensor, items: Tensor, plain: Callable[..., Tensor]) -> Tensor:
    """[targets, k]. `plain` is the same in torch, and gives the second derivative."""
    return _Score.apply(queries, table, items, plain)


def _sizes(table: Tensor, items: Tensor) -> dict[str, int]:
    width, count = table.shape[1], items.shape[1]
    return {"count": count, "WIDTH": width, "COLUMNS": tile(width), "ROWS": 32 if count > 4 else 4}


class _Score(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, table: Tensor, items: Tensor, plain: Any) -> Tensor:
        out = queries.new_empty(items.shape)
        sizes = _sizes(table, items)
        launch(_forward, (len(items),), queries, table, items, out, len(table), **sizes)
        ctx.save_for_backward(queries, table, items)
        ctx.plain = plain
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        queries, table, items = inputs = ctx.saved_tensors
        if torch.is_grad_enabled():
            return *differentiable_gradients(ctx.plain, inputs, grads[0]), None
        results = queries.new_empty(queries.shape), table.new_zeros(table.shape)
        launch(_backward, (len(items),), *inputs, *grads, *results, **_sizes(table, items))
        return *results, None, None


# With `debug`, an id out of range stops the process's work on the card, as it does in torch.
@triton.jit(debug=True, do_not_specialize=["items", "n_items", "count"])
def _forward(
    queries: tl.tensor,
    table: tl.tensor,
    items: tl.tensor,
    out: tl.tensor,
    n_items: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    target, column = tl.program_id(0).to(tl.int64), tl.arange(0, COLUMNS)
    query = tl.load(queries + target * WIDTH + column, column < WIDTH, 0)
    for low in range(0, count, ROWS):
        k = low + tl.arange(0, ROWS)
        item = tl.load(items + target * count + k, k < count, 0)
        known = (item >= 0) & (item < n_items)
        tl.device_assert(known, "an item id is out of range")
        inside = (known & (k < count))[:, None] & (column < WIDTH)[None, :]
        rows = tl.load(table + item[:, None] * WIDTH + column[None, :], inside, 0)
        tl.store(out + target * count + k, tl.sum(rows * query[None, :], 1), k < count)


@triton.jit(do_not_specialize=["items", "count"])
def _backward(
    queries: tl.tensor,
    table: tl.tensor,
    items: tl.tensor,
    grad: tl.tensor,
    dqueries: tl.tensor,
    dtable: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    target, column = tl.program_id(0).to(tl.int64), tl.arange(0, COLUMNS)
    query = tl.load(queries + target * WIDTH + column, column < WIDTH, 0)
    dquery = tl.zeros([ROWS, COLUMNS], tl.float32)
    for low in range(0, count, ROWS):
        k = low + tl.arange(0, ROWS)
        item = tl.load(items + target * count + k, k < count, 0)
        slope = tl.load(grad + target * count + k, k < count, 0)[:, None]
        entries = item[:, None] * WIDTH + column[None, :]
        inside = (k < count)[:, None] & (column < WIDTH)[None, :]
        dquery += slope * tl.load(table + entries, inside, 0)
        tl.atomic_add(dtable + entries, slope * query[None, :], inside, sem="relaxed")
    tl.store(dqueries + target * WIDTH + column, tl.sum(dquery, 0), column < WIDTH)
