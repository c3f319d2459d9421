"""Random items, never a target or its history."""

import numpy as np
import torch
from torch import Tensor

from ..core.errors import InputError
from ..datasets.batches import History
from .jit import (
    Array,
    fused,
    gpu_kernels,
    inline,
    kernel,
    new_seed,
    prange,
    random_bits,
    share,
    u64,
)

BANNED = np.int32(2**31 - 1)
MOST_COUNTED = 512  # Up to this many columns, comparing with all is faster than bisection.
MOST_LANES = 512  # items of a row that a GPU draws together
TRIES = 200  # Rejections in a row after which a draw lists its choices instead.


def uniform(
    history: History, n_items: int, count: int, generator: torch.Generator | None
) -> Tensor:
    """[targets, count] distinct uniform items. Where too few are left, those repeat in turn."""
    if fused(history.events):
        out = torch.empty(len(history.start), count, dtype=torch.int64)
        _uniform(history.events, history.start, history.stop, n_items, new_seed(generator), out)
        return refuse_empty_rows(out)
    few_tries = count <= MOST_LANES and history.longest + count <= 0.75 * n_items
    if few_tries and (gpu := gpu_kernels(history.events)):
        return gpu.uniform(history, n_items, count, generator)
    banned = history.mask(n_items)
    keys = torch.rand(banned.shape, device=banned.device, generator=generator)
    order = keys.masked_fill_(banned, -1).topk(min(count, n_items)).indices
    left = n_items - banned.sum(1, keepdim=True)
    return order.gather(1, torch.arange(count, device=order.device) % left)


def weighted(
    history: History, weights: Tensor, count: int, generator: torch.Generator | None
) -> Tensor:
    """[targets, count] independent items ∝ `weights` [n_items]; uniform if none left has any."""
    if not fused(weights):
        return from_rows(history, weights.expand(len(history.start), -1), count, generator)
    out = torch.empty(len(history.start), count, dtype=torch.int64)
    totals, seed = weights.double().cumsum(0), new_seed(generator)
    _weighted(history.events, history.start, history.stop, weights, totals, seed, out)
    return refuse_empty_rows(out)


def from_rows(
    history: History, weights: Tensor, count: int, generator: torch.Generator | None
) -> Tensor:
    """`weighted` in plain torch, with a row of weights for each target."""
    allowed = ~history.mask(weights.shape[1])
    weights = weights * allowed
    weights = torch.where(weights.sum(1, keepdim=True) > 0, weights, allowed.to(weights.dtype))
    return columns(weights, count, generator)


def columns(weights: Tensor, count: int, generator: torch.Generator | None) -> Tensor:
    """[rows, count] independent columns of each row, ∝ its weights."""
    totals = weights.cumsum(1)
    draws = 1 - torch.rand(len(totals), count, device=totals.device, generator=generator)
    points = draws * totals[:, -1:]
    if not fused(totals) or totals.shape[1] > MOST_COUNTED:
        return torch.searchsorted(totals, points).clamp_(max=totals.shape[1] - 1)
    out = torch.empty(points.shape, dtype=torch.int64)
    _count_below(totals, points, out)
    return out


def seen(history: History, items: Tensor, n_items: int) -> Tensor:
    """[targets, k]: whether each item is its row's target or in its history."""
    if not fused(items):
        return history.mask(n_items).gather(1, items)
    out = torch.empty(items.shape, dtype=torch.bool)
    _seen(history.events, history.start, history.stop, n_items, items, out)
    return out


def refuse_empty_rows(items: Tensor) -> Tensor:
    """Kernels mark with -1 a row that has no item left."""
    if items[:, 0].min() < 0:
        raise InputError("A user has had every item, so no negative is left to draw.")
    return items


@inline
def ban(marks: Array, events: Array, start: Array, stop: Array, row: int, first: int) -> int:
    """Move the BANNED marks from the row before to this one; return the change in their number.

    The next target of the same sequence costs one event, not its whole history.
    """
    begin, change = start[row], 0
    if row > first:
        if start[row] == start[row - 1] and stop[row] >= stop[row - 1]:
            begin = stop[row - 1]
        else:
            for event in range(start[row - 1], stop[row - 1]):
                change -= marks[events[event]] == BANNED
                marks[events[event]] = 0
    for event in range(begin, stop[row]):
        change += marks[events[event]] != BANNED
        marks[events[event]] = BANNED
    return change


