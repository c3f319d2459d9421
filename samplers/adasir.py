"""AdaSIR: adaptive sampling by importance resampling (Chen et al., WWW 2022)."""

import torch
from pydantic import PositiveInt
from torch import Tensor

from ..datasets.sequences import Sequences
from ..kernels.draws import columns
from .base import Sampler
from .own_loop import full_precision
from .step import Step


class AdaSIR(Sampler):
    """A uniform draw from a store that each target refreshes by softmax resampling."""

    name = "adasir"
    space = {"store": (5, 10, 20, 50), "negatives": (1, 2, 5, 10)}
    store: PositiveInt = 10
    candidates: PositiveInt = 200
    negatives: PositiveInt = 1

    def prepare(self, train: Sequences, table: Tensor) -> None:
        self.items = table.new_full((train.n_targets, self.store), -1, dtype=torch.int64)
        # The chance with which each was resampled
        self.chances = full_precision(table.new_ones(train.n_targets, self.store))

    def resample(self, step: Step) -> tuple[Tensor, Tensor]:
        pool = step.uniform(self.candidates)
        chances = step.score(pool).softmax(1)
        kept = columns(chances, self.store, step.generator)
        return pool.gather(1, kept), chances.gather(1, kept)

    def loss(self, step: Step) -> Tensor:
        with torch.no_grad():
            new_items, new_chances = self.resample(step)
            fill = self.resample(step) if step.epoch == 0 else (new_items, new_chances)
            empty = self.items[step.ids, :1] < 0
            items = torch.where(empty, fill[0], self.items[step.ids])
            chances = torch.where(empty, fill[1], self.chances[step.ids])

            drawn = step.randint(self.store, self.negatives)
            negatives, weights = items.gather(1, drawn), None
            if self.negatives > 1:
                weights = (step.score(negatives) - chances.gather(1, drawn).log()).softmax(1)

            kept = step.randint(2 * self.store, self.store)
            self.items[step.ids] = torch.cat([items, new_items], 1).gather(1, kept)
            self.chances[step.ids] = torch.cat([chances, new_chances], 1).gather(1, kept)
        return step.loss(negatives, weights)
