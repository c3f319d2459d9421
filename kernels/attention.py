"""Causal attention inside each window of a batch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..datasets.batches import Batch
from .jit import LOG2_E, ONE, ZERO, Array, f32, fused, kernel, partial_sums, prange
from .vectors import Rows, add, exp2, put, row, total, zeros


def attention(
    qkv: Tensor, bias: Tensor | None, noise: Tensor, batch: Batch, softmax: bool
) -> Tensor:
    """[tokens, 3, heads, size] -> [tokens, heads, size].

    Token t's weight on token u is q·k / √size + bias[head, t - u], through a softmax or as it is,
    times `noise` [tokens, heads, longest].
    """
    if bias is None:
        bias = qkv.new_zeros(qkv.shape[2], batch.longest)
    if fused(qkv):
        return _Attention.apply(qkv, bias, noise, batch.offsets, softmax)
    q, k, v = batch.to_grid(qkv).permute(2, 0, 3, 1, 4)  # each [windows, heads, longest, size]
    weights = q @ k.mT * q.shape[-1] ** -0.5 + by_distance(bias, batch.longest)
    later = torch.ones_like(weights[0, 0], dtype=torch.bool).triu(1)
    weights = weights.masked_fill(later, -torch.inf).softmax(-1) if softmax else weights.tril()
    return batch.from_grid((weights * batch.to_grid(noise).transpose(1, 2) @ v).transpose(1, 2))


def by_distance(bias: Tensor, length: int) -> Tensor:
    """[heads, length, length]: bias[head, |t - u|]."""
    places = torch.arange(length, device=bias.device)
    return bias[:, (places[:, None] - places).abs()]


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, qkv: Tensor, bias: Tensor, noise: Tensor, offsets: Tensor, softmax: bool
    ) -> Tensor:
        out, weights = torch.empty(len(qkv), *qkv.shape[2:]), torch.empty(noise.shape)
        _forward(qkv, bias, noise, offsets, weights, softmax, out)
        ctx.save_for_backward(qkv, noise, offsets, weights)
        ctx.softmax, ctx.bias_shape = softmax, bias.shape
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        dqkv = torch.empty(ctx.saved_tensors[0].shape)
        dbias = partial_sums(*ctx.bias_shape)
        _backward(*ctx.saved_tensors, ctx.softmax, grads[0], dqkv, dbias)
        return dqkv, dbias.sum(0), None, None, None


@kernel
def _forward(
    parts: int,
    qkv: Rows,
    bias: Array,
    noise: Array,
    offsets: Array,
    weights: Array,
    softmax: bool,
    out: Rows,
) -> None:
    scale = f32((4 / qkv.itemsize) ** 0.5)
    for part in prange(parts):
        for window in range(np.int64(part), len(offsets) - 1, parts):
            first = offsets[window]
            for t in range(first, offsets[window + 1]):
                for h in range(out.shape[1]):
                    span, top, q = t - first + 1, f32(-np.inf), row(qkv, (t, 0, h)) * scale
                    for u in range(span):
                        dot = total(q * row(qkv, (first + u, 1, h))) + bias[h, span - 1 - u]
                        weights[t, h, u] = dot
                        top = dot if dot > top else top
                    norm = ONE
                    if softmax:
                        mass = ZERO
                        for u in range(span):
                            weights[t, h, u] = w = exp2((weights[t, h, u] - top) * LOG2_E)
                            mass += w
                        norm = ONE / mass
                    mixed = zeros(out)
                    for u in range(span):
                        weights[t, h, u] = w = weights[t, h, u] * norm
                        mixed += w * noise[t, h, u] * row(qkv, (first + u, 2, h))
                    put(out, (t, h), mixed)


@kernel
def _backward(
    parts: int, qkv: Rows, noise: Array, offsets: Array, weights: Array, softmax: bool,
    grad: Rows, dqkv: Rows, dbias: Array,
) -> None:  # fmt: skip
    scale = f32((4 / qkv.itemsize) ** 0.5)
    for part in prange(parts):
        dweights = np.empty(weights.shape[2], np.float32)
        for window in range(np.int64(part), len(offsets) - 1, parts):
            first = offsets[window]
            for t in range(first, offsets[window + 1]):
                for h in range(grad.shape[1]):
                    span, mean, g = t - first + 1, ZERO, row(grad, (t, h))
                    put(dqkv, (t, 1, h), zeros(dqkv))
                    put(dqkv, (t, 2, h), zeros(dqkv))
                    for u in range(span):
                        value = first + u, 2, h
                        dweights[u] = total(g * row(qkv, value)) * noise[t, h, u]
                        mean += dweights[u] * weights[t, h, u]
                        add(dqkv, value, weights[t, h, u] * noise[t, h, u] * g)
                    q, dq = row(qkv, (t, 0, h)) * scale, zeros(dqkv)
                    for u in range(span):
                        key = first + u, 1, h
                        ddot = weights[t, h, u] * (dweights[u] - mean) if softmax else dweights[u]
                        dbias[part, h, span - 1 - u] += ddot
                        dq += ddot * row(qkv, key)
                        add(dqkv, key, ddot * q)
                    put(dqkv, (t, 0, h), dq * scale)
