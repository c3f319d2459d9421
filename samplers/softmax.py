"""Reference rows that replace the ranking loss with one over many negatives."""

from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

from ..datasets.sequences import Sequences
from ..kernels.softmax import full_cross_entropy
from .base import Sampler
from .step import Step


class Softmax(Sampler):
    """Cross-entropy of the target against a uniform pool."""

    name = "softmax"
    own_loss = True
    pool: PositiveInt = 100

    def loss(self, step: Step) -> Tensor:
        step.negatives = step.uniform(self.pool)
        return cross_entropy(step.score_with_target(step.negatives), torch.zeros_like(step.targets))


class FullSoftmax(Sampler):
    """Cross-entropy of the target against every item outside its history."""

    name = "full-softmax"
    own_loss = True

    def loss(self, step: Step) -> Tensor:
        return full_cross_entropy(step.queries, step.table, step.targets, step.history)


class InBatch(Sampler):
    """Cross-entropy against the batch's other targets, less log frequency (Yi et al., 2019)."""

    name = "in-batch"
    own_loss = True

    def prepare(self, train: Sequences, table: Tensor) -> None:
        self.log_counts = torch.tensor(train.counts(), device=table.device).clamp(min=1).log()

    def loss(self, step: Step) -> Tensor:
        rows = torch.arange(len(step), device=step.targets.device)
        masked = step.seen(step.targets.expand(len(step), -1), later=True).fill_diagonal_(False)
        columns = step.table.index_select(0, step.targets)
        logits = torch.addmm(-self.log_counts[step.targets], step.queries, columns.T)
        return cross_entropy(logits.masked_fill_(masked, -torch.inf), rows)


class GBCE(Sampler):
    """Binary cross-entropy, calibrated for sampling (Petrov and Macdonald, RecSys 2023)."""

    name = "gbce"
    own_loss = True
    negatives: PositiveInt = 100
    calibration: Annotated[float, Field(ge=0, le=1)] = 0.75

    def loss(self, step: Step) -> Tensor:
        step.negatives = step.uniform(self.negatives)
        scores = step.score_with_target(step.negatives)
        beta = 1 - self.calibration * (1 - self.negatives / (step.n_items - 1))
        total = beta * softplus(-scores[:, 0]) + softplus(scores[:, 1:]).sum(1)
        return total.mean() / (self.negatives + 1)
