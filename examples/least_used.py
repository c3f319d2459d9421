"""With state: python run_benchmark.py --plugin examples/least_used.py --samplers least-used"""

import torch
from torch import Tensor

from nsbench.datasets import Sequences
from nsbench.samplers import Sampler, Step


class LeastUsed(Sampler):
    """A high-scoring candidate that has seldom been a negative of late."""

    name = "least-used"
    space = {"penalty": [0.01, 0.1, 1]}
    pool: int = 10
    penalty: float = 0.1

    def prepare(self, train: Sequences, table: Tensor) -> None:
        self.uses = table.new_zeros(train.n_items)

    def select(self, step: Step) -> Tensor:
        items = step.uniform(self.pool)
        chosen = items.gather(1, step.top(step.score(items) - self.penalty * self.uses[items]))
        self.uses += torch.bincount(chosen[:, 0], minlength=step.n_items)
        return chosen

    def end_epoch(self, epoch: int, table: Tensor) -> None:
        self.uses *= 0.5
