"""SRNS: negatives of high score and high variance (Ding et al., NeurIPS 2020)."""

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from ..datasets.sequences import Sequences
from ..kernels.scores import highest, score
from .base import Sampler
from .own_loop import full_precision
from .step import Step


class SRNS(Sampler):
    """From a target's store, the item whose chance of beating it is high and has varied most."""

    name = "srns"
    space = {"store": (10, 20, 40), "tau": (0.5, 1, 2, 10), "alpha": (0.1, 1, 5, 10, 20, 50)}
    store: PositiveInt = 20
    fresh: PositiveInt = 20
    tau: PositiveFloat = 10.0
    alpha: NonNegativeFloat = 10.0
    warmup: PositiveInt = 50
    memory: PositiveInt = 5

    def prepare(self, train: Sequences, table: Tensor) -> None:
        table = full_precision(table)
        self.items = table.new_full((train.n_targets, self.store), -1, dtype=torch.int64)
        # Each recent epoch's queries and final table give any item's past scores.
        self.past_queries = table.new_zeros(self.memory, train.n_targets, table.shape[1])
        self.past_tables = table.new_zeros(self.memory, *table.shape)

    def select(self, step: Step) -> Tensor:
        items = self.items.index_select(0, step.ids)
        items = torch.where(items < 0, step.uniform(self.store), items)
        both = torch.cat([items, step.uniform(self.fresh)], 1)
        scores = step.score_with_target(both)

        chance = torch.sigmoid(scores[:, 1 : 1 + self.store] - scores[:, :1])
        weight = self.alpha * min(step.epoch / self.warmup, 1)
        negatives = items.gather(1, step.top(chance + weight * self.deviation(step, items)))

        # The highest of s/τ plus Gumbel noise are a draw without replacement ∝ exp(s/τ).
        keys = scores[:, 1:] / self.tau - step.rand(both.shape[1]).log_().neg_().log_()
        self.items.index_copy_(0, step.ids, both.gather(1, highest(keys, self.store)))
        self.past_queries[step.epoch % self.memory].index_copy_(0, step.ids, step.queries)
        return negatives

    def deviation(self, step: Step, items: Tensor) -> Tensor:
        """[targets, k]: the standard deviation of σ(s_j - s_i) over the remembered epochs."""
        if step.epoch == 0:
            return step.queries.new_zeros(items.shape)
        both = torch.cat([step.targets[:, None], items], 1)
        kept = min(step.epoch, self.memory)
        epochs = zip(self.past_queries[:kept], self.past_tables[:kept], strict=True)
        past = torch.stack([score(q.index_select(0, step.ids), table, both) for q, table in epochs])
        chances = torch.sigmoid(past[..., 1:] - past[..., :1])
        return (chances - chances.mean(0)).square_().mean(0).sqrt_()

    def end_epoch(self, epoch: int, table: Tensor) -> None:
        self.past_tables[epoch % self.memory] = table.detach()
