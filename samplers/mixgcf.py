"""MixGCF (Huang et al., KDD 2021). An item has one embedding here, so no hops are mixed."""

import torch
from pydantic import PositiveInt
from torch import Tensor

from .dns import DNS, TOP_M
from .step import Step


class MixGCF(DNS):
    """DNS's negative, mixed with the target's embedding by a uniform share."""

    name = "mixgcf"

    def loss(self, step: Step) -> Tensor:
        with torch.no_grad():
            step.negatives = self.select(step)
        scores = step.score_with_target(step.negatives)
        positive, negative = scores[:, :1], scores[:, 1:]
        share = step.rand(1)
        # A score is linear in the embedding, so mixing scores is mixing embeddings.
        return step.ranking_loss(positive, share * positive + (1 - share) * negative)


class MixGCFPlus(MixGCF):
    """MixGCF on DNS+'s negative."""

    name = "mixgcf+"
    space = {"m": TOP_M}
    m: PositiveInt = 10
