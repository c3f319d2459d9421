"""Convolution of each channel inside each window of a batch."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from ..datasets.batches import Batch
from .jit import Array, empty, fused, gpu_kernels, kernel, prange
from .memory import Rows, add, put, row, zeros
from .tape import Result, Variable, add_by_thread, run


def convolution(x: Tensor, taps: Tensor, batch: Batch, circular: bool = False) -> Tensor:
    """out[t] = Σ_lag taps[lag] * x[t - lag], for x [tokens, channels] and taps [lags, channels].

    Before a window's start there are zeros. If `circular` there is the window's end instead, and
    all windows must have one length, of at least the number of lags.
    """
    if fused(x):
        return run(_convolution, x, taps, batch.offsets, circular=circular)
    if not circular and (gpu := gpu_kernels(x)):
        return gpu.convolution(x, taps, batch)
    grid = F.pad(batch.to_grid(x).mT, (len(taps) - 1, 0), "circular" if circular else "constant")
    return batch.from_grid(F.conv1d(grid, taps.flip(0).T[:, None], groups=x.shape[1]).mT)


def _convolution(x: Variable, taps: Variable, offsets: Variable, circular: bool) -> Result:
    out = empty(*x.shape)
    _forward(x.array, taps.array, offsets.array, circular, out)

    def backward(grad: Array) -> None:
        dx = empty(*x.shape)
        add_by_thread(
            _backward, x.array, taps.array, offsets.array, circular, grad, dx, into=[taps]
        )
        x.add_gradient(dx)

    return out, backward


@kernel
def _forward(parts: int, x: Rows, taps: Rows, offsets: Array, circular: bool, out: Rows) -> None:
    for part in prange(parts):
        for window in range(np.int64(part), len(offsets) - 1, parts):
            first, length = offsets[window], offsets[window + 1] - offsets[window]
            for t in range(length):
                mixed = zeros(x)
                for lag in range(min(len(taps), length if circular else t + 1)):
                    mixed += row(taps, lag) * row(x, first + t - lag + length * (lag > t))
                put(out, first + t, mixed)


@kernel
def _backward(
    parts: int,
    x: Rows,
    taps: Rows,
    offsets: Array,
    circular: bool,
    grad: Rows,
    dx: Rows,
    dtaps: Rows,
) -> None:
    for part in prange(parts):
        for window in range(np.int64(part), len(offsets) - 1, parts):
            first, length = offsets[window], offsets[window + 1] - offsets[window]
            for u in range(length):
                mixed = zeros(x)
                for lag in range(min(len(taps), length if circular else length - u)):
                    t = u + lag - length * (u + lag >= length)
                    mixed += row(taps, lag) * row(grad, first + t)
                put(dx, first + u, mixed)
            for lag in range(min(len(taps), length)):
                summed = zeros(x)
                for t in range(0 if circular else lag, length):
                    summed += row(grad, first + t) * row(x, first + t - lag + length * (lag > t))
                add(dtaps, (part, lag), summed)
