"""Softmax-v: hard negatives by a temperature that follows the losses (Shi et al., WWW 2023)."""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import softplus

from .base import Sampler
from .step import Step

LEAST_TEMPERATURE = 1e-8
"""Where all losses are equal, so are their weights."""


class SoftmaxV(Sampler):
    """The pool's pairwise losses, weighted by their softmax at a temperature of √(Var / 2ρ)."""

    name = "softmax-v"
    own_loss = True
    space = {"rho": (0.1, 0.5, 1, 2, 10)}
    pool: PositiveInt = 200
    rho: PositiveFloat = 1.0

    def loss(self, step: Step) -> Tensor:
        step.negatives = step.uniform(self.pool)
        scores = step.score_with_target(step.negatives)
        losses = softplus(scores[:, 1:] - scores[:, :1])  # [targets, pool]
        with torch.no_grad():
            variance = (losses - losses.mean(1, keepdim=True)).square().mean(1, keepdim=True)
            temperature = (variance / (2 * self.rho)).sqrt().clamp(min=LEAST_TEMPERATURE)
            weights = (losses / temperature).softmax(1)
        return (weights * losses).sum() / len(step)
