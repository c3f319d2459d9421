"""A causal filter for each channel. A program has a run of tokens and a group of channels."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...datasets.batches import Batch
from .launch import launch

TOKENS, GROUP = tl.constexpr(16), tl.constexpr(64)


def convolution(x: Tensor, taps: Tensor, batch: Batch) -> Tensor:
    """[tokens, channels], with zeros before each window's start."""
    return _Convolution.apply(x, taps, batch.places)


def _programs(x: Tensor) -> tuple[int, int]:
    return -(-len(x) // TOKENS.value), -(-x.shape[1] // GROUP.value)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Tensor, places: Tensor) -> Tensor:
        out = x.new_empty(x.shape)
        launch(_forward, _programs(x), x, taps, places, out, len(x), *taps.shape)
        ctx.save_for_backward(x, taps, places)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        x, taps, _ = inputs = ctx.saved_tensors
        results = x.new_empty(x.shape), taps.new_zeros(taps.shape)
        launch(_backward, _programs(x), *inputs, *grads, *results, len(x), *taps.shape)
        return *results, None


@triton.jit
def _my_tile(channels: tl.tensor) -> tuple[tl.tensor, ...]:
    token = tl.program_id(0).to(tl.int64) * TOKENS + tl.arange(0, TOKENS)[:, None]
    channel = tl.program_id(1) * GROUP + tl.arange(0, GROUP)[None, :]
    return token, channel, token * channels + channel


@triton.jit(do_not_specialize=["tokens", "lags"])
def _forward(
    x: tl.tensor,
    taps: tl.tensor,
    places: tl.tensor,
    out: tl.tensor,
    tokens: tl.tensor,
    lags: tl.tensor,
    channels: tl.tensor,
) -> None:
    token, channel, entries = _my_tile(channels)
    real, place = channel < channels, tl.load(places + token, token < tokens, -1)
    total = tl.zeros([TOKENS, GROUP], tl.float32)
    for lag in range(lags):
        tap = tl.load(taps + lag * channels + channel, real, 0)
        total += tap * tl.load(x + entries - lag * channels, real & (lag <= place), 0)
    tl.store(out + entries, total, real & (token < tokens))


@triton.jit(do_not_specialize=["tokens", "lags"])
def _backward(
    x: tl.tensor,
    taps: tl.tensor,
    places: tl.tensor,
    grad: tl.tensor,
    dx: tl.tensor,
    dtaps: tl.tensor,
    tokens: tl.tensor,
    lags: tl.tensor,
    channels: tl.tensor,
) -> None:
    token, channel, entries = _my_tile(channels)
    real = channel < channels
    own = tl.load(x + entries, real & (token < tokens), 0)
    total = tl.zeros([TOKENS, GROUP], tl.float32)
    for lag in range(lags):
        reads_it = lag <= tl.load(places + token + lag, token + lag < tokens, -1)
        later = tl.load(grad + entries + lag * channels, real & reads_it, 0)
        total += later * tl.load(taps + lag * channels + channel, real, 0)
        dtap = tl.sum(later * own, 0, keep_dims=True)
        tl.atomic_add(dtaps + lag * channels + channel, dtap, real, sem="relaxed")
    tl.store(dx + entries, total, real & (token < tokens))
