"""Events into sequences: order, repeats and the k-core."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import InputError
from .events import Events
from .options import Preparation
from .sequences import Ints, Sequences, offsets_of


@dataclass(frozen=True)
class Filtered:
    sequences: Sequences
    times: Ints | None
    user_ids: list[str]
    item_ids: list[str]
    repeats_removed: int

    @property
    def tied_share(self) -> float | None:
        if self.times is None:
            return None
        adjacent = np.diff(self.sequences.owners) == 0
        return float((np.diff(self.times)[adjacent] == 0).sum() / max(1, adjacent.sum()))


def to_sequences(events: Events, options: Preparation) -> Filtered:
    if events.times is None and options.ties == "shuffle":
        raise InputError("data.ties=shuffle needs times, and it has none.")
    times = np.arange(len(events.users)) if events.times is None else events.times
    moments = events.users * (times.max(initial=0) + 1) + times
    rows = np.argsort(moments, kind="stable")

    rule = options.repeats
    if rule == "auto":
        rule = "first" if events.tags else "distinct"
    if rule == "first" or (rule == "distinct" and events.times is not None):
        groups = events.users[rows] if rule == "first" else _runs(moments[rows])
        _, firsts = np.unique(groups * len(events.item_ids) + events.items[rows], return_index=True)
        rows = rows[np.sort(firsts)]
    repeats = len(events.users) - len(rows)

    rows = rows[k_core(events.users[rows], events.items[rows], options.core)]
    if not len(rows):
        raise InputError(
            f"The filter leaves none of its {len(events.users):,} events: it keeps users and items "
            f"that have at least {options.core} each. Lower data.core, or check the columns."
        )
    if options.ties == "shuffle":
        rows = np.random.default_rng([options.seed, 1]).permutation(rows)
        rows = rows[np.argsort(moments[rows], kind="stable")]

    lengths = np.bincount(events.users[rows])
    present = np.bincount(events.items[rows]) > 0
    items = (np.cumsum(present) - 1)[events.items[rows]]
    return Filtered(
        Sequences(items, offsets_of(lengths[lengths > 0]), int(present.sum())),
        None if events.times is None else times[rows],
        events.user_ids.take(np.flatnonzero(lengths)).to_pylist(),
        events.item_ids.take(np.flatnonzero(present)).to_pylist(),
        repeats,
    )


def _runs(values: Ints) -> Ints:
    """Number the runs of equal values."""
    return np.cumsum(np.diff(values, prepend=values[:1]) != 0)


def k_core(users: Ints, items: Ints, k: int) -> Ints:
    """The events left once every user and every item has at least `k`."""
    rows = np.arange(len(users))
    while True:
        enough = (np.bincount(users)[users] >= k) & (np.bincount(items)[items] >= k)
        if enough.all():
            return rows
        rows, users, items = rows[enough], users[enough], items[enough]