@inline
def below(bits: np.uint64, bound: int) -> np.uint64:
    return ((bits >> u64(32)) * u64(bound)) >> u64(32)


@inline
def fraction(bits: np.uint64) -> float:
    """In [0, 1), from other bits than `below` takes."""
    return float(bits & u64(2**32 - 1)) / 2.0**32


@inline
def draw_exactly(weights: Array, marks: Array, draw: float) -> int:
    """One item that is not banned, ∝ `weights` or else uniform, by going through them all."""
    total, left = 0.0, 0
    for item in range(len(marks)):
        if marks[item] != BANNED:
            total += weights[item]
            left += 1
    remaining, chosen = draw * (total if total > 0 else left), -1
    for item in range(len(marks)):
        if marks[item] != BANNED and (weights[item] > 0 or total == 0) and remaining >= 0:
            remaining -= weights[item] if total > 0 else 1.0
            chosen = item
    return chosen


@kernel
def _uniform(
    parts: int, events: Array, start: Array, stop: Array, n_items: int, seed: int, out: Array
) -> None:
    rows, count = out.shape
    for part in prange(parts):
        marks, choices = np.zeros(n_items, np.int32), np.empty(n_items, np.int64)
        first, last = share(rows, part, parts)
        left = n_items
        for row in range(first, last):
            left -= ban(marks, events, start, stop, row, first)
            counter, k = row << 32, 0
            if left >= 2 * count and left * TRIES >= n_items:
                while k < count:
                    item = below(random_bits(seed, counter), n_items)
                    counter += 1
                    if marks[item] <= row:  # neither banned nor taken in this row
                        marks[item] = row + 1
                        out[row, k] = item
                        k += 1
                continue
            for choice in range(n_items):
                if marks[choice] != BANNED:
                    choices[k] = choice
                    k += 1
            for k in range(count):
                if k < left:
                    other = k + np.int64(below(random_bits(seed, counter + k), left - k))
                    out[row, k] = choices[other]
                    choices[other] = choices[k]
                else:
                    out[row, k] = out[row, k - left] if left else -1


@kernel
def _weighted(
    parts: int,
    events: Array,
    start: Array,
    stop: Array,
    weights: Array,
    totals: Array,
    seed: int,
    out: Array,
) -> None:
    for part in prange(parts):
        marks = np.zeros(len(weights), np.int32)
        first, last = share(len(out), part, parts)
        for row in range(first, last):
            ban(marks, events, start, stop, row, first)
            for k in range(out.shape[1]):
                counter = (row << 32) + k * (TRIES + 1)
                for attempt in range(TRIES):
                    point = fraction(random_bits(seed, counter + attempt)) * totals[-1]
                    item = np.searchsorted(totals, point, side="right")
                    if item < len(marks) and marks[item] != BANNED:
                        out[row, k] = item
                        break
                else:
                    draw = fraction(random_bits(seed, counter + TRIES))
                    out[row, k] = draw_exactly(weights, marks, draw)


@kernel
def _count_below(parts: int, totals: Array, points: Array, out: Array) -> None:
    for part in prange(parts):
        first, last = share(len(out), part, parts)
        for row in range(first, last):
            for k in range(out.shape[1]):
                point, lower = points[row, k], np.int32(0)
                for column in range(totals.shape[1]):
                    lower = np.int32(lower + (totals[row, column] < point))
                out[row, k] = min(lower, totals.shape[1] - 1)


@kernel
def _seen(
    parts: int, events: Array, start: Array, stop: Array, n_items: int, items: Array, out: Array
) -> None:
    for part in prange(parts):
        marks = np.zeros(n_items, np.int32)
        first, last = share(len(out), part, parts)
        for row in range(first, last):
            ban(marks, events, start, stop, row, first)
            for k in range(items.shape[1]):
                out[row, k] = marks[items[row, k]] == BANNED
