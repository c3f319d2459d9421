"""BNS: Bayesian negative sampling (Liu and Wang, ICDE 2023).

The share of items that a candidate outscores is estimated on a pool, not on the whole catalogue.
"""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from ..datasets.sequences import Sequences
from .base import Sampler
from .step import Step


class BNS(Sampler):
    """The candidate of least risk: informative, and likely to be a true negative."""

    name = "bns"
    space = {"candidates": (3, 5, 10, 15), "weight": (0.1, 1, 5, 10, 15)}
    candidates: PositiveInt = 5
    pool: PositiveInt = 100
    weight: NonNegativeFloat = 5.0  # λ

    def prepare(self, train: Sequences, table: Tensor) -> None:
        self.prior = torch.tensor(train.counts() / len(train.events), device=table.device).float()

    def select(self, step: Step) -> Tensor:
        items = step.uniform(self.candidates)
        both = step.score_with_target(items)
        scores, others = both[:, 1:], step.score(step.uniform(self.pool))
        outscored = (others[:, None] < scores[:, :, None]).float().mean(2)  # F
        prior = self.prior[items]
        if_true, if_false = (1 - outscored) * (1 - prior), outscored * prior
        # An item that tops the pool and has no training event gives 0 / 0; the limit is 1.
        true_negative = (if_true / (if_true + if_false)).nan_to_num(1.0)
        risk = torch.sigmoid(scores - both[:, :1]) * (1 - (1 + self.weight) * true_negative)
        return items.gather(1, step.top(-risk))
