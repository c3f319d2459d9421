"""GenNi: generated negative items (Chen et al., arXiv:2208.03645).

No code of its authors was found to check this against. α and its search space are nsbench's.
"""

from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from .base import Sampler
from .step import Step


class GenNi(Sampler):
    """One item of a uniform pool, drawn ∝ exp(α·score)."""

    name = "genni"
    space = {"alpha": (0.25, 0.5, 1, 2, 4)}
    pool: PositiveInt = 100
    alpha: NonNegativeFloat = 1.0

    def select(self, step: Step) -> Tensor:
        pool = step.uniform(self.pool)
        return pool.gather(1, step.choose((self.alpha * step.score(pool)).softmax(1)))
