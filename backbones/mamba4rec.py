"""Mamba4Rec (Liu et al., 2024), on Mamba (Gu and Dao, 2023)."""

import math

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ..datasets.batches import Batch
from ..kernels import at_targets, convolution, one_node, selective_scan, silu
from .base import Backbone
from .layers import AddNorm, Blocks, Linear, Mixer


class Mamba4Rec(Backbone):
    """A selective state-space model."""

    name = "mamba4rec"
    cuda_graph = True
    states: PositiveInt = 16
    taps: PositiveInt = 4

    def build(self) -> None:
        self.norm = AddNorm(self.width)
        mixers: list[Mixer] = [
            Mamba(self.width, self.states, self.taps) for _ in range(self.layers)
        ]
        self.blocks = Blocks(mixers, self.width, inner_dropout=True)

    def forward(self, batch: Batch) -> Tensor:
        items = self.embed(batch)
        with one_node(when=self.blocks.only_kernels(batch)) as as_tensor:
            x = self.norm(torch.zeros_like(items), items, self.rate)
            return as_tensor(self.blocks(x, batch, self.rate))


class Mamba(Mixer):
    def __init__(self, width: int, states: int, taps: int) -> None:
        super().__init__()
        inner, rank = 2 * width, math.ceil(width / 16)
        self.to_x, self.to_gate = Linear(width, inner, False), Linear(width, inner, False)
        bound = taps**-0.5  # as a depthwise torch.nn.Conv1d starts
        self.taps = nn.Parameter(torch.empty(taps, inner).uniform_(-bound, bound))
        self.taps_bias = nn.Parameter(torch.empty(inner).uniform_(-bound, bound))
        self.select, self.to_delta = Linear(inner, rank + 2 * states, False), Linear(rank, inner)
        self.log_rates = nn.Parameter(torch.arange(1.0, states + 1).log()[:, None].repeat(1, inner))
        self.skip = nn.Parameter(torch.ones(inner))
        self.out = Linear(inner, width, False)

    def forward(self, x: Tensor, batch: Batch, rate: float, last: bool) -> Tensor:
        u = silu(convolution(self.to_x(x), self.taps, batch), self.taps_bias)
        a, gate = -self.log_rates.exp(), self.to_gate(x)
        y = selective_scan(u, self.select(u), gate, self.to_delta, a, self.skip, batch)
        return self.out(at_targets(y, batch) if last else y)

    def only_kernels(self, batch: Batch) -> bool:
        return True
