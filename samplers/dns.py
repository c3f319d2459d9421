"""Dynamic negative sampling (Zhang et al., SIGIR 2013), and top-M (Shi et al., WWW 2023)."""

from pydantic import PositiveInt
from torch import Tensor

from .base import Sampler
from .step import Step

TOP_M = (2, 3, 5, 10, 20, 30, 50)


class DNS(Sampler):
    """The highest-scoring item of a uniform pool."""

    name = "dns"
    pool: PositiveInt = 100
    m: PositiveInt = 1
    negatives: PositiveInt = 1

    def select(self, step: Step) -> Tensor:
        pool = step.uniform(self.pool)
        return pool.gather(1, step.top(step.score(pool), self.m, self.negatives))


class DNSPlus(DNS):
    """A uniform draw from the pool's M highest-scoring items."""

    name = "dns+"
    space = {"m": TOP_M}
    m: PositiveInt = 10


class DNSPlusThree(DNSPlus):
    """Three independent DNS+ draws from one pool: MDCNS's number of negatives, with one model."""

    name = "dns+x3"
    negatives: PositiveInt = 3

    def select(self, step: Step) -> Tensor:
        pool, m = step.uniform(self.pool), min(self.m, self.pool)
        best = pool.gather(1, step.top(step.score(pool), count=m))
        return best.gather(1, step.randint(m, self.negatives))
