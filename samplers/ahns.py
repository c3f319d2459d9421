"""AHNS: negatives of adaptive hardness (Lai et al., AAAI 2024)."""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from .base import Sampler
from .step import Step

GUARD = 1e-6


class AHNS(Sampler):
    """The candidate whose score is nearest β / (the target's score + α)."""

    name = "ahns"
    pool: PositiveInt = 32
    alpha: float = 1.0
    beta: PositiveFloat = 0.1

    def select(self, step: Step) -> Tensor:
        pool = step.uniform(self.pool)
        scores = step.score_with_target(pool)
        shifted = scores[:, :1] + self.alpha
        aim = self.beta / torch.where(shifted.abs() < GUARD, GUARD, shifted)
        return pool.gather(1, step.top(-(scores[:, 1:] - aim).abs()))
