"""Mamba's recurrence. A program walks one window, for a group of channels."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...datasets.batches import Batch
from .launch import launch, tile

GROUP = tl.constexpr(32)


def recurrence(u: Tensor, delta: Tensor, b: Tensor, c: Tensor, a: Tensor, batch: Batch) -> Tensor:
    """[tokens, channels]: C·state, where state[t] = exp(Δ a) state[t - 1] + Δ B u."""
    inputs = (x.contiguous() for x in (u, delta, b, c, a))
    return _Recurrence.apply(*inputs, batch.offsets, torch.is_grad_enabled())


def _launch(kernel: Any, inputs: Any, *others: Tensor | None) -> None:
    *_, a, offsets = inputs
    programs = len(offsets) - 1, -(-a.shape[1] // GROUP.value)
    launch(kernel, programs, *inputs, *others, *a.shape, ROWS=tile(len(a)), num_warps=1)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *inputs, keep = arguments
        u, *_, a, _ = inputs
        before = u.new_empty(len(u), *a.shape) if keep else None  # the state before each token
        _launch(_forward, inputs, before, out := u.new_empty(u.shape))
        ctx.save_for_backward(*inputs, before)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, before = ctx.saved_tensors
        u, delta, b, c, a, _ = inputs
        results = *map(torch.empty_like, (u, delta)), *map(torch.zeros_like, (b, c, a))
        _launch(_backward, inputs, before, *grads, *results)
        return *results, None, None


@triton.jit(do_not_specialize=["offsets"])
def _forward(
    u: tl.tensor,
    delta: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    a: tl.tensor,
    offsets: tl.tensor,
    before: tl.tensor,
    out: tl.tensor,
    states: tl.tensor,
    channels: tl.tensor,
    ROWS: tl.constexpr,
) -> None:
    window, row = tl.program_id(0), tl.arange(0, ROWS)[:, None]
    channel = tl.program_id(1) * GROUP + tl.arange(0, GROUP)[None, :]
    real_row, real = row < states, channel < channels
    rates = tl.load(a + row * channels + channel, real_row & real, 0)
    state = tl.zeros([ROWS, GROUP], tl.float32)
    for t in range(tl.load(offsets + window), tl.load(offsets + window + 1)):
        by_channel, by_row = t * channels + channel, t * states + row
        ut, step = tl.load(u + by_channel, real, 0), tl.load(delta + by_channel, real, 0)
        bt, ct = tl.load(b + by_row, real_row, 0), tl.load(c + by_row, real_row, 0)
        if before is not None:
            tl.store(before + by_row * channels + channel, state, real_row & real)
        state = tl.exp(step * rates) * state + step * ut * bt
        tl.store(out + by_channel, tl.sum(state * ct, 0, keep_dims=True), real)


@triton.jit(do_not_specialize=["offsets"])
def _backward(
    u: tl.tensor,
    delta: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    a: tl.tensor,
    offsets: tl.tensor,
    before: tl.tensor,
    grad: tl.tensor,
    du: tl.tensor,
    ddelta: tl.tensor,
    db: tl.tensor,
    dc: tl.tensor,
    da: tl.tensor,
    states: tl.tensor,
    channels: tl.tensor,
    ROWS: tl.constexpr,
) -> None:
    window, row = tl.program_id(0), tl.arange(0, ROWS)[:, None]
    channel = tl.program_id(1) * GROUP + tl.arange(0, GROUP)[None, :]
    real_row, real = row < states, channel < channels
    rates = tl.load(a + row * channels + channel, real_row & real, 0)
    dstate, drates = tl.zeros([ROWS, GROUP], tl.float32), tl.zeros([ROWS, GROUP], tl.float32)
    first, end = tl.load(offsets + window), tl.load(offsets + window + 1)
    for back in range(end - first):
        t = end - 1 - back
        by_channel, by_row = t * channels + channel, t * states + row
        ut, step = tl.load(u + by_channel, real, 0), tl.load(delta + by_channel, real, 0)
        bt, ct = tl.load(b + by_row, real_row, 0), tl.load(c + by_row, real_row, 0)
        dy, decay = tl.load(grad + by_channel, real, 0), tl.exp(step * rates)
        decayed = decay * tl.load(before + by_row * channels + channel, real_row & real, 0)
        dstate += ct * dy
        dexponent, dinput = dstate * decayed, tl.sum(dstate * bt, 0, keep_dims=True)
        drates += dexponent * step
        dstep = dinput * ut + tl.sum(dexponent * rates, 0, keep_dims=True)
        dbt = tl.sum(dstate * step * ut, 1, keep_dims=True)
        dct = tl.sum((decayed + step * ut * bt) * dy, 1, keep_dims=True)
        tl.store(du + by_channel, dinput * step, real)
        tl.store(ddelta + by_channel, dstep, real)
        tl.atomic_add(db + by_row, dbt, real_row, sem="relaxed")
        tl.atomic_add(dc + by_row, dct, real_row, sem="relaxed")
        dstate *= decay
    tl.atomic_add(da + row * channels + channel, drates, real_row & real, sem="relaxed")
