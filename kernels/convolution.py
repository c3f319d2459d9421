"""Causal convolution of each channel inside each window of a batch."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..datasets.batches import Batch
from .jit import Array, fused, kernel, partial_sums, prange
from .vectors import Rows, add, put, row, zeros


def causal_convolution(x: Tensor, taps: Tensor, batch: Batch) -> Tensor:
    """out[t] = Σ_lag taps[lag] * x[t - lag], for x [tokens, channels] and taps [lags, channels]."""
    if fused(x):
        return _Convolution.apply(x, taps, batch.offsets)
    grid = F.pad(batch.to_grid(x).mT, (len(taps) - 1, 0))
    return batch.from_grid(F.conv1d(grid, taps.flip(0).T[:, None], groups=x.shape[1]).mT)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Tensor, offsets: Tensor) -> Tensor:
        out, x = torch.empty(x.shape), x.contiguous()
        _forward(x, taps, offsets, out)
        ctx.save_for_backward(x, taps, offsets)
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        x, taps, offsets = ctx.saved_tensors
        dx, dtaps = torch.empty(x.shape), partial_sums(*taps.shape)
        _backward(x, taps, offsets, grads[0], dx, dtaps)
        return dx, dtaps.sum(0), None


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
