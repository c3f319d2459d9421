"""SRNS as the code released with the MDCNS paper computes it, in effect.

That code keeps places in a list which it draws afresh at each visit, so the past scores of a place
are those of unrelated items. `srns.py` has the method as its own authors give it.
"""

from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from ..datasets.sequences import Sequences
from .base import Sampler
from .step import Step

MEMORY = 5  # past scores of a place
FIRST_EPOCH = 3  # from 0, in which their deviation counts


class SRNSRelease(Sampler):
    """Of a few fresh items, the highest score plus the deviation of its place's last scores."""

    name = "srns-release"
    space = {"pool": (10, 20, 40), "alpha": (0, 1, 5, 10)}
    pool: PositiveInt = 20
    alpha: NonNegativeFloat = 5.0

    def prepare(self, train: Sequences, table: Tensor) -> None:
        self.past = table.float().new_zeros(MEMORY, train.n_targets, self.pool)

    def select(self, step: Step) -> Tensor:
        pool = step.uniform(self.pool)
        merit = scores = step.score(pool).float()
        if step.epoch >= FIRST_EPOCH:
            past = self.past[: step.epoch].index_select(1, step.ids)
            variance = (past - past.mean(0)).square_().sum(0) / (len(past) - 1)
            merit = scores + self.alpha * variance.sqrt_()
        self.past[step.epoch % MEMORY].index_copy_(0, step.ids, scores)
        return pool.gather(1, step.top(merit))
