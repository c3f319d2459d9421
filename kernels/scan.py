"""Mamba's selective scan inside each window of a batch."""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..datasets.batches import Batch
from .jit import (
    LOG2_E,
    Array,
    empty,
    fused,
    gpu_kernels,
    inline,
    kernel,
    prange,
    sigmoid,
    softplus,
    sums_by_thread,
)
from .memory import Rows, add, put, row, zeros
from .tape import Result, Variable, run
from .vectors import exp2, total

GROUP = 32


def selective_scan(
    u: Tensor,
    selection: Tensor,
    gate: Tensor,
    to_delta: nn.Linear,
    a: Tensor,
    skip: Tensor,
    batch: Batch,
) -> Tensor:
    """(C·state + skip u) SiLU(gate), where state[t] = exp(Δ a) state[t - 1] + Δ B u.

    `selection` is (δ, B, C) side by side and Δ = softplus(to_delta(δ)). `u`, `gate` and the result
    are [tokens, channels]; `a`, which is negative, is [states, channels].
    """
    if fused(u):
        weights = a, to_delta.weight, to_delta.bias, skip
        return run(_scan, u, selection, gate, *weights, batch.offsets, longest=batch.longest)
    low_rank, b, c = selection.split([to_delta.in_features, len(a), len(a)], dim=1)
    recurrence = gpu.recurrence if (gpu := gpu_kernels(u)) else _recurrence
    y = recurrence(u, F.softplus(to_delta(low_rank)), b, c, a, batch)
    return (y + skip * u) * F.silu(gate)


def _recurrence(u: Tensor, delta: Tensor, b: Tensor, c: Tensor, a: Tensor, batch: Batch) -> Tensor:
    tokens = (batch.to_grid(x).unbind(1) for x in (u, delta, b, c))
    state, ys = u.new_zeros(()), []
    for ut, step, bt, ct in zip(*tokens, strict=True):
        state = torch.exp(step[:, None] * a) * state + (step * ut)[:, None] * bt[..., None]
        ys.append((state * ct[..., None]).sum(1))
    return batch.from_grid(torch.stack(ys, 1))


def _scan(
    u: Variable,
    selection: Variable,
    gate: Variable,
    a: Variable,
    to_delta: Variable,
    delta_bias: Variable,
    skip: Variable,
    offsets: Variable,
    longest: int,
) -> Result:
    # Channels do not interact. In groups this narrow, a step's values fit in registers.
    states, group = len(a), math.gcd(len(skip), GROUP)
    shape = len(u), len(skip) // group, group
    # One row a state, then one for each entry of δ, then Δ's bias, then the skip.
    weights = np.vstack([a.array, to_delta.array.T, delta_bias.array, skip.array])
    weights = np.ascontiguousarray(weights).reshape(-1, *shape[1:])
    inputs = (
        u.array.reshape(shape),
        selection.array,
        gate.array.reshape(shape),
        weights,
        offsets.array,
    )
    delta, y, out = empty(*shape), empty(*shape), empty(*shape)
    _forward(*inputs, sums_by_thread(states, group), delta, y, out)

    def backward(grad: Array) -> None:
        du, dselection, dgate = empty(*shape), np.zeros_like(selection.array), empty(*shape)
        dweights, notes = sums_by_thread(*weights.shape), sums_by_thread(longest, 7, group)
        _backward(
            *inputs, delta, y, states, grad.reshape(shape), notes, du, dselection, dgate, dweights
        )
        u.add_gradient(du.reshape(u.shape))
        selection.add_gradient(dselection)
        gate.add_gradient(dgate.reshape(u.shape))
        rows = dweights.sum(0).reshape(len(weights), -1)
        a.add_gradient(rows[:states])
        to_delta.add_gradient(rows[states:-2].T.copy())
        delta_bias.add_gradient(rows[-2])
        skip.add_gradient(rows[-1])

    return out.reshape(u.shape), backward


@inline
def _before_softplus(selection: Array, weights: Rows, states: int, t: int, g: int) -> Any:
    out = row(weights, (len(weights) - 2, g))
    for r in range(len(weights) - 2 - states):
        out += selection[t, r] * row(weights, (states + r, g))
    return out


