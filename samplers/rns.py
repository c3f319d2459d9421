"""Negatives that ignore the model: uniform, or by popularity."""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from ..datasets.sequences import Sequences
from .base import Sampler
from .step import Step


class RNS(Sampler):
    """One uniform item."""

    name = "rns"
    negatives: PositiveInt = 1

    def select(self, step: Step) -> Tensor:
        return step.uniform(self.negatives)


class RNS100(RNS):
    """The whole pool of 100 uniform items."""

    name = "rns-100"
    negatives: PositiveInt = 100


class PNS(Sampler):
    """One item ∝ count^0.75 (Mikolov et al., NIPS 2013)."""

    name = "pns"
    power: NonNegativeFloat = 0.75

    def prepare(self, train: Sequences, table: Tensor) -> None:
        self.weights = torch.tensor(train.counts(), device=table.device).float() ** self.power

    def select(self, step: Step) -> Tensor:
        return step.weighted(self.weights)
