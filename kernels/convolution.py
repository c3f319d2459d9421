"""Causal convolution of each channel inside each window of a batch."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from ..datasets.batches import Batch
from .jit import Array, empty, fused, kernel, prange
from .memory import Rows, add, put, row, zeros
from .tape import Result, Variable, add_by_thread, run


def causal_convolution(x: Tensor, taps: Tensor, batch: Batch) -> Tensor:
    """out[t] = Σ_lag taps[lag] * x[t - lag], for x [tokens, channels] and taps [lags, channels]."""
    if fused(x):
        return run(_convolution, x, taps, batch.offsets)
    grid = F.pad(batch.to_grid(x).mT, (len(taps) - 1, 0))
    return batch.from_grid(F.conv1d(grid, taps.flip(0).T[:, None], groups=x.shape[1]).mT)


def _convolution(x: Variable, taps: Variable, offsets: Variable) -> Result:
    out = empty(*x.shape)
    _forward(x.array, taps.array, offsets.array, out)

    def backward(grad: Array) -> None:
        dx = empty(*x.shape)
        add_by_thread(_backward, x.array, taps.array, offsets.array, grad, dx, into=[taps])
        x.add_gradient(dx)

    return out, backward


@kernel
def _forward(parts: int, x: Rows, taps: Rows, offsets: Array, out: Rows) -> None:
    for part in prange(parts):
        for window in range(np.int64(part), len(offsets) - 1, parts):
            for t in range(offsets[window], offsets[window + 1]):
                mixed = zeros(x)
                for lag in range(min(len(taps), t - offsets[window] + 1)):
                    mixed += row(taps, lag) * row(x, t - lag)
                put(out, t, mixed)


@kernel
def _backward(
    parts: int, x: Rows, taps: Rows, offsets: Array, grad: Rows, dx: Rows, dtaps: Rows
) -> None:
    for part in prange(parts):
        for window in range(np.int64(part), len(offsets) - 1, parts):
            for t in range(offsets[window], offsets[window + 1]):
                mixed = zeros(x)
                for lag in range(min(len(taps), offsets[window + 1] - t)):
                    g = row(grad, t + lag)
                    mixed += row(taps, lag) * g
                    add(dtaps, (part, lag), row(x, t) * g)
                put(dx, t, mixed)
