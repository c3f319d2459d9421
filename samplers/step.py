"""One training step, as a sampler sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from ..core.errors import InputError, unknown
from ..datasets.batches import Batch, History
from ..kernels import draws, scores
from ..kernels.jit import fused
from .losses import LOSSES
from .own_loop import full_precision, histories, kept_queries, kept_targets, without_autocast


@dataclass
class Step:
    """The model's queries and item table, the targets, and the means to draw and score items.

    Items are [targets, k], or [1, k] where all targets share them.
    """

    queries: Tensor  # [targets, width]
    table: Tensor  # [n_items, width]
    targets: Tensor  # [targets]
    history: History
    target_ids: Tensor | None = None
    epoch: int = 0  # from 0
    ranking_loss: Callable[..., Tensor] = LOSSES["bce"]
    generator: torch.Generator | None = None
    users: Tensor | None = None  # [targets]: indices into `train.user_ids`
    times: Tensor | None = None  # [targets]
    batch: Batch | None = None
    backbone: Callable[[Batch], Tensor] | None = None  # a batch's queries
    peer_step: "Step | None" = None
    negatives: Tensor | None = None  # what was trained on, for the diagnostics
    log: dict[str, Tensor] = field(default_factory=dict)  # scalars to average by epoch

    @classmethod
    def from_batch(
        cls,
        batch: Batch,
        backbone: Callable[[Batch], Tensor],
        table: Tensor,
        epoch: int,
        loss: str,
        generator: torch.Generator,
        queries: Tensor | None = None,
    ) -> Self:
        return cls(
            queries=backbone(batch) if queries is None else queries,
            table=table,
            targets=batch.targets,
            history=batch.history,
            target_ids=batch.target_ids,
            users=batch.users,
            times=batch.times,
            batch=batch,
            backbone=backbone,
            epoch=epoch,
            ranking_loss=LOSSES[loss],
            generator=generator,
        )

    @classmethod
    def from_tensors(
        cls,
        queries: Tensor,
        table: Tensor,
        targets: Tensor,
        history: Tensor,
        *,
        padding: int | Sequence[int] | None = None,
        mask: Tensor | None = None,
        target_ids: Tensor | None = None,
        users: Tensor | None = None,
        times: Tensor | None = None,
        epoch: int = 0,
        loss: str = "bce",
        peer: tuple[Tensor, Tensor] | None = None,
        generator: torch.Generator | None = None,
    ) -> Self:
        """A step of your own training loop.

        Either a row is one target: `queries` [targets, width], `targets` [targets] and `history`
        [targets, length]. Or a row is a sequence: `queries` [batch, length, width], and `targets`
        and `history` (the model's input) [batch, length]. The ids in `padding` are never drawn.
        """
        if loss not in LOSSES:
            raise unknown("loss", loss, LOSSES)
        _check_shapes([(queries, table), *([peer] if peer else [])], targets, history)
        special = [] if padding is None else torch.as_tensor(padding).flatten().tolist()
        targets, history = targets.long(), history.long()
        kept = kept_targets(targets, mask, special)
        seen, items = histories(history, targets, kept, special, len(table))

        def at_targets(values: Tensor | None) -> Tensor | None:
            if values is not None and values.ndim < kept.ndim:  # one value a sequence
                values = values[:, None].expand(kept.shape)
            return None if values is None else values[kept]

        step = cls(
            queries=kept_queries(queries, kept),
            table=full_precision(table),
            targets=targets[kept],
            history=seen,
            target_ids=at_targets(target_ids),
            users=at_targets(users),
            times=at_targets(times),
            epoch=epoch,
            ranking_loss=LOSSES[loss],
            generator=generator,
        )
        step.check(items)
        if peer:
            step.peer_step = replace(
                step, queries=kept_queries(peer[0], kept), table=full_precision(peer[1])
            )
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
        if (other := self.peer_step) is None:
            raise InputError("This sampler trains two models: give the step a `peer`.")
        return replace(
            self,
            queries=other.queries,
            table=other.table,
            batch=other.batch,
            backbone=other.backbone,
            peer_step=None,
        )

    def encode(self, batch: Batch) -> Tensor:
        """[targets, width]: the backbone's queries for `step.batch`, or for a changed copy."""
        if self.backbone is None or self.batch is None:
            raise InputError("This sampler runs the backbone, so it cannot serve in another loop.")
        if batch.items.shape != batch.positions.shape:
            raise InputError("A changed batch must have as many items as positions.")
        _check_range(batch.items, self.n_items + batch.padded)
        return self.backbone(batch)

    def subset(self, rows: Tensor) -> "Step":
        """The step of these targets alone, by their numbers from 0. One may come several times."""

        def taken(values: Tensor | None) -> Tensor | None:
            return None if values is None else values[rows]

        if not len(targets := self.targets[rows]):
            raise InputError("A subset needs a target: check that `rows` is not empty.")
        return replace(
            self,
            queries=self.queries[rows],
            targets=targets,
            history=self.history.of_rows(rows),
            target_ids=taken(self.target_ids),
            users=taken(self.users),
            times=taken(self.times),
            batch=None,
            peer_step=self.peer_step.subset(rows) if self.peer_step is not None else None,
            negatives=None,
        )

    def uniform(self, count: int) -> Tensor:
        """[targets, count] distinct uniform items, never the target or its history."""
        if count < 1:
            raise InputError(f"Cannot draw {count} items.")
        return draws.uniform(self.history, self.n_items, count, self.generator)

    def weighted(self, weights: Tensor, count: int = 1) -> Tensor:
        """[targets, count] independent items ∝ `weights`, with the same exclusions.

        `weights` are [n_items], or [targets, n_items] for a law of each target's own.
        """
        if weights.shape not in ((self.n_items,), (len(self), self.n_items)) or count < 1:
            raise InputError(f"Needs one weight for each of {self.n_items} items, and count >= 1.")
        draw = draws.weighted if weights.ndim == 1 else draws.from_rows
        return draw(self.history, _checked_weights(weights), count, self.generator)

    def shared(self, count: int, weights: Tensor | None = None) -> Tensor:
        """[1, count] items for all targets: distinct and uniform, or independent ∝ `weights`.

        Some may be a target or its history. `loss` leaves those out, and `seen` finds them.
        """
        if count < 1 or (weights is not None and weights.shape != (self.n_items,)):
            raise InputError(f"Needs count >= 1, and one weight for each of {self.n_items} items.")
        if weights is not None:
            return draws.columns(_checked_weights(weights)[None].double(), count, self.generator)
        keys = torch.rand(1, self.n_items, device=self.table.device, generator=self.generator)
        return keys.topk(min(count, self.n_items)).indices

    def choose(self, weights: Tensor, count: int = 1) -> Tensor:
        """[targets, count] independent columns of [targets, k] `weights`, ∝ each row's."""
        return draws.columns(_checked_weights(weights), count, self.generator)

    def seen(self, items: Tensor, later: bool = False) -> Tensor:
        """[targets, k]: is the item the target or its history (or, with `later`, what follows)?"""
        history = self.history.whole() if later else self.history
        return draws.seen(history, self.check(items).expand(len(self), -1), self.n_items)

    def rand(self, count: int) -> Tensor:
        """[targets, count] uniform numbers in [0, 1)."""
        return torch.rand(len(self), count, device=self.table.device, generator=self.generator)

    def randint(self, bound: int, count: int) -> Tensor:
        """[targets, count] uniform whole numbers below `bound`."""
        size = len(self), count
        return torch.randint(bound, size, device=self.table.device, generator=self.generator)

    def score(self, items: Tensor) -> Tensor:
        """[targets, k] scores of the items."""
        if self._are_shared(items := self.check(items)):
            with without_autocast(self.table):
                return self.queries @ self.table.index_select(0, items[0]).T
        return scores.score(self.queries, self.table, items)

    def score_with_target(self, items: Tensor) -> Tensor:
        """[targets, 1 + k]: the target's score, then the items'."""
        if self._are_shared(items := self.check(items)):
            return torch.cat([self.score(self.targets[:, None]), self.score(items)], 1)
        return scores.score(self.queries, self.table, torch.cat([self.targets[:, None], items], 1))

    def top(self, values: Tensor, m: int = 1, count: int = 1) -> Tensor:
        """[targets, count] distinct columns of `values`, drawn uniformly from the `m` highest.

        If `count` is above `m`, they are the `count` highest.
        """
        if count > values.shape[1]:
            raise InputError(f"Cannot take {count} different items from {values.shape[1]}.")
        m = max(count, min(m, values.shape[1]))
        best = scores.highest(values, m)
        if m == count:
            return best
        drawn = self.randint(m, 1) if count == 1 else scores.highest(self.rand(m), count)
        return best.gather(1, drawn)

    def loss(self, negatives: Tensor, weights: Tensor | None = None) -> Tensor:
        """The run's ranking loss against these negative items."""
        both = self.score_with_target(negatives)
        positive, negative = both.split_with_sizes([1, both.shape[1] - 1], dim=1)
        if len(negatives) == 1:
            negative = negative.masked_fill(self.seen(negatives), -torch.inf)
        if not self._are_shared(negatives):
            self.negatives = negatives
        return self.ranking_loss(positive, negative, weights)

    def check(self, items: Tensor) -> Tensor:
        """`items`, if they are item ids in rows. Kernels read memory unchecked after this."""
        if not isinstance(items, Tensor) or items.dtype not in (torch.int64, torch.int32):
            kind = items.dtype if isinstance(items, Tensor) else type(items).__name__
            raise InputError(f"Item ids must be a tensor of integers, not {kind}.")
        if items.ndim != 2 or len(items) not in (1, len(self)) or not items.shape[1]:
            shape = list(items.shape)
            raise InputError(f"Item ids must have the shape [{len(self)}, k], not {shape}.")
        _check_range(items := items.long(), self.n_items)
        return items

    def _are_shared(self, items: Tensor) -> bool:
        return len(items) < len(self)


def logged_number(name: str, value: Tensor | float) -> Tensor:
    """An entry of `step.log`, as a scalar."""
    if (value := torch.as_tensor(value).detach()).numel() != 1:
        raise InputError(f"step.log[{name!r}] must be one number, not {list(value.shape)}.")
    return value.reshape(()) if value.ndim else value


def _check_range(items: Tensor, count: int) -> None:
    if fused(items):  # Elsewhere torch checks the ids, without waiting for the device.
        low, high = map(int, items.aminmax())
        if low < 0 or high >= count:
            bad = low if low < 0 else high
            raise InputError(f"Item id {bad} is out of range: ids are 0 to {count - 1}.")


def _checked_weights(weights: Tensor) -> Tensor:
    weights = weights.detach().float()
    if fused(weights):
        low, high = map(float, weights.aminmax())
        if not 0 <= low <= high < torch.inf:
            raise InputError("Weights must be finite, and not negative.")
    return weights


def _check_shapes(models: list[tuple[Tensor, Tensor]], targets: Tensor, history: Tensor) -> None:
    for queries, table in models:
        same_items = table.ndim == 2 and len(table) == len(models[0][1])
        if not same_items or queries.shape != (*targets.shape, table.shape[1]):
            raise InputError(
                f"Queries must be {[*targets.shape, 'width']} and tables [items, width], "
                f"not {list(queries.shape)} and {list(table.shape)}."
            )
    rows_fit = targets.ndim in (1, 2) and history.ndim == 2 and len(history) == len(targets)
    if not rows_fit or (targets.ndim == 2 and history.shape[1] < targets.shape[1]):
        raise InputError(
            "targets must be [targets] with history [targets, length], or both [batch, length]."
        )
