"""The recurrence of a GRU without biases, inside each window of a batch.

All windows advance together, longest first, so that each step is one matrix product.
"""

import numpy as np
import torch
from torch import Tensor

from ..datasets.batches import Batch
from .jit import Array, empty, fused, gpu_kernels, inline, kernel, prange, scratch, sigmoid
from .memory import Rows, load, put, row, width_of
from .products import project_back
from .tape import Result, Variable, run
from .tiles import add_product, multiply, pack, whole_tiles

WIDEST = 128  # whose weights a GPU holds for a window


def gru(inputs: Tensor, weight: Tensor, batch: Batch) -> Tensor:
    """[tokens, 3 * width] projected inputs -> [tokens, width] states.

    `weight` is [3 * width, width]. Gates are in `torch.nn.GRU`'s order: reset, update, new.
    """
    if fused(inputs):
        return run(_gru, inputs, weight, batch.offsets)
    if weight.shape[1] <= WIDEST and (gpu := gpu_kernels(inputs)):
        return gpu.gru(inputs, weight, batch)
    grid = batch.to_grid(inputs)
    states = [grid.new_zeros(len(grid), weight.shape[1])]
    for x in grid.unbind(1):
        (xr, xz, xn), (hr, hz, hn) = x.chunk(3, 1), (states[-1] @ weight.T).chunk(3, 1)
        new = torch.tanh(xn + torch.sigmoid(xr + hr) * hn)
        states.append(torch.lerp(new, states[-1], torch.sigmoid(xz + hz)))
    return batch.from_grid(torch.stack(states[1:], 1))


RESET, UPDATE, NEW, HIDDEN = range(4)  # HIDDEN is the state's part of NEW


def _gru(inputs: Variable, weight: Variable, offsets: Variable) -> Result:
    tokens, width = len(inputs), weight.shape[1]
    lengths = np.diff(offsets.array)
    order = np.argsort(-lengths, kind="stable")
    windows = np.stack([offsets.array[order], lengths[order]])
    out, before, gates = empty(tokens, width), empty(tokens, width), empty(tokens, 4, width)
    _forward(inputs.array.reshape(tokens, 3, width), weight.array, windows, before, gates, out)

    def backward(grad: Array) -> None:
        dx, dhidden = empty(tokens, 3, width), empty(tokens, 3, width)
        _backward(weight.array, windows, before, gates, grad, dx, dhidden)
        inputs.add_gradient(dx.reshape(tokens, -1))
        project_back(dhidden.reshape(tokens, -1), Variable(before), weight, to_x=False)

    return out, backward


@inline
def _longer_than(step: int, lengths: Array) -> int:
    count = 0
    while count < len(lengths) and lengths[count] > step:
        count += 1
    return count


@kernel
def _forward(
    parts: int, x: Rows, weight: Array, windows: Array, before: Rows, gates: Rows, out: Rows
) -> None:
    panels = pack(weight, np.bool_(True))
    for part in prange(parts):
        width = width_of(out)
        starts, lengths = windows[0, part::parts], windows[1, part::parts]
        states, mixed = scratch(len(starts), width), scratch(len(starts), whole_tiles(3 * width))
        for step in range(lengths[0] if len(lengths) else 0):
            count = _longer_than(step, lengths)
            if step:
                multiply(states[:count], panels, mixed)
            for i in range(count):
                t, state = starts[i] + step, load(states, (i, 0), width_of(out))
                reset = sigmoid(row(x, (t, RESET)) + load(mixed, (i, 0), width_of(out)))
                update = sigmoid(row(x, (t, UPDATE)) + load(mixed, (i, width), width_of(out)))
                hidden = load(mixed, (i, 2 * width), width_of(out))
                new = 2 * sigmoid(2 * (row(x, (t, NEW)) + reset * hidden)) - 1
                put(before, t, state)
                put(gates, (t, RESET), reset)
                put(gates, (t, UPDATE), update)
                put(gates, (t, NEW), new)
                put(gates, (t, HIDDEN), hidden)
                state = new + update * (state - new)
                put(states, (i, 0), state)
                put(out, t, state)


@kernel
def _backward(
    parts: int,
    weight: Array,
    windows: Array,
    before: Rows,
    gates: Rows,
    grad: Rows,
    dx: Rows,
    dhidden: Rows,
) -> None:
    panels = pack(weight, np.bool_(False))
    for part in prange(parts):
        width = width_of(grad)
        starts, lengths = windows[0, part::parts], windows[1, part::parts]
        carries, dmixed = scratch(len(starts), whole_tiles(width)), scratch(len(starts), 3 * width)
        for step in range(lengths[0] - 1 if len(lengths) else -1, -1, -1):
            count = _longer_than(step, lengths)
            for i in range(count):
                t = starts[i] + step
                carry = load(carries, (i, 0), width_of(grad)) + row(grad, t)
                reset, update = row(gates, (t, RESET)), row(gates, (t, UPDATE))
                new = row(gates, (t, NEW))
                dnew = carry * (1 - update) * (1 - new * new)
                dreset = dnew * row(gates, (t, HIDDEN)) * reset * (1 - reset)
                dupdate = carry * (row(before, t) - new) * update * (1 - update)
                put(dx, (t, RESET), dreset)
                put(dx, (t, UPDATE), dupdate)
                put(dx, (t, NEW), dnew)
                put(dhidden, (t, RESET), dreset)
                put(dhidden, (t, UPDATE), dupdate)
                put(dhidden, (t, NEW), dnew * reset)
                for gate in range(3):
                    put(dmixed, (i, gate * width), row(dhidden, (t, gate)))
                put(carries, (i, 0), carry * update)
            if step:
                add_product(dmixed[:count], panels, carries)
