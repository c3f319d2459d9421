"""Causal attention inside each window of a batch.

The kernels take a *block* of LANES neighbouring tokens at once, a token a lane, so a softmax needs
no sum across lanes. A block may span several windows. Its keys run from the start of its first
token's window to its last token, and each lane masks those that it may not see.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..datasets.batches import Batch
from .dropout import Noise, dropped, new_noise
from .jit import (
    LOG2_E,
    Array,
    cleared,
    empty,
    f32,
    fused,
    gpu_kernels,
    inline,
    kernel,
    prange,
    scratch,
    share,
)
from .look_up import at_targets
from .memory import Rows, add, entry, entry_of_row, load, prefetch, put, row, width_of, zeros
from .processor import LANES
from .tape import Result, Variable, run
from .vectors import exp2, filled, if_less, larger

QUERY, KEY, VALUE = np.arange(3)  # Numba would compile a helper anew for each Python int.
_LANE_NUMBERS = np.arange(LANES, dtype=f32)
_SPARE_PLACES = 8  # Any number would do, but another gives other dropout masks than protocol 0.2's.

MOST_KEYS = 2**14  # entries of one head's keys that a GPU holds for a token


def attention(
    qkv: Tensor,
    bias: Tensor | None,
    batch: Batch,
    *,
    heads: int,
    softmax: bool,
    rate: float = 0,
    only_targets: bool = False,
) -> Tensor:
    """[tokens, 3 * width] -> [tokens, width], or with `only_targets` [targets, width].

    Token t's weight on token u is q·k / √size + bias[head, t - u], through a softmax or as it is,
    and then through dropout.
    """
    if fused(qkv):
        reads = batch.reads if only_targets else None
        options: dict[str, Any] = {"heads": heads, "longest": batch.longest, "softmax": softmax}
        out = run(_attention, qkv, bias, batch.offsets, reads, noise=new_noise(rate), **options)
    elif batch.longest * qkv.shape[1] <= 3 * heads * MOST_KEYS and (gpu := gpu_kernels(qkv)):
        out = gpu.attention(qkv, bias, batch, heads, softmax, rate)
    else:
        grid = batch.to_grid(qkv.unflatten(1, (3, heads, -1)))
        q, k, v = grid.permute(2, 0, 3, 1, 4)  # each [windows, heads, longest, size]
        weights = q @ k.mT * q.shape[-1] ** -0.5
        if bias is not None:
            weights = weights + by_distance(bias, batch.longest)
        later = torch.ones_like(weights[0, 0], dtype=torch.bool).triu(1)
        weights = weights.masked_fill(later, -torch.inf).softmax(-1) if softmax else weights.tril()
        out = batch.from_grid((F.dropout(weights, rate) @ v).transpose(1, 2)).flatten(1)
    return at_targets(out, batch) if only_targets else out


def by_distance(bias: Tensor, length: int) -> Tensor:
    """[heads, length, length]: bias[head, |t - u|]."""
    places = torch.arange(length, device=bias.device)
    return bias[:, (places[:, None] - places).abs()]


def _attention(
    qkv: Variable,
    bias: Variable | None,
    offsets: Variable,
    reads: Variable | None,
    heads: int,
    longest: int,
    softmax: bool,
    noise: Noise,
) -> Result:
    tokens, width = len(qkv), qkv.shape[1] // 3
    by_head = qkv.array.reshape(tokens, 3, heads, -1)
    wanted = np.full(tokens, reads is None)
    if reads is not None:
        wanted[reads.array] = True
    blocks, places = _plan(offsets.array, wanted)
    biases = np.zeros((heads, longest + 2 * LANES), f32)  # distance 0 is at LANES
    if bias is not None:
        biases[:, LANES : LANES + longest] = bias.array[:, :longest]
    weights = empty(*blocks.shape[:2], heads, longest + LANES, LANES)
    out = empty(tokens, 1, heads, width // heads)
    _forward(by_head, biases, blocks, places, softmax, noise, weights, out)

    def backward(grad: Array) -> None:
        # The kernel writes the rows of its blocks, which may leave tokens out.
        dqkv = empty(*by_head.shape) if reads is None else cleared(*by_head.shape)
        dbiases = np.zeros((len(blocks), *biases.shape), f32)
        grad = grad.reshape(tokens, 1, heads, -1)
        _backward(by_head, blocks, places, softmax, noise, weights, grad, dqkv, dbiases)
        qkv.add_gradient(dqkv.reshape(qkv.shape))
        if bias is not None:
            bias.sums()[:, :longest] += dbiases[:, :, LANES : LANES + longest].sum(0)

    return out.reshape(tokens, width), backward


def _plan(offsets: Array, wanted: Array) -> tuple[Array, Array]:
    """Each thread's blocks, and each token's place in its window.

    The blocks are [threads, blocks, 3]: the first key, the first token, and the token after the
    last. Those that are not needed are all 0. No window is shared between threads.
    """
    blocks = np.zeros((torch.get_num_threads(), len(wanted) // LANES + 1, 3), np.int64)
    places = np.zeros(len(wanted) + LANES, f32)
    _fill_plan(offsets, wanted, blocks, places)
    return blocks, places


@kernel
def _fill_plan(parts: int, offsets: Array, wanted: Array, blocks: Array, places: Array) -> None:
    for part in prange(parts):
        low, high = share(len(offsets) - 1, part, parts)
        count, covered = 0, 0
        for window in range(low, high):
            for t in range(offsets[window], offsets[window + 1]):
                places[t] = t - offsets[window]
                if t >= covered and wanted[t]:
                    covered = min(t + LANES, offsets[high])
                    block = blocks[part, count]
                    block[0], block[1], block[2] = offsets[window], t, covered
                    count += 1


@inline
def _fetch_next(rows: Rows, head: int, first: int) -> None:
    """Start bringing a head's rows for the next block into the cache."""
    for t in range(first, first + LANES):
        for kind in range(rows.shape[1]):
            prefetch(rows, (t, kind, head))


