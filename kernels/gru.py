"""The recurrence of a GRU without biases, inside each window of a batch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..datasets.batches import Batch
from .jit import Array, fused, inline, kernel, prange, sigmoid
from .vectors import Rows, put, row, zeros


def gru(inputs: Tensor, weight: Tensor, batch: Batch) -> Tensor:
    """[tokens, 3 * width] projected inputs -> [tokens, width] states.

    `weight` is [3 * width, width]. Gates are in `torch.nn.GRU`'s order: reset, update, new.
    """
    if fused(inputs):
        return _GRU.apply(inputs, weight, batch.offsets)
    grid = batch.to_grid(inputs)
    states = [grid.new_zeros(len(grid), weight.shape[1])]
    for x in grid.unbind(1):
        (xr, xz, xn), (hr, hz, hn) = x.chunk(3, 1), (states[-1] @ weight.T).chunk(3, 1)
        new = torch.tanh(xn + torch.sigmoid(xr + hr) * hn)
        states.append(torch.lerp(new, states[-1], torch.sigmoid(xz + hz)))
    return batch.from_grid(torch.stack(states[1:], 1))


class _GRU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, offsets: Tensor) -> Tensor:
        tokens, width = len(inputs), weight.shape[1]
        out, before = torch.empty(tokens, width), torch.empty(tokens, width)
        gates = torch.empty(tokens, 4, width)  # reset, update, new, the state's part of new
        by_gate = weight.view(3, width, width).mT
        _forward(inputs.reshape(tokens, 3, width), by_gate, offsets, before, before, gates, out)
        ctx.save_for_backward(weight, offsets, before, gates)
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        weight, offsets, before, gates = ctx.saved_tensors
        dx, dhidden = torch.empty(2, len(before), 3, before.shape[1])
        _backward(weight, offsets, before, gates, grads[0], dx, dhidden, dhidden.flatten(1))
        return dx.flatten(1), dhidden.flatten(1).T @ before, None


@inline
def _product(weight: Rows, gate: int, state: Array, t: int) -> Any:
    out = zeros(weight)
    for k in range(state.shape[1]):
        out += state[t, k] * row(weight, (gate, k))
    return out


@kernel
def _forward(
    parts: int, x: Rows, weight: Rows, offsets: Array, before: Rows, before_entries: Array,
    gates: Rows, out: Rows,
) -> None:  # fmt: skip
    for part in prange(parts):
        for window in range(np.int64(part), len(offsets) - 1, parts):
            state = zeros(out)
            for t in range(offsets[window], offsets[window + 1]):
                put(before, t, state)
                reset = sigmoid(row(x, (t, 0)) + _product(weight, 0, before_entries, t))
                update = sigmoid(row(x, (t, 1)) + _product(weight, 1, before_entries, t))
                hidden = _product(weight, 2, before_entries, t)
                new = 2 * sigmoid(2 * (row(x, (t, 2)) + reset * hidden)) - 1
                state = new + update * (state - new)
                put(gates, (t, 0), reset)
                put(gates, (t, 1), update)
                put(gates, (t, 2), new)
                put(gates, (t, 3), hidden)
                put(out, t, state)


@kernel
def _backward(
    parts: int, weight: Rows, offsets: Array, before: Rows, gates: Rows, grad: Rows,
    dx: Rows, dhidden: Rows, dhidden_entries: Array,
) -> None:  # fmt: skip
    for part in prange(parts):
        for window in range(np.int64(part), len(offsets) - 1, parts):
            carry = zeros(grad)
            for t in range(offsets[window + 1] - 1, offsets[window] - 1, -1):
                reset, update, new = row(gates, (t, 0)), row(gates, (t, 1)), row(gates, (t, 2))
                carry += row(grad, t)
                dnew = carry * (1 - update) * (1 - new * new)
                put(dx, (t, 0), dnew * row(gates, (t, 3)) * reset * (1 - reset))
                put(dx, (t, 1), carry * (row(before, t) - new) * update * (1 - update))
                put(dx, (t, 2), dnew)
                put(dhidden, (t, 0), row(dx, (t, 0)))
                put(dhidden, (t, 1), row(dx, (t, 1)))
                put(dhidden, (t, 2), dnew * reset)
                carry *= update
                for k in range(len(weight)):
                    carry += dhidden_entries[t, k] * row(weight, k)
