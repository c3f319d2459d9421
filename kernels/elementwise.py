"""What is done to each token alone: look-up, dropout, LayerNorm and the feed-forward layer."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .jit import (
    HALF,
    LOG2_E,
    ONE,
    ZERO,
    Array,
    f32,
    fused,
    kernel,
    new_seed,
    partial_sums,
    prange,
    random_bits,
    share,
    table_gradient,
)
from .vectors import Rows, add, exp2, put, row, total

EPSILON = 1e-12


def dropout_noise(like: Tensor, shape: tuple[int, ...], rate: float) -> Tensor:
    """Factors that are 0 with probability `rate`, and otherwise 1 / (1 - rate)."""
    if not rate:
        return like.new_ones(shape)
    if not fused(like):
        return F.dropout(like.new_ones(shape), rate)
    noise = torch.empty(shape)
    _noise(
        noise.view(-1), new_seed(), np.uint16(min(round(rate * 2**16), 65535)), f32(1 / (1 - rate))
    )
    return noise


def dropout(x: Tensor, rate: float) -> Tensor:
    return x * dropout_noise(x, x.shape, rate) if rate else x


def look_up(table: Tensor, items: Tensor) -> Tensor:
    return _LookUp.apply(table, items) if fused(table) else F.embedding(items, table)


def feed_forward(x: Tensor, up: nn.Linear, noise: Tensor | None, down: nn.Linear) -> Tensor:
    """down(noise * GELU(up(x)))."""
    if fused(x):
        return _FeedForward.apply(x, up.weight, up.bias, noise, down.weight, down.bias)
    hidden = F.gelu(up(x))
    return down(hidden if noise is None else hidden * noise)


def add_norm(x: Tensor, y: Tensor, noise: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """LayerNorm(x + noise * y), for [rows, width] tensors."""
    if fused(x):
        return _AddNorm.apply(x, y, noise, weight, bias)
    return F.layer_norm(x + noise * y, weight.shape, weight, bias, EPSILON)


@kernel
def _noise(parts: int, out: Array, seed: int, threshold: np.uint16, scale: np.float32) -> None:
    for part in prange(parts):
        low, high = share(len(out), part, parts)
        mine = out[low:high]
        words = np.empty(len(mine) // 4 + 1, np.uint64)
        for i in range(len(words)):
            words[i] = random_bits(seed, low + i)
        draws = words.view(np.uint16)
        for i in range(len(mine)):
            mine[i] = scale if draws[i] >= threshold else ZERO


class _LookUp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, items: Tensor) -> Tensor:
        ctx.save_for_backward(table, items)
        return table.index_select(0, items)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        table, items = ctx.saved_tensors
        return table_gradient(table, lambda into: _add_rows(items, grads[0], into)), None


@kernel
def _add_rows(parts: int, items: Array, grad: Rows, into: Rows) -> None:
    for part in prange(parts):
        low, high = share(len(into), part, parts)
        for t in range(len(items)):
            if low <= items[t] < high:
                add(into, items[t], row(grad, t))


class _FeedForward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        x, up, up_bias, noise, down, down_bias = inputs
        hidden = x @ up.T
        slope = torch.empty_like(hidden)
        _gelu(hidden, up_bias, slope)
        if noise is not None:
            hidden *= noise
            slope *= noise
        ctx.save_for_backward(x, up, down, hidden, slope)
        return torch.addmm(down_bias, hidden, down.T)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,), (x, up, down, hidden, slope) = grads, ctx.saved_tensors
        ddown, inner = grad.T @ hidden, (grad @ down).mul_(slope)
        return inner @ up, inner.T @ x, inner.sum(0), None, ddown, grad.sum(0)


@kernel
def _gelu(parts: int, x: Array, bias: Array, slope: Array) -> None:
    """In place, and with its derivative."""
    for part in prange(parts):
        low, high = share(len(x), part, parts)
        for t in range(low, high):
            for d in range(len(bias)):
                # The normal tail to 8e-8: Abramowitz and Stegun, 26.2.17.
                v = x[t, d] + bias[d]
                density = f32(0.39894228) * exp2(v * v * (-HALF * LOG2_E))
                r = ONE / (ONE + f32(0.2316419) * abs(v))
                series = f32(1.781477937) + r * (f32(-1.821255978) + r * f32(1.330274429))
                tail = density * r * (f32(0.31938153) + r * (f32(-0.356563782) + r * series))
                below = ONE - tail if v > 0 else tail
                x[t, d] = v * below
                slope[t, d] = below + v * density


class _AddNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor, noise: Tensor, w: Tensor, b: Tensor) -> Tensor:
        out, unit, scale = torch.empty(x.shape), torch.empty(x.shape), torch.empty(len(x))
        _add_norm(x, y, noise, w[None], b[None], out, unit, scale)
        ctx.save_for_backward(noise, w[None], unit, scale)
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        shape = grads[0].shape
        dx, dy, dwb = torch.empty(shape), torch.empty(shape), partial_sums(2, shape[1])
        _add_norm_backward(grads[0], *ctx.saved_tensors, dx, dy, dwb)
        return dx, dy, None, *dwb.sum(0)


@kernel
def _add_norm(
    parts: int, x: Rows, y: Rows, noise: Rows, w: Rows, b: Rows, out: Rows, unit: Rows, scale: Array
) -> None:
    per_entry = f32(4 / x.itemsize)
    for part in prange(parts):
        low, high = share(len(x), part, parts)
        for t in range(low, high):
            v = row(x, t) + row(noise, t) * row(y, t)
            v -= total(v) * per_entry
            scale[t] = ONE / np.sqrt(total(v * v) * per_entry + f32(EPSILON))
            v *= scale[t]
            put(unit, t, v)
            put(out, t, v * row(w, 0) + row(b, 0))


@kernel
def _add_norm_backward(
    parts: int, grad: Rows, noise: Rows, w: Rows, unit: Rows, scale: Array,
    dx: Rows, dy: Rows, dwb: Rows,
) -> None:  # fmt: skip
    per_entry = f32(4 / grad.itemsize)
    for part in prange(parts):
        low, high = share(len(grad), part, parts)
        for t in range(low, high):
            g, v = row(grad, t), row(unit, t)
            add(dwb, (part, 0), g * v)
            add(dwb, (part, 1), g)
            g *= row(w, 0)
            g = (g - total(g) * per_entry - v * (total(g * v) * per_entry)) * scale[t]
            put(dx, t, g)
            put(dy, t, g * row(noise, t))
