"""GNNO: negatives by neighbourhood overlap (Fan et al., SIGIR 2023)."""

from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from ..datasets.sequences import Sequences
from ..kernels.graph import Graph
from .base import Sampler
from .dns import TOP_M
from .step import Step


class GNNO(Sampler):
    """DNS+ on a pool of which some items are drawn by their overlap with the target."""

    name = "gnno"
    space = {"m": TOP_M, "cap": (0.1, 0.2, 0.4, 0.6, 0.9)}
    m: PositiveInt = 10
    from_graph: PositiveInt = 10
    uniform: PositiveInt = 90
    reach: PositiveInt = 3
    start: NonNegativeFloat = 0.05
    growth: NonNegativeFloat = 0.01
    cap: NonNegativeFloat = 0.4

    def prepare(self, train: Sequences, table: Tensor) -> None:
        self.graph = Graph.of(train, self.reach, table.device)

    def select(self, step: Step) -> Tensor:
        limit = min(self.start + self.growth * step.epoch, self.cap)
        near = self.graph.draw(step.targets, step.history, limit, self.from_graph, step.generator)
        pool = torch.cat([near, step.uniform(self.uniform)], 1)
        return pool.gather(1, step.top(step.score(pool), self.m))

    def state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "graph"}
