"""Causal attention. A program has one token and one head, and a row for each distance back."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...datasets.batches import Batch
from .launch import launch, new_seed, tile


def attention(
    qkv: Tensor, bias: Tensor | None, batch: Batch, heads: int, softmax: bool, rate: float
) -> Tensor:
    """[tokens, 3 * width] -> [tokens, width]."""
    size = qkv.shape[1] // (3 * heads)
    rows = tile(max(batch.longest, 64))
    settings = {
        "rate": float(rate),
        "distances": 0 if bias is None else bias.shape[1],
        "HEADS": heads,
        "SIZE": size,
        "SOFTMAX": softmax,
        "COLUMNS": tile(size),
        "ROWS": rows,
        "num_warps": 2 if rows * size <= 2048 else 8,
    }
    bias = qkv.new_empty(1) if bias is None else bias
    seed = new_seed(qkv) if rate else batch.offsets
    return _Attention.apply(qkv, bias, batch.places, seed, settings)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *inputs, ctx.settings = arguments
        qkv = inputs[0]
        out = qkv.new_empty(len(qkv), qkv.shape[1] // 3)
        launch(_attend, (len(qkv), ctx.settings["HEADS"]), *inputs, out, None, None, **ctx.settings)
        ctx.save_for_backward(*inputs)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        qkv, bias, *_ = inputs = ctx.saved_tensors
        results = qkv.new_zeros(qkv.shape), bias.new_zeros(bias.shape)
        programs = len(qkv), ctx.settings["HEADS"]
        launch(_attend, programs, *inputs, *grads, *results, **ctx.settings)
        return *results, None, None, None


@triton.jit(do_not_specialize=["seed", "distances"])
def _attend(
    qkv: tl.tensor,
    bias: tl.tensor,
    places: tl.tensor,
    seed: tl.tensor,
    out: tl.tensor,
    dqkv: tl.tensor,
    dbias: tl.tensor,
    rate: tl.tensor,
    distances: tl.tensor,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    SOFTMAX: tl.constexpr,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """Writes `out`. Given `dqkv`, it finds the weights again, and `out` holds the gradient."""
    token, head = tl.program_id(0).to(tl.int64), tl.program_id(1)
    width: tl.constexpr = HEADS * SIZE
    scale: tl.constexpr = SIZE**-0.5
    distance, column = tl.arange(0, ROWS), tl.arange(0, COLUMNS)
    visible = distance <= tl.load(places + token)
    inside = visible[:, None] & (column < SIZE)[None, :]
    own = token * 3 * width + head * SIZE + column
    keys = own[None, :] - distance[:, None] * 3 * width + width
    biases, biased = head * distances + distance, visible & (distance < distances)

    q = tl.load(qkv + own, column < SIZE, 0) * scale
    k, v = tl.load(qkv + keys, inside, 0), tl.load(qkv + keys + width, inside, 0)
    weights = tl.sum(k * q[None, :], 1) + tl.load(bias + biases, biased, 0)
    if SOFTMAX:
        weights = tl.where(visible, weights, -float("inf"))
        weights = tl.exp(weights - tl.max(weights, 0))
        weights /= tl.sum(weights, 0)
    kept = tl.full([ROWS], 1, tl.float32)
    if rate > 0:
        draws = tl.rand(tl.load(seed) + token, head * ROWS + distance)
        kept = tl.where(draws < rate, 0, 1 / (1 - rate))

    result = out + token * width + head * SIZE + column
    if dqkv is None:
        tl.store(result, tl.sum((weights * kept)[:, None] * v, 0), column < SIZE)
    else:
        grad = tl.load(result, column < SIZE, 0)[None, :]
        dweights = tl.sum(v * grad, 1) * kept
        if SOFTMAX:
            dweights = weights * (dweights - tl.sum(weights * dweights, 0))
        tl.store(dqkv + own, tl.sum(dweights[:, None] * k, 0) * scale, column < SIZE)
        tl.atomic_add(dqkv + keys, dweights[:, None] * q[None, :], inside, sem="relaxed")
        tl.atomic_add(dqkv + keys + width, (weights * kept)[:, None] * grad, inside, sem="relaxed")
        tl.atomic_add(dbias + biases, dweights, biased, sem="relaxed")
