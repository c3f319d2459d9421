"""A plug-in: python run_benchmark.py --plugin examples/hardest.py --samplers rns hardest"""

from torch import Tensor

from nsbench.samplers import Sampler, Step


class HardestOfPool(Sampler):
    """The highest-scoring of `pool` uniform candidates."""

    name = "hardest"
    pool: int = 50

    def select(self, step: Step) -> Tensor:  # [targets, k] item ids
        items = step.uniform(self.pool)  # distinct, never the target or its history
        return items.gather(1, step.score(items).argmax(1, keepdim=True))
