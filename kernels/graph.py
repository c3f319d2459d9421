"""GNNO's item graph, and its draw by neighbourhood overlap."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..datasets.batches import History
from ..datasets.sequences import Sequences
from .draws import BANNED, TRIES, ban, below, draw_exactly, fraction, from_rows, refuse_empty_rows
from .jit import Array, fused, inline, kernel, new_seed, prange, random_bits, share


@dataclass(frozen=True)
class Graph:
    """Item i's neighbours are `neighbours[offsets[i]:offsets[i + 1]]`."""

    offsets: Tensor
    neighbours: Tensor

    @classmethod
    def of(cls, train: Sequences, reach: int, device: torch.device) -> Self:
        """Join different items at most `reach` apart in a sequence."""
        events, owners, n = train.events, train.owners, train.n_items
        edges = np.empty(0, np.int64)
        for gap in range(1, min(reach, train.lengths.max()) + 1):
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

    def draw(
        self, targets: Tensor, history: History, cap: float, count: int,
        generator: torch.Generator | None,
    ) -> Tensor:  # fmt: skip
        """[targets, count] independent items ∝ exp(J)·[J ≤ cap]; uniform if every J is above."""
        cap += 1e-7  # An overlap of exactly the cap counts, however either was rounded.
        if not fused(targets):
            overlap = self.jaccard(targets)
            return from_rows(history, overlap.exp() * (overlap <= cap), count, generator)
        out = torch.empty(len(targets), count, dtype=torch.int64)
        _draw(
            history.events, history.start, history.stop, targets,
            self.offsets, self.neighbours, cap, new_seed(generator), out,
        )  # fmt: skip
        return refuse_empty_rows(out)


@inline
def _weight(offsets: Array, neighbours: Array, near: Array, i: int, j: int, cap: float) -> float:
    """exp(J - cap)·[J ≤ cap], which is at most 1. `near` marks i's neighbours."""
    shared = 0
    for edge in range(np.uint64(offsets[j]), np.uint64(offsets[j + 1])):
        shared += near[np.uint32(neighbours[edge])]
    either = offsets[i + 1] - offsets[i] + offsets[j + 1] - offsets[j] - shared
    overlap = shared / max(either, 1)
    return np.exp(overlap - cap) if overlap <= cap else 0.0


@kernel
def _draw(
    parts: int, events: Array, start: Array, stop: Array, targets: Array,
    offsets: Array, neighbours: Array, cap: float, seed: int, out: Array,
) -> None:  # fmt: skip
    n_items, count = len(offsets) - 1, out.shape[1]
    for part in prange(parts):
        marks, near = np.zeros(n_items, np.int32), np.zeros(n_items, np.uint8)
        weights = np.empty(n_items)
        first, last = share(len(out), part, parts)
        for row in range(first, last):
            ban(marks, events, start, stop, row, first)
            i, k = targets[row], 0
            for edge in range(offsets[i], offsets[i + 1]):
                near[np.uint32(neighbours[edge])] = 1
            for attempt in range(TRIES * count):
                bits = random_bits(seed, (row << 32) + count + attempt)
                j = np.int64(below(bits, n_items))
                if marks[j] == BANNED:
                    continue
                if fraction(bits) < _weight(offsets, neighbours, near, i, j, cap):
                    out[row, k] = j
                    k += 1
                    if k == count:
                        break
            if k < count:
                for item in range(n_items):
                    weights[item] = _weight(offsets, neighbours, near, i, item, cap)
                for rest in range(k, count):
                    draw = fraction(random_bits(seed, (row << 32) + rest))
                    out[row, rest] = draw_exactly(weights, marks, draw)
            for edge in range(offsets[i], offsets[i + 1]):
                near[np.uint32(neighbours[edge])] = 0