@inline
def _to_lanes(rows: Rows, kind: int, head: int, first: int, stop: int, out: Array) -> None:
    """out[d, i] = entry d of token first + i."""
    for i in range(stop - first):
        for d in range(width_of(rows)):
            put(out, (0, d * LANES + i), entry_of_row(rows, (first + i, kind, head), d))


@inline
def _dots(qkv: Rows, kind: int, head: int, low: int, stop: int, lanes: Array, out: Array) -> None:
    """out[u - low, i] = lanes[:, i] · token u's key or value. Writes up to 3 rows too many."""
    for u in range(low, stop, 4):
        u1, u2, u3 = min(u + 1, stop - 1), min(u + 2, stop - 1), min(u + 3, stop - 1)
        s0 = s1 = s2 = s3 = filled(0, LANES)
        for d in range(len(lanes)):
            column = load(lanes, (0, d * LANES), LANES)
            s0 += entry_of_row(qkv, (u, kind, head), d) * column
            s1 += entry_of_row(qkv, (u1, kind, head), d) * column
            s2 += entry_of_row(qkv, (u2, kind, head), d) * column
            s3 += entry_of_row(qkv, (u3, kind, head), d) * column
        put(out, (u - low, 0), s0)
        put(out, (u - low + 1, 0), s1)
        put(out, (u - low + 2, 0), s2)
        put(out, (u - low + 3, 0), s3)


@inline
def _mix(weights: Array, qkv: Rows, kind: int, head: int, block: Any, out: Rows) -> None:
    """out[t, 0, head] = Σ_u (t's weight on u) (token u's key or value), for the block's tokens."""
    low, first, stop = block
    for t in range(first, stop, 2):
        one = other = zeros(qkv)
        for u in range(low, min(t + 2, stop)):
            one += entry(weights, (u - low, t - first)) * row(qkv, (u, kind, head))
            other += entry(weights, (u - low, t + 1 - first)) * row(qkv, (u, kind, head))
        put(out, (t, 0, head), one)
        if t + 1 < stop:
            put(out, (t + 1, 0, head), other)


@inline
def _spread(weights: Array, rows: Rows, head: int, block: Any, kind: int, dqkv: Rows) -> None:
    """dqkv[u, kind, head] += Σ_t (t's weight on u) rows[t, 0, head], for the block's keys."""
    low, first, stop = block
    for u in range(low, stop, 2):
        one = other = zeros(dqkv)
        for t in range(first, stop):
            one += entry(weights, (u - low, t - first)) * row(rows, (t, 0, head))
            other += entry(weights, (u + 1 - low, t - first)) * row(rows, (t, 0, head))
        add(dqkv, (u, kind, head), one)
        if u + 1 < stop:
            add(dqkv, (u + 1, kind, head), other)


@inline
def _if_visible(value: Any, otherwise: float, u: int, first: int, places: Array) -> Any:
    """`value` in the lanes whose token may see token u."""
    distance = load(_LANE_NUMBERS, 0, LANES) + (first - u)
    value = if_less(load(places, first, LANES), distance, otherwise, value)
    return if_less(distance, 0, otherwise, value)


@inline
def _place(u: int, head: int, first: int, weights: Rows) -> int:
    """The number, for dropout, of token `first`'s weight on token u, whatever LANES is."""
    longest = weights.shape[3] - LANES
    return (u * weights.shape[2] + head) * (longest + _SPARE_PLACES) + first - u


