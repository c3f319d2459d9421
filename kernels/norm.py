"""A residual connection with its dropout and LayerNorm."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from .dropout import Noise, dropped, new_noise
from .jit import ONE, Array, empty, f32, fused, inline, kernel, prange, share
from .memory import Rows, add, entry, load, put, row, width_of
from .tape import Result, Variable, add_by_thread, run
from .tiles import CHUNK
from .vectors import total

EPSILON = 1e-12


def add_norm(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor, rate: float) -> Tensor:
    """LayerNorm(x + dropout(y)), for [rows, width] tensors."""
    if fused(x):
        return run(_add_norm, x, y, weight, bias, noise=new_noise(rate))
    return F.layer_norm(x + F.dropout(y, rate), weight.shape, weight, bias, EPSILON)


def check_shapes(x: Variable, y: Variable, weight: Variable) -> None:
    if not x.shape == y.shape == (len(x), len(weight)):
        raise ValueError(f"cannot add {x.shape} to {y.shape} and normalise {len(weight)} columns")


def _add_norm(x: Variable, y: Variable, weight: Variable, bias: Variable, noise: Noise) -> Result:
    check_shapes(x, y, weight)
    out, unit, scale = empty(*x.shape), empty(*x.shape), np.empty(len(x), f32)
    _forward(x.array, y.array, noise, weight.array[None], bias.array, unit, scale, out)

    def backward(grad: Array) -> None:
        dy = empty(*y.shape)
        add_by_thread(
            _backward, grad, noise, weight.array[None], unit, scale, dy, into=(weight, bias)
        )
        x.add_gradient(grad)
        y.add_gradient(dy)

    return out, backward


@inline
def normalise(
    x: Array,
    y: Array,
    noise: Noise,
    first: int,
    weight: Rows,
    bias: Array,
    unit: Array,
    scale: Array,
    out: Array,
) -> None:
    """`add_norm` for a few rows, from row number `first` on.

    `unit` gets the result before weight and bias, and `scale` one over each row's deviation. Short
    loops let the processor work on several rows at once.
    """
    width = width_of(weight)
    for t in range(len(x)):
        v = load(x, (t, 0), width) + dropped(load(y, (t, 0), width), noise, (first + t) * width)
        put(unit, (t, 0), v)
        put(scale, t, total(v) / f32(width))
    for t in range(len(x)):
        v = load(unit, (t, 0), width) - entry(scale, t)
        put(unit, (t, 0), v)
        put(scale, t, total(v * v) / f32(width))
    for t in range(len(x)):
        put(scale, t, ONE / np.sqrt(entry(scale, t) + f32(EPSILON)))
    for t in range(len(x)):
        v = load(unit, (t, 0), width) * entry(scale, t)
        put(unit, (t, 0), v)
        put(out, (t, 0), v * row(weight, 0) + load(bias, 0, width))


@inline
def normalise_back(
    grad: Array,
    noise: Noise,
    first: int,
    weight: Rows,
    unit: Array,
    scale: Array,
    dy: Array,
    dweight: Array,
    dbias: Array,
) -> None:
    """Turn the gradient of `normalise` into x's, write y's, and add to the other two."""
    width = width_of(weight)
    for t in range(len(grad)):
        g, v = load(grad, (t, 0), width), load(unit, (t, 0), width)
        add(dweight, 0, g * v)
        add(dbias, 0, g)
        g *= row(weight, 0)
        g = (g - total(g) / f32(width) - v * (total(g * v) / f32(width))) * entry(scale, t)
        put(grad, (t, 0), g)
    for t in range(len(grad)):
        put(dy, (t, 0), dropped(load(grad, (t, 0), width), noise, (first + t) * width))


@kernel
def _forward(
    parts: int,
    x: Array,
    y: Array,
    noise: Noise,
    weight: Rows,
    bias: Array,
    unit: Array,
    scale: Array,
    out: Array,
) -> None:
    for part in prange(parts):
        first, last = share(len(x), part, parts)
        for low in range(first, last, CHUNK):
            rows = slice(low, min(low + CHUNK, last))
            normalise(
                x[rows], y[rows], noise, low, weight, bias, unit[rows], scale[rows], out[rows]
            )


@kernel
def _backward(
    parts: int,
    grad: Array,
    noise: Noise,
    weight: Rows,
    unit: Array,
    scale: Array,
    dy: Array,
    dweight: Array,
    dbias: Array,
) -> None:
    for part in prange(parts):
        first, last = share(len(grad), part, parts)
        for low in range(first, last, CHUNK):
            rows, sums = slice(low, min(low + CHUNK, last)), (dweight[part], dbias[part])
            normalise_back(grad[rows], noise, low, weight, unit[rows], scale[rows], dy[rows], *sums)
