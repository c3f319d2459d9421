"""DENS: disentangled negative sampling (Lai et al., WSDM 2023).

It has neither the graph layers nor the L2 term of its authors' code.
"""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding, softplus

from ..datasets.sequences import Sequences
from .base import Sampler
from .step import Step


class DENS(Sampler):
    """Learned gates split an item into what is relevant to the user, and the rest."""

    name = "dens"
    space = {"candidates": (2, 6, 16, 32), "gamma": (0.1, 0.3, 0.5, 1)}
    candidates: PositiveInt = 6
    gamma: NonNegativeFloat = 0.3
    warmup: PositiveInt = 100

    def prepare(self, train: Sequences, table: Tensor) -> None:
        width = table.shape[1]
        maps = [nn.Linear(width, width, device=table.device) for _ in range(4)]
        self.item_gate, self.user_gate, self.negative_gate, self.positive_gate = maps

    def loss(self, step: Step) -> Tensor:
        query = step.queries[:, None]  # [targets, 1, width], as are `target` and `relevant`
        target = embedding(step.targets[:, None], step.table)
        relevant = target * torch.sigmoid(self.item_gate(target) + self.user_gate(query))
        context = self.positive_gate(relevant)

        def relevant_score(items: Tensor) -> Tensor:
            rows = embedding(items, step.table)
            return (query * rows * torch.sigmoid(self.negative_gate(rows) + context)).sum(2)

        with torch.no_grad():
            pool, easing = step.uniform(self.candidates), 1 - min(1, step.epoch / self.warmup)
            step.negatives = pool.gather(
                1, step.top(easing * step.score(pool) - relevant_score(pool))
            )

        s_i, s_j = step.score_with_target(step.negatives).split(1, dim=1)
        a_i, a_j = (query * relevant).sum(2), relevant_score(step.negatives)
        b_i, b_j = s_i - a_i, s_j - a_j
        contrast = softplus(torch.cat([b_i - a_i, a_j - b_j, a_j - a_i, b_i - b_j], 1)).mean()
        step.log["contrast_loss"] = contrast
        return step.ranking_loss(s_i, s_j) + self.gamma * contrast
