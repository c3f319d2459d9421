"""A sampler with weights of its own, for the study beside it."""

import torch
from torch import Tensor, nn

from nsbench.datasets import Sequences
from nsbench.samplers import Sampler, Step


class Ours(Sampler):
    """Softmax over a pool, with a learned bias for each item to absorb its popularity."""

    name = "ours"
    title = "Ours"
    own_loss = True
    space = {"alpha": [0.25, 0.5, 1, 2]}
    pool: int = 100
    alpha: float = 1.0  # the weight of the bias

    def prepare(self, train: Sequences, table: Tensor) -> None:
        self.bias = nn.Parameter(table.new_zeros(train.n_items))

    def loss(self, step: Step) -> Tensor:
        step.negatives = step.uniform(self.pool)
        items = torch.cat([step.targets[:, None], step.negatives], 1)
        logits = step.score(items) + self.alpha * self.bias[items]
        step.log["bias_size"] = self.bias.abs().mean()
        return -logits.log_softmax(1)[:, 0].mean()
