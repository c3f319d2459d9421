"""GNNO's item graph, and its draw by neighbourhood overlap."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..datasets.batches import History
from ..datasets.sequences import Sequences
from .draws import from_rows, refuse_empty_rows
from .jit import Array, fused, new_seed
from .overlaps import Neighbours, allowed_bits, draw_by_overlap, with_bits


@dataclass(frozen=True)
class Graph:
    """Item i's neighbours are `neighbours[offsets[i]:offsets[i + 1]]`."""

    offsets: Tensor
    neighbours: Tensor
    _allowed: dict[float, tuple[Array, Array]] = field(default_factory=dict)  # for the latest cap

    @classmethod
    def of(cls, train: Sequences, reach: int, device: torch.device) -> Self:
        """Join different items at most `reach` apart in a sequence."""
        events, owners, n = train.events, train.owners, train.n_items
        edges = np.empty(0, np.int64)
        for gap in range(1, min(reach, int(train.lengths.max())) + 1):
            joined = (owners[gap:] == owners[:-gap]) & (events[gap:] != events[:-gap])
            a, b = events[gap:][joined], events[:-gap][joined]
            edges = np.sort(np.concatenate([edges, a * n + b, b * n + a]))
            edges = edges[np.diff(edges, prepend=-1) > 0]
        offsets = np.searchsorted(edges, np.arange(n + 1) * n)
        neighbours = torch.tensor(edges % n, dtype=torch.int32, device=device)
        return cls(torch.tensor(offsets, device=device), neighbours)

    @cached_property
    def _adjacency(self) -> Tensor:
        degrees, edges = self.offsets.diff(), len(self.neighbours)
        pairs = torch.stack(
            [torch.repeat_interleave(degrees, output_size=edges), self.neighbours.long()]
        )
        ones, size = torch.ones(edges, device=pairs.device), (len(degrees),) * 2
        return torch.sparse_coo_tensor(pairs, ones, size, is_coalesced=True, check_invariants=False)

    def jaccard(self, items: Tensor) -> Tensor:
        """[len(items), n_items]: the overlap of neighbour sets."""
        degrees = self.offsets.diff()
        picked = (torch.arange(len(degrees), device=items.device)[:, None] == items).float()
        shared = (self._adjacency @ (self._adjacency @ picked)).T
        return shared / (degrees[items, None] + degrees - shared).clamp(min=1)

    @cached_property
    def _with_bits(self) -> Neighbours:
        return with_bits(self.offsets.numpy(), self.neighbours.numpy())

    def draw(
        self,
        targets: Tensor,
        history: History,
        cap: float,
        count: int,
        generator: torch.Generator | None,
    ) -> Tensor:
        """[targets, count] independent items ∝ exp(J)·[J ≤ cap]; uniform if every J is above."""
        cap = min(cap, 1) + 1e-7  # An overlap of exactly the cap counts, however it was rounded.
        if not fused(targets):
            overlap = self.jaccard(targets)
            return from_rows(history, overlap.exp() * (overlap <= cap), count, generator)
        if cap not in self._allowed:
            self._allowed.clear()
            self._allowed[cap] = allowed_bits(self._with_bits, cap)
        out = torch.empty(len(targets), count, dtype=torch.int64)
        seen, seed = (history.events, history.start, history.stop), new_seed(generator)
        draw_by_overlap(*seen, targets, self._with_bits, *self._allowed[cap], cap, seed, out)
        return refuse_empty_rows(out)
