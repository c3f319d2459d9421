"""Dropout. Its factors follow from a seed and an entry's place, so none is ever stored."""

import math
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from .jit import Array, empty, fused, inline, kernel, prange, share
from .memory import Rows, put, row, width_of
from .processor import LANES
from .tape import Result, Variable, next_seed, run
from .vectors import if_less, random_lanes

Noise = tuple[int, float]
"""A seed, and the rate of dropout."""


def dropout(x: Tensor, rate: float) -> Tensor:
    """Each entry is 0 with probability `rate`, and otherwise divided by 1 - rate."""
    if not rate:
        return x
    return run(_dropout, x, noise=new_noise(rate)) if fused(x) else F.dropout(x, rate)


def new_noise(rate: float) -> Noise:
    return next_seed() if rate else 0, float(rate)


def in_runs(array: Array) -> Array:
    """An array's entries as [runs, a few registers' worth], for work on each entry alone."""
    return array.reshape(-1, math.gcd(array.shape[-1], 4 * LANES))


@inline
def dropped(vector: Any, noise: Noise, place: int) -> Any:
    """`vector` after dropout, where its first lane is entry number `place`."""
    seed, rate = noise
    if not rate:
        return vector
    draws = random_lanes(seed, place, vector)
    return if_less(draws, (rate - 0.5) * 2.0**32, 0, vector * (1 / (1 - rate)))


def _dropout(x: Variable, noise: Noise) -> Result:
    out = empty(*x.shape)
    _drop(in_runs(x.array), noise, in_runs(out))

    def backward(grad: Array) -> None:
        _drop(in_runs(grad), noise, in_runs(grad))
        x.add_gradient(grad)

    return out, backward


@kernel
def _drop(parts: int, x: Rows, noise: Noise, out: Rows) -> None:
    for part in prange(parts):
        low, high = share(len(x), part, parts)
        for i in range(low, high):
            put(out, i, dropped(row(x, i), noise, i * width_of(x)))
