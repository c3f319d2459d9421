"""Activations."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .dropout import Noise, dropped, new_noise
from .jit import (
    LOG2_E,
    ONE,
    Array,
    cleared,
    empty,
    f32,
    fused,
    inline,
    kernel,
    prange,
    share,
    sigmoid,
)
from .memory import Rows, add, load, put, row
from .processor import LANES
from .tape import Result, Variable, add_by_thread, run
from .vectors import exp2, if_less, magnitude, total

RUN = 4 * LANES  # entries that go through GELU at once
SHORTEST = 1e-24  # a squared length, as in torch's `normalize`


def gelu(x: Tensor, rate: float) -> Tensor:
    """dropout(GELU(x))."""
    return run(_gelu, x, noise=new_noise(rate)) if fused(x) else F.dropout(F.gelu(x), rate)


def silu(x: Tensor, bias: Tensor) -> Tensor:
    """SiLU(x + bias), for x [rows, width]."""
    return run(_silu, x, bias) if fused(x) else F.silu(x + bias)


def unit_elu(qkv: Tensor, heads: int) -> Tensor:
    """[tokens, 3 * width]: each head's query and key go through ELU and get the length 1."""
    if fused(qkv):
        return run(_unit_elu, qkv, heads=heads)
    qk, v = qkv.unflatten(1, (3, heads, -1)).split([2, 1], dim=1)
    return torch.cat([F.normalize(F.elu(qk), dim=-1), v], 1).flatten(1)


def _gelu(x: Variable, noise: Noise) -> Result:
    size = x.array.size
    out, slope = (cleared(-(-size // RUN), RUN) for _ in range(2))
    out.reshape(-1)[:size] = x.array.reshape(-1)
    _gelu_forward(out, noise, slope)
    out, slope = (runs.reshape(-1)[:size].reshape(x.shape) for runs in (out, slope))
    return out, lambda grad: x.add_gradient(np.multiply(grad, slope, out=grad))


@inline
def gelu_in_place(x: Array, noise: Noise, first: int, slope: Array) -> None:
    """`gelu` and its derivative for rows of whole runs, from row number `first` on.

    The normal tail is right to 8e-8: Abramowitz and Stegun, 26.2.17.
    """
    for t in range(len(x)):
        for j in range(0, x.shape[1], RUN):
            v = load(x, (t, j), RUN)
            density = 0.39894228 * exp2(v * v * (-0.5 * LOG2_E))
            r = 1 / (1 + 0.2316419 * magnitude(v))
            series = 1.781477937 + r * (-1.821255978 + r * 1.330274429)
            tail = density * r * (0.31938153 + r * (-0.356563782 + r * series))
            below, place = if_less(0, v, 1 - tail, tail), (first + t) * x.shape[1] + j
            put(slope, (t, j), dropped(below + v * density, noise, place))
            put(x, (t, j), dropped(v * below, noise, place))


@kernel
def _gelu_forward(parts: int, x: Array, noise: Noise, slope: Array) -> None:
    for part in prange(parts):
        low, high = share(len(x), part, parts)
        gelu_in_place(x[low:high], noise, low, slope[low:high])


def _silu(x: Variable, bias: Variable) -> Result:
    out = empty(*x.shape)
    _silu_forward(x.array, bias.array[None], out)

    def backward(grad: Array) -> None:
        add_by_thread(_silu_backward, x.array, bias.array[None], grad, into=[bias])
        x.add_gradient(grad)

    return out, backward


@kernel
def _silu_forward(parts: int, x: Rows, bias: Rows, out: Rows) -> None:
    for part in prange(parts):
        low, high = share(len(x), part, parts)
        for t in range(low, high):
            v = row(x, t) + row(bias, 0)
            put(out, t, v * sigmoid(v))


@kernel
def _silu_backward(parts: int, x: Rows, bias: Rows, grad: Rows, dbias: Rows) -> None:
    for part in prange(parts):
        low, high = share(len(x), part, parts)
        for t in range(low, high):
            v = row(x, t) + row(bias, 0)
            opening = sigmoid(v)
            g = row(grad, t) * opening * (1 + v * (1 - opening))
            put(grad, t, g)
            add(dbias, part, g)


def _unit_elu(qkv: Variable, heads: int) -> Result:
    by_head = qkv.array.reshape(len(qkv), 3 * heads, -1)
    out = empty(*by_head.shape)
    _unit_elu_forward(by_head, out)

    def backward(grad: Array) -> None:
        _unit_elu_backward(by_head, grad.reshape(by_head.shape))
        qkv.add_gradient(grad)

    return out.reshape(qkv.shape), backward


@inline
def _elu(x: Any) -> Any:
    """ELU(x), its slope, and one over its length."""
    slope = exp2(if_less(0, x, 0, x) * LOG2_E)
    value = if_less(0, x, x, slope - 1)
    return value, slope, ONE / np.sqrt(max(total(value * value), f32(SHORTEST)))


@kernel
def _unit_elu_forward(parts: int, qkv: Rows, out: Rows) -> None:
    values = qkv.shape[1] // 3 * 2
    for part in prange(parts):
        low, high = share(len(qkv), part, parts)
        for t in range(low, high):
            for h in range(values):
                value, _, scale = _elu(row(qkv, (t, h)))
                put(out, (t, h), value * scale)
            for h in range(values, qkv.shape[1]):
                put(out, (t, h), row(qkv, (t, h)))


@kernel
def _unit_elu_backward(parts: int, qkv: Rows, grad: Rows) -> None:
    for part in prange(parts):
        low, high = share(len(qkv), part, parts)
        for t in range(low, high):
            for h in range(qkv.shape[1] // 3 * 2):
                value, slope, scale = _elu(row(qkv, (t, h)))
                unit, g = value * scale, row(grad, (t, h))
                put(grad, (t, h), (g - unit * total(g * unit)) * slope * scale)