@kernel
def _forward(
    parts: int,
    qkv: Rows,
    biases: Array,
    blocks: Array,
    places: Array,
    softmax: bool,
    noise: Noise,
    weights: Rows,
    out: Rows,
) -> None:
    scale = f32(width_of(qkv) ** -0.5)
    for part in prange(len(blocks)):
        queries, dots = scratch(width_of(qkv), LANES), scratch(weights.shape[3] + 3, LANES)
        for b in range(blocks.shape[1]):
            low, first, stop = block = blocks[part, b, 0], blocks[part, b, 1], blocks[part, b, 2]
            for h in range(qkv.shape[2] if stop else 0):
                _fetch_next(qkv, h, stop)
                _to_lanes(qkv, QUERY, h, first, stop, queries)
                _dots(qkv, KEY, h, low, stop, queries, dots)
                top, norm = filled(-np.inf, LANES), filled(1, LANES)
                for u in range(low, stop):
                    bias = load(biases, (h, LANES + first - u), LANES)
                    dot = load(dots, (u - low, 0), LANES) * scale + bias
                    put(dots, (u - low, 0), dot)
                    top = larger(_if_visible(dot, -np.inf, u, first, places), top)
                if softmax:
                    mass = filled(0, LANES)
                    for u in range(low, stop):
                        weight = exp2((load(dots, (u - low, 0), LANES) - top) * LOG2_E)
                        put(dots, (u - low, 0), weight)
                        mass += _if_visible(weight, 0.0, u, first, places)
                    norm = 1 / mass
                for u in range(low, stop):
                    weight = load(dots, (u - low, 0), LANES) * norm
                    weight = _if_visible(weight, 0.0, u, first, places)
                    put(weights, (part, b, h, u - low), weight)
                    put(dots, (u - low, 0), dropped(weight, noise, _place(u, h, first, weights)))
                _mix(dots, qkv, VALUE, h, block, out)


@kernel
def _backward(
    parts: int,
    qkv: Rows,
    blocks: Array,
    places: Array,
    softmax: bool,
    noise: Noise,
    weights: Rows,
    grad: Rows,
    dqkv: Rows,
    dbiases: Array,
) -> None:
    scale, heads, keys = f32(width_of(qkv) ** -0.5), qkv.shape[2], weights.shape[3]
    for part in prange(len(blocks)):
        grads, kept = scratch(width_of(qkv), LANES), scratch(keys + 1, LANES)
        ddots, by_gap = scratch(keys + 3, LANES), scratch(heads * keys, LANES)
        for b in range(blocks.shape[1]):
            low, first, stop = block = blocks[part, b, 0], blocks[part, b, 1], blocks[part, b, 2]
            for t in range(first, stop):
                for h in range(heads):
                    put(dqkv, (t, KEY, h), zeros(dqkv))
                    put(dqkv, (t, VALUE, h), zeros(dqkv))
            for h in range(heads if stop else 0):
                _fetch_next(qkv, h, stop)
                _fetch_next(grad, h, stop)
                _fetch_next(dqkv, h, stop)
                for u in range(0, stop - low + LANES, 2):
                    prefetch(weights, (part, b + 1, h, u))
                _to_lanes(grad, QUERY, h, first, stop, grads)
                _dots(qkv, VALUE, h, low, stop, grads, ddots)
                mean = filled(0, LANES)
                for u in range(low, stop):
                    weight = row(weights, (part, b, h, u - low))
                    factor = dropped(filled(1, LANES), noise, _place(u, h, first, weights))
                    dweight = load(ddots, (u - low, 0), LANES) * factor
                    put(kept, (u - low, 0), weight * factor)
                    put(ddots, (u - low, 0), dweight)
                    mean += weight * dweight
                for u in range(low, stop):
                    ddot = load(ddots, (u - low, 0), LANES)
                    if softmax:
                        ddot = row(weights, (part, b, h, u - low)) * (ddot - mean)
                    ddot = _if_visible(ddot, 0.0, u, first, places)
                    ddot = if_less(load(_LANE_NUMBERS, 0, LANES), stop - first, ddot, 0)
                    add(by_gap, (h * keys + LANES + first - u, 0), ddot)
                    put(ddots, (u - low, 0), ddot * scale)
                _mix(ddots, qkv, KEY, h, block, dqkv)
                _spread(ddots, qkv, h, block, KEY, dqkv)
                _spread(kept, grad, h, block, VALUE, dqkv)
        for h in range(heads):
            for gap in range(keys):
                for lane in range(LANES):
                    dbiases[part, h, gap + lane] += by_gap[h * keys + gap, lane]
