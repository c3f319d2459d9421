"""Layers that several backbones share."""

from typing import Literal

import torch
from torch import Tensor, nn

from ..datasets.batches import Batch
from ..kernels import add_norm, dropout, dropout_noise, feed_forward, look_up
from .base import INIT_STD, Backbone


def linear(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.normal_(layer.weight, std=INIT_STD)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


class AddNorm(nn.Module):
    """LayerNorm(x + dropout(y))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, y: Tensor, rate: float) -> Tensor:
        return add_norm(x, y, dropout_noise(y, y.shape, rate), self.weight, self.bias)


class Block(nn.Module):
    """A layer that mixes tokens, `mix(x, batch, rate)`, then a feed-forward layer."""

    def __init__(self, mix: nn.Module, width: int, inner_dropout: bool) -> None:
        super().__init__()
        self.mix, self.inner_dropout = mix, inner_dropout
        self.up, self.down = linear(width, 4 * width), linear(4 * width, width)
        self.mix_norm, self.feed_norm = AddNorm(width), AddNorm(width)

    def forward(self, x: Tensor, batch: Batch, rate: float, last: bool) -> Tensor:
        mixed = self.mix(x, batch, rate)
        if last:  # Nothing reads the other tokens from here on.
            x, mixed = batch.at_targets(x), batch.at_targets(mixed)
        x = self.mix_norm(x, mixed, rate)
        noise = None
        if self.inner_dropout and rate:
            noise = dropout_noise(x, (len(x), self.up.out_features), rate)
        return self.feed_norm(x, feed_forward(x, self.up, noise, self.down), rate)


class Blocks(nn.ModuleList):
    """[tokens, width] -> [targets, width]."""

    def __init__(self, mixers: list[nn.Module], width: int, inner_dropout: bool = False) -> None:
        super().__init__(Block(mix, width, inner_dropout) for mix in mixers)

    def forward(self, x: Tensor, batch: Batch, rate: float) -> Tensor:
        for depth, block in enumerate(self, 1):
            x = block(x, batch, rate, last=depth == len(self))
        return x


class PositionalBackbone(Backbone):
    """dropout(LayerNorm(item + position)), then blocks around the subclass's `mixer`."""

    defaults_when = {"schedule=prefix": {"positions": "absolute"}}
    positions: Literal["distance", "absolute"] = "distance"
    """`distance`: all tokens share one position vector, and attention learns a bias by distance.
    `absolute`: each of the batch's positions has a vector."""

    def mixer(self) -> nn.Module:
        raise NotImplementedError

    def build(self) -> None:
        count = self.window if self.positions == "absolute" else 1
        # Stored weights call the vectors `positions`. As an attribute, that name is the option's.
        self._parameters["positions"] = nn.Parameter(torch.randn(count, self.width) * INIT_STD)
        self.norm = AddNorm(self.width)
        self.blocks = Blocks([self.mixer() for _ in range(self.layers)], self.width)

    @property
    def position_vectors(self) -> Tensor:
        vectors = self._parameters["positions"]
        assert vectors is not None
        return vectors

    @property
    def distances(self) -> int:
        """The number of distances for which a head of attention learns a bias."""
        return self.window if self.positions == "distance" else 0

    def forward(self, batch: Batch) -> Tensor:
        places = batch.positions if self.positions == "absolute" else torch.zeros_like(batch.items)
        x = self.norm(self.embed(batch), look_up(self.position_vectors, places), 0)
        return self.blocks(dropout(x, self.rate), batch, self.rate)


class Heads(nn.Module):
    """The projections of multi-head attention, and each head's bias by distance."""

    def __init__(self, width: int, heads: int, distances: int = 0) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"width {width} is not a multiple of heads {heads}")
        self.heads = heads
        self.qkv, self.out = linear(width, 3 * width), linear(width, width)
        self.distance_bias = nn.Parameter(torch.zeros(heads, distances)) if distances else None

    def project(self, x: Tensor) -> Tensor:
        """[tokens, width] -> [tokens, 3, heads, width / heads]."""
        return self.qkv(x).view(len(x), 3, self.heads, -1)
