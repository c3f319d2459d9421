"""Layers that several backbones share."""

from typing import Literal

import torch
from torch import Tensor, nn

from ..datasets.batches import Batch
from ..kernels import add_norm, at_targets, dropout, feed_forward, linear, look_up, one_node
from .base import INIT_STD, Backbone


class Linear(nn.Linear):
    """A linear layer that runs as a kernel, and starts at N(0, 0.02²) with a bias of zero."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=INIT_STD)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class AddNorm(nn.Module):
    """LayerNorm(x + dropout(y))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, y: Tensor, rate: float) -> Tensor:
        return add_norm(x, y, self.weight, self.bias, rate)


def weight_and_bias(layer: Linear | AddNorm) -> tuple[Tensor, Tensor]:
    return layer.weight, layer.bias


class Mixer(nn.Module):
    """The layer of a block in which tokens read each other."""

    def forward(self, x: Tensor, batch: Batch, rate: float, last: bool) -> Tensor:
        """[tokens, width] -> [tokens, width], or in the `last` block [targets, width]."""
        raise NotImplementedError

    def only_kernels(self, batch: Batch) -> bool:
        """Whether `forward` gives x to kernels alone, so that it can run inside `one_node`."""
        return False


class Block(nn.Module):
    """A mixer, then a feed-forward layer."""

    def __init__(self, mix: Mixer, width: int, inner_dropout: bool) -> None:
        super().__init__()
        self.mix, self.inner_dropout = mix, inner_dropout
        self.up, self.down = Linear(width, 4 * width), Linear(4 * width, width)
        self.mix_norm, self.feed_norm = AddNorm(width), AddNorm(width)

    def forward(self, x: Tensor, batch: Batch, rate: float, last: bool) -> Tensor:
        mixed = self.mix(x, batch, rate, last)
        return feed_forward(
            at_targets(x, batch) if last else x,
            mixed,
            first_norm=weight_and_bias(self.mix_norm),
            up=weight_and_bias(self.up),
            down=weight_and_bias(self.down),
            last_norm=weight_and_bias(self.feed_norm),
            rate=rate,
            inner_rate=rate if self.inner_dropout else 0,
        )


class Blocks(nn.ModuleList):
    """[tokens, width] -> [targets, width]."""

    def __init__(self, mixers: list[Mixer], width: int, inner_dropout: bool = False) -> None:
        super().__init__(Block(mix, width, inner_dropout) for mix in mixers)
        self.mixers = mixers

    def forward(self, x: Tensor, batch: Batch, rate: float) -> Tensor:
        for depth, block in enumerate(self, 1):
            x = block(x, batch, rate, last=depth == len(self))
        return x

    def only_kernels(self, batch: Batch) -> bool:
        return all(mix.only_kernels(batch) for mix in self.mixers)


class PositionalBackbone(Backbone):
    """dropout(LayerNorm(item + position)), then blocks around the subclass's `mixer`."""

    defaults_when = {"schedule=prefix": {"positions": "absolute"}}
    positions: Literal["distance", "absolute"] = "distance"
    """`distance`: all tokens share one position vector, and attention learns a bias by distance.
    `absolute`: each of the batch's positions has a vector."""

    def mixer(self) -> Mixer:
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
        items = self.embed(batch)
        with one_node(when=self.blocks.only_kernels(batch)) as as_tensor:
            x = dropout(self.norm(items, look_up(self.position_vectors, places), 0), self.rate)
            return as_tensor(self.blocks(x, batch, self.rate))


class Heads(Mixer):
    """The projections of multi-head attention, and each head's bias by distance."""

    def __init__(self, width: int, heads: int, distances: int = 0) -> None:
        super().__init__()
        if width % heads:
            raise ValueError(f"width {width} is not a multiple of heads {heads}")
        self.heads = heads
        self.qkv, self.out = Linear(width, 3 * width), Linear(width, width)
        self.distance_bias = nn.Parameter(torch.zeros(heads, distances)) if distances else None
