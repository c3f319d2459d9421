"""A GRU's recurrence. A program walks one window, with the weights in its registers."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...datasets.batches import Batch
from .launch import launch, tile


def gru(inputs: Tensor, weight: Tensor, batch: Batch) -> Tensor:
    """[tokens, 3 * width] projected inputs -> [tokens, width] states."""
    return _GRU.apply(inputs, weight, batch.offsets)


def _launch(kernel: Any, inputs: Tensor, weight: Tensor, offsets: Tensor, *others: Tensor) -> None:
    sizes = {"WIDTH": weight.shape[1], "COLUMNS": tile(weight.shape[1]), "num_warps": 8}
    launch(kernel, (len(offsets) - 1,), inputs, weight, offsets, *others, **sizes)


class _GRU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, offsets: Tensor) -> Tensor:
        before, out = (inputs.new_empty(len(inputs), weight.shape[1]) for _ in range(2))
        hidden = inputs.new_empty(inputs.shape)  # the projection of the state before each token
        _launch(_forward, inputs, weight, offsets, before, hidden, out)
        ctx.save_for_backward(inputs, weight, offsets, before, hidden)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        *_, before, hidden = saved = ctx.saved_tensors
        dinputs, dhidden = torch.empty_like(hidden), torch.empty_like(hidden)
        _launch(_backward, *saved, *grads, dinputs, dhidden)
        return dinputs, dhidden.T @ before, None


@triton.jit
def _three(entries: tl.tensor, inside: tl.tensor, apart: tl.tensor) -> tuple[tl.tensor, ...]:
    """The reset, update and new gates' entries."""
    reset, update = tl.load(entries, inside, 0), tl.load(entries + apart, inside, 0)
    return reset, update, tl.load(entries + 2 * apart, inside, 0)


@triton.jit
def _store_three(
    entries: tl.tensor,
    inside: tl.tensor,
    apart: tl.tensor,
    reset: tl.tensor,
    update: tl.tensor,
    new: tl.tensor,
) -> None:
    tl.store(entries, reset, inside)
    tl.store(entries + apart, update, inside)
    tl.store(entries + 2 * apart, new, inside)


@triton.jit
def _gates(
    xr: tl.tensor, xz: tl.tensor, xn: tl.tensor, hr: tl.tensor, hz: tl.tensor, hn: tl.tensor
) -> tuple[tl.tensor, ...]:
    reset = tl.sigmoid(xr + hr)
    return reset, tl.sigmoid(xz + hz), 2 * tl.sigmoid(2 * (xn + reset * hn)) - 1  # tanh


@triton.jit(do_not_specialize=["offsets"])
def _forward(
    inputs: tl.tensor,
    weight: tl.tensor,
    offsets: tl.tensor,
    before: tl.tensor,
    hidden: tl.tensor,
    out: tl.tensor,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    window, column = tl.program_id(0), tl.arange(0, COLUMNS)
    real = column < WIDTH
    matrix = weight + column[:, None] * WIDTH + column[None, :]
    wr, wz, wn = _three(matrix, real[:, None] & real[None, :], WIDTH * WIDTH)
    state = tl.zeros([COLUMNS], tl.float32)
    for t in range(tl.load(offsets + window), tl.load(offsets + window + 1)):
        one, three, h = t * WIDTH + column, t * 3 * WIDTH + column, state[None, :]
        xr, xz, xn = _three(inputs + three, real, WIDTH)
        hr, hz, hn = tl.sum(wr * h, 1), tl.sum(wz * h, 1), tl.sum(wn * h, 1)
        _, update, new = _gates(xr, xz, xn, hr, hz, hn)
        tl.store(before + one, state, real)
        _store_three(hidden + three, real, WIDTH, hr, hz, hn)
        state = new + update * (state - new)
        tl.store(out + one, state, real)


@triton.jit(do_not_specialize=["offsets"])
def _backward(
    inputs: tl.tensor,
    weight: tl.tensor,
    offsets: tl.tensor,
    before: tl.tensor,
    hidden: tl.tensor,
    grad: tl.tensor,
    dinputs: tl.tensor,
    dhidden: tl.tensor,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    window, column = tl.program_id(0), tl.arange(0, COLUMNS)
    real = column < WIDTH
    matrix = weight + column[:, None] * WIDTH + column[None, :]
    wr, wz, wn = _three(matrix, real[:, None] & real[None, :], WIDTH * WIDTH)
    dstate = tl.zeros([COLUMNS], tl.float32)
    first, end = tl.load(offsets + window), tl.load(offsets + window + 1)
    for back in range(end - first):
        t = end - 1 - back
        one, three = t * WIDTH + column, t * 3 * WIDTH + column
        xr, xz, xn = _three(inputs + three, real, WIDTH)
        hr, hz, hn = _three(hidden + three, real, WIDTH)
        reset, update, new = _gates(xr, xz, xn, hr, hz, hn)
        dstate += tl.load(grad + one, real, 0)
        dn = dstate * (1 - update) * (1 - new * new)
        dz = dstate * (tl.load(before + one, real, 0) - new) * update * (1 - update)
        dr = dn * hn * reset * (1 - reset)
        _store_three(dinputs + three, real, WIDTH, dr, dz, dn)
        _store_three(dhidden + three, real, WIDTH, dr, dz, dn * reset)
        through_gates = wr * dr[:, None] + wz * dz[:, None] + wn * (dn * reset)[:, None]
        dstate = dstate * update + tl.sum(through_gates, 0)