@kernel
def _forward(
    parts: int,
    u: Rows,
    selection: Array,
    gate: Rows,
    weights: Rows,
    offsets: Array,
    state: Rows,
    delta: Rows,
    y: Rows,
    out: Rows,
) -> None:
    states, groups = state.shape[1], u.shape[1]
    b, c = selection[:, -2 * states :], selection[:, -states:]
    for p in prange(parts):
        for task in range(np.int64(p), (len(offsets) - 1) * groups, parts):
            window, g = divmod(task, groups)
            for t in range(offsets[window], offsets[window + 1]):
                put(delta, (t, g), softplus(_before_softplus(selection, weights, states, t, g)))
            for t in range(offsets[window], offsets[window + 1]):
                at = t, g
                push, power = row(delta, at) * row(u, at), row(delta, at) * LOG2_E
                mixed = row(weights, (len(weights) - 1, g)) * row(u, at)
                for n in range(states):
                    s = push * b[t, n]
                    if t > offsets[window]:
                        s += exp2(power * row(weights, (n, g))) * row(state, (p, n))
                    put(state, (p, n), s)
                    mixed += s * c[t, n]
                put(y, at, mixed)
                put(out, at, mixed * row(gate, at) * sigmoid(row(gate, at)))


DELTA, DY, PUSH, DPUSH, DDELTA, DECAY, KEPT = range(7)  # what the backward pass notes for a token


@kernel
def _backward(
    parts: int,
    u: Rows,
    selection: Array,
    gate: Rows,
    weights: Rows,
    offsets: Array,
    delta: Rows,
    y: Rows,
    states: int,
    grad: Rows,
    notes: Rows,
    du: Rows,
    dselection: Array,
    dgate: Rows,
    dweights: Rows,
) -> None:
    b, c = selection[:, -2 * states :], selection[:, -states:]
    db, dc = dselection[:, -2 * states :], dselection[:, -states:]
    bias, skip = len(weights) - 2, len(weights) - 1
    for p in prange(parts):
        for window in range(np.int64(p), len(offsets) - 1, parts):
            first, length = offsets[window], offsets[window + 1] - offsets[window]
            for g in range(u.shape[1]):
                for i in range(length):
                    at = first + i, g
                    z, opening = row(gate, at), sigmoid(row(gate, at))
                    put(dgate, at, row(grad, at) * row(y, at) * opening * (1 + z * (1 - opening)))
                    put(notes, (p, i, DELTA), row(delta, at))
                    put(notes, (p, i, DY), row(grad, at) * z * opening)
                    put(notes, (p, i, PUSH), row(delta, at) * row(u, at))
                    put(notes, (p, i, DPUSH), zeros(u))
                    put(notes, (p, i, DDELTA), zeros(u))
                for n in range(states):  # Each state is computed again, then walked back.
                    rate, state = row(weights, (n, g)) * LOG2_E, zeros(u)
                    for i in range(1, length):
                        put(notes, (p, i, DECAY), exp2(row(notes, (p, i, DELTA)) * rate))
                    for i in range(length):
                        t = np.uint64(first + i)
                        if i:
                            state *= row(notes, (p, i, DECAY))
                            put(notes, (p, i, KEPT), state)
                        state += row(notes, (p, i, PUSH)) * b[t, n]
                        dc[t, n] += total(row(notes, (p, i, DY)) * state)
                    dstate, drate = zeros(u), zeros(u)
                    for i in range(length - 1, -1, -1):
                        t = np.uint64(first + i)
                        dstate += row(notes, (p, i, DY)) * c[t, n]
                        db[t, n] += total(dstate * row(notes, (p, i, PUSH)))
                        add(notes, (p, i, DPUSH), dstate * b[t, n])
                        if i:
                            dpower = dstate * row(notes, (p, i, KEPT))
                            drate += dpower * row(notes, (p, i, DELTA))
                            add(notes, (p, i, DDELTA), dpower * row(weights, (n, g)))
                            dstate *= row(notes, (p, i, DECAY))
                    add(dweights, (p, n, g), drate)
                for i in range(length):
                    at = first + i, g
                    dy, dpush = row(notes, (p, i, DY)), row(notes, (p, i, DPUSH))
                    put(du, at, dpush * row(delta, at) + dy * row(weights, (skip, g)))
                    add(dweights, (p, skip, g), dy * row(u, at))
                    dinner = row(notes, (p, i, DDELTA)) + dpush * row(u, at)
                    dinner *= sigmoid(_before_softplus(selection, weights, states, first + i, g))
                    add(dweights, (p, bias, g), dinner)
                    for r in range(bias - states):
                        dselection[first + i, r] += total(dinner * row(weights, (states + r, g)))
                        add(dweights, (p, states + r, g), dinner * selection[first + i, r])
