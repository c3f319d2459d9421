"""Mixed negatives with a corrected logQ term (Khrylchenko et al., RecSys 2025)."""

import torch
from pydantic import PositiveInt
from torch import Tensor

from ..datasets.sequences import Sequences
from .base import Sampler
from .step import Step

MASKED = -1e4
"""A logit that adds nothing, and unlike -inf leaves a row of them finite."""


class Mixed(Sampler):
    """Uniform and in-batch negatives that the step shares, each over its chance of being drawn."""

    name = "mixed"
    own_loss = True
    space = {"uniform": (32, 128, 512), "in_batch": (32, 128, 512)}
    uniform: PositiveInt = 128
    in_batch: PositiveInt = 128

    def prepare(self, train: Sequences, table: Tensor) -> None:
        self.counts = torch.tensor(train.counts(), device=table.device).clamp(min=1).float()
        self.total = len(train.events)

    def draw(self, step: Step) -> tuple[Tensor, Tensor]:
        """[1, k] items, and which places are empty because the batch has too few targets."""
        # Each distinct target gets one random key above 0, and the highest keys are drawn.
        keys = torch.zeros_like(self.counts).index_fill_(0, step.targets, 1)
        keys *= 1 - torch.rand(step.n_items, device=keys.device, generator=step.generator)
        keys, from_batch = keys.topk(min(self.in_batch, step.n_items))
        uniform = step.shared(self.uniform)[0]
        empty = torch.cat([torch.zeros_like(uniform, dtype=torch.bool), keys == 0])
        return torch.cat([uniform, from_batch])[None], empty[None]

    def loss(self, step: Step) -> Tensor:
        items, empty = self.draw(step)
        positive = step.score(step.targets[:, None])[:, 0]
        logits = step.score(items) - self.counts[items].log()
        logits = logits.masked_fill(step.seen(items) | empty, MASKED)
        log_z = logits.logsumexp(1) + (self.total - self.counts[step.targets]).log()
        weight = torch.sigmoid(log_z - (~empty).sum().log() - positive).detach()
        return (weight * (log_z - positive)).mean()
