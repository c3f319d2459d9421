"""All that a block does after its mixer, as one kernel: a few rows go through it in the cache."""

import numpy as np
import torch
from torch import Tensor

from .activations import gelu, gelu_in_place
from .dropout import Noise, new_noise
from .jit import Array, empty, fused, kernel, prange, scratch, share
from .memory import Rows
from .norm import add_norm, check_shapes, normalise, normalise_back
from .products import by_tiles, linear
from .tape import Result, Variable, add_by_thread, run
from .tiles import CHUNK, add_product, add_weight_gradients, multiply_and_finish, pack

Layer = tuple[Tensor, Tensor]
"""A weight and a bias."""


def feed_forward(
    x: Tensor,
    mixed: Tensor,
    *,
    first_norm: Layer,
    up: Layer,
    down: Layer,
    last_norm: Layer,
    rate: float,
    inner_rate: float,
) -> Tensor:
    """x ← LayerNorm(x + dropout(mixed)), then the same around down(dropout(GELU(up(x))))."""
    if fused(x) and by_tiles(*up[0].shape) and by_tiles(*down[0].shape):
        noises = new_noise(rate), new_noise(inner_rate), new_noise(rate)
        return run(_feed_forward, x, mixed, *first_norm, *up, *down, *last_norm, noises=noises)
    x = add_norm(x, mixed, *first_norm, rate)
    hidden = gelu(linear(x, *up), inner_rate)
    return add_norm(x, linear(hidden, *down), *last_norm, rate)


def _feed_forward(
    x: Variable, mixed: Variable, *layers: Variable, noises: tuple[Noise, ...]
) -> Result:
    check_shapes(x, mixed, layers[0])
    first_weight, first_bias, up, up_bias, down, down_bias, last_weight, last_bias = (
        layer.array for layer in layers
    )
    weights = first_weight[None], up, down, last_weight[None]
    biases = first_bias, up_bias, down_bias, last_bias
    # Without a backward pass, each thread needs room for the rows at work alone.
    keep = torch.is_grad_enabled()
    rows = len(x) if keep else CHUNK * torch.get_num_threads()
    notes = empty(3, rows, x.shape[1]), empty(2, rows, len(up)), empty(2, rows)
    out = empty(*x.shape)
    _forward(x.array, mixed.array, *noises, *weights, *biases, keep, *notes, out)

    def backward(grad: Array) -> None:
        dmixed = empty(*mixed.shape)
        add_by_thread(_backward, grad, *noises[::2], *weights, *notes, dmixed, into=layers)
        x.add_gradient(grad)
        mixed.add_gradient(dmixed)

    return out, backward


@kernel
def _forward(
    parts: int,
    x: Array,
    mixed: Array,
    first_noise: Noise,
    inner_noise: Noise,
    last_noise: Noise,
    first_weight: Rows,
    up: Array,
    down: Array,
    last_weight: Rows,
    first_bias: Array,
    up_bias: Array,
    down_bias: Array,
    last_bias: Array,
    keep: bool,
    narrow: Array,
    wide: Array,
    scales: Array,
    out: Array,
) -> None:
    no, yes = np.bool_(False), np.bool_(True)
    up_panels, down_panels = pack(up, yes), pack(down, yes)
    for part in prange(parts):
        fed = scratch(CHUNK, x.shape[1])
        first, last = share(len(x), part, parts)
        for low in range(first, last, CHUNK):
            count, start = min(CHUNK, last - low), low if keep else np.int64(part) * CHUNK
            rows, at = slice(low, low + count), slice(start, start + count)
            unit, scale, between = narrow[0][at], scales[0][at], narrow[2][at]
            normalise(
                x[rows],
                mixed[rows],
                first_noise,
                low,
                first_weight,
                first_bias,
                unit,
                scale,
                between,
            )
            hidden, slope = wide[0][at], wide[1][at]
            multiply_and_finish(between, up_panels, hidden, up_bias, fed[:0], no)
            gelu_in_place(hidden, inner_noise, low, slope)
            multiply_and_finish(hidden, down_panels, fed, down_bias, fed[:0], no)
            unit, scale = narrow[1][at], scales[1][at]
            normalise(between, fed, last_noise, low, last_weight, last_bias, unit, scale, out[rows])


@kernel
def _backward(
    parts: int,
    grad: Array,
    first_noise: Noise,
    last_noise: Noise,
    first_weight: Rows,
    up: Array,
    down: Array,
    last_weight: Rows,
    narrow: Array,
    wide: Array,
    scales: Array,
    dmixed: Array,
    dfirst_weight: Array,
    dfirst_bias: Array,
    dup: Array,
    dup_bias: Array,
    ddown: Array,
    ddown_bias: Array,
    dlast_weight: Array,
    dlast_bias: Array,
) -> None:
    """Turns `grad` into x's gradient."""
    no = np.bool_(False)
    up_panels, down_panels = pack(up, no), pack(down, no)
    for part in prange(parts):
        narrow_room, wide_room = scratch(CHUNK, len(down)), scratch(CHUNK, len(up))
        first, last = share(len(grad), part, parts)
        for low in range(first, last, CHUNK):
            at = slice(low, min(low + CHUNK, last))
            g, hidden, slope = grad[at], wide[0][at], wide[1][at]
            dfed, dinner = narrow_room[: len(g)], wide_room[: len(g)]
            unit, scale, sums = narrow[1][at], scales[1][at], (dlast_weight[part], dlast_bias[part])
            normalise_back(g, last_noise, low, last_weight, unit, scale, dfed, *sums)
            add_weight_gradients(dfed, hidden, ddown[part], ddown_bias[part])
            multiply_and_finish(dfed, down_panels, dinner, g[0, :0], slope, no)
            add_weight_gradients(dinner, narrow[2][at], dup[part], dup_bias[part])
            add_product(dinner, up_panels, g)
            unit, scale, sums = (
                narrow[0][at],
                scales[0][at],
                (dfirst_weight[part], dfirst_bias[part]),
            )
            normalise_back(g, first_noise, low, first_weight, unit, scale, dmixed[at], *sums)
