"""One training step, as a sampler sees it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from ..core.errors import InputError, unknown
from ..datasets.batches import History
from ..kernels import draws, scores
from ..kernels.jit import fused
from .losses import LOSSES


@dataclass
class Step:
    """The model's queries and item table, the targets, and the means to draw and score items."""

    queries: Tensor  # [targets, width]
    table: Tensor  # [n_items, width]
    targets: Tensor  # [targets]
    history: History
    target_ids: Tensor | None = None
    epoch: int = 0  # from 0
    ranking_loss: Callable[..., Tensor] = LOSSES["bce"]
    generator: torch.Generator | None = None
    peer_output: tuple[Tensor, Tensor] | None = None  # the peer model's queries and table
    negatives: Tensor | None = None  # what was trained on, for the diagnostics
    log: dict[str, Tensor] = field(default_factory=dict)  # scalars to average by epoch

    @classmethod
    def from_tensors(
        cls,
        queries: Tensor,
        table: Tensor,
        targets: Tensor,
        history: Tensor,
        *,
        padding: int | None = None,
        target_ids: Tensor | None = None,
        epoch: int = 0,
        loss: str = "bce",
        peer: tuple[Tensor, Tensor] | None = None,
        generator: torch.Generator | None = None,
    ) -> Self:
        """A step of your own training loop.

        `history` is [targets, length]. The id `padding` may fill it, and is never drawn.
        """
        if loss not in LOSSES:
            raise unknown("loss", loss, LOSSES)
        for q, t in [(queries, table), *([peer] if peer else [])]:
            if t.ndim != 2 or q.shape != (len(targets), t.shape[1]) or len(t) != len(table):
                raise InputError(
                    "Queries must be [targets, width] and tables [items, width], "
                    f"not {list(q.shape)} and {list(t.shape)} for {len(targets)} targets."
                )
        if targets.ndim != 1 or history.ndim != 2 or len(history) != len(targets):
            raise InputError("targets must be [targets] and history [targets, length].")
        targets = targets.long()
        rows = torch.cat([history.long(), targets[:, None]], 1)
        if padding is not None and 0 <= padding < len(table):
            rows = torch.nn.functional.pad(rows, (1, 0), value=padding)
        elif padding is not None:
            rows = torch.where(rows == padding, targets[:, None], rows)
        length = rows.shape[1]
        start = torch.arange(len(rows), device=rows.device) * length
        seen = History(rows.flatten(), start, start + length, start + length, length)
        step = cls(
            queries=queries,
            table=table,
            targets=targets,
            history=seen,
            target_ids=target_ids,
            epoch=epoch,
            ranking_loss=LOSSES[loss],
            generator=generator,
            peer_output=peer,
        )
        step.check(rows)
        return step

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def n_items(self) -> int:
        return len(self.table)

    @property
    def ids(self) -> Tensor:
        """[targets]: each target's number, below `train.n_targets` and the same in every epoch."""
        if self.target_ids is None:
            raise InputError("This sampler remembers each target: give the step `target_ids`.")
        return self.target_ids

    @property
    def peer(self) -> "Step":
        """The same step through the peer model."""
        if self.peer_output is None:
            raise InputError("This sampler trains two models: give the step a `peer`.")
        queries, table = self.peer_output
        return replace(self, queries=queries, table=table, peer_output=None)

    def uniform(self, count: int) -> Tensor:
        """[targets, count] distinct uniform items, never the target or its history."""
        if count < 1:
            raise InputError(f"Cannot draw {count} items.")
        return draws.uniform(self.history, self.n_items, count, self.generator)

    def weighted(self, weights: Tensor, count: int = 1) -> Tensor:
        """[targets, count] independent items ∝ `weights` [n_items], with the same exclusions."""
        if weights.shape != (self.n_items,) or count < 1:
            raise InputError(f"Needs one weight for each of {self.n_items} items, and count >= 1.")
        if fused(weights := weights.float()) and not (weights.isfinite() & (weights >= 0)).all():
            raise InputError("Weights must be finite, and not negative.")
        return draws.weighted(self.history, weights, count, self.generator)

    def seen(self, items: Tensor, later: bool = False) -> Tensor:
        """[targets, k]: is the item the target or its history (or, with `later`, what follows)?"""
        history = self.history.whole() if later else self.history
        return draws.seen(history, self.check(items), self.n_items)

    def rand(self, count: int) -> Tensor:
        """[targets, count] uniform numbers in [0, 1)."""
        return torch.rand(len(self), count, device=self.table.device, generator=self.generator)

    def randint(self, bound: int, count: int) -> Tensor:
        """[targets, count] uniform whole numbers below `bound`."""
        size = len(self), count
        return torch.randint(bound, size, device=self.table.device, generator=self.generator)

    def score(self, items: Tensor) -> Tensor:
        """[targets, k] scores of [targets, k] items."""
        return scores.score(self.queries, self.table, self.check(items))

    def score_with_target(self, items: Tensor) -> Tensor:
        """[targets, 1 + k]: the target's score, then the items'."""
        both = torch.cat([self.targets[:, None], self.check(items)], 1)
        return scores.score(self.queries, self.table, both)

    def top(self, values: Tensor, m: int = 1, count: int = 1) -> Tensor:
        """[targets, count] columns of `values`, each a uniform draw from the `m` highest."""
        m = max(1, min(m, values.shape[1]))
        best = scores.highest(values, m)
        return best.expand(-1, count) if m == 1 else best.gather(1, self.randint(m, count))

    def loss(self, negatives: Tensor, weights: Tensor | None = None) -> Tensor:
        """The run's ranking loss against [targets, k] negative items."""
        both = self.score_with_target(negatives)
        self.negatives = negatives
        return self.ranking_loss(both[:, :1], both[:, 1:], weights)

    def check(self, items: Tensor) -> Tensor:
        """`items`, if they are [targets, k] item ids. Kernels read memory unchecked after this."""
        if not isinstance(items, Tensor) or items.dtype not in (torch.int64, torch.int32):
            kind = items.dtype if isinstance(items, Tensor) else type(items).__name__
            raise InputError(f"Item ids must be a tensor of integers, not {kind}.")
        if items.ndim != 2 or len(items) != len(self) or not items.shape[1]:
            shape = list(items.shape)
            raise InputError(f"Item ids must have the shape [{len(self)}, k], not {shape}.")
        items = items.long()
        if fused(items):  # Elsewhere torch checks the ids, without waiting for the device.
            low, high = map(int, items.aminmax())
            if low < 0 or high >= self.n_items:
                bad = low if low < 0 else high
                raise InputError(f"Item id {bad} is out of range: ids are 0 to {self.n_items - 1}.")
        return items
