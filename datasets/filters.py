"""Events into sequences: order, repeats and the k-core."""

import numpy as np
import pandas as pd

from ..core.errors import InputError
from .events import Events
from .options import Preparation
from .sequences import Bools, Ints, Sequences, Times, offsets_of


def to_sequences(events: Events, options: Preparation) -> tuple[Sequences, int, float | None]:
    """Each user's sequence, the number of repeated events removed, and the share of ties."""
    if events.times is not None:
        events = events.numbered_by_id()
    rows, moments = in_order(events, events.users)
    users, items = events.users[rows], events.items[rows]

    rule = options.repeats
    if rule == "auto":
        rule = "first" if events.tags else "distinct"
    kept = np.arange(len(rows))
    if rule != "keep":
        kept = kept[is_first(users if rule == "first" else moments, items)]
    repeats = len(rows) - len(kept)

    kept = kept[k_core(users[kept], items[kept], options.core)]
    if not len(kept):
        raise InputError(
            f"The filter leaves none of its {len(events.users):,} events: it keeps users and items "
            f"that have at least {options.core} each. Lower data.core, or check the columns."
        )
    if options.ties != "keep":
        kept = kept[shuffled_ties(moments[kept], items[kept], options.seed)]

    lengths = np.bincount(users[kept])
    # With times, items are numbered as they appear in the sequences; without, as in the file.
    items, old_items = pd.factorize(items[kept], sort=events.times is None)
    sequences = Sequences(
        events=items.astype(np.int64, copy=False),
        offsets=offsets_of(lengths[lengths > 0]),
        n_items=len(old_items),
        times=None if events.times is None else events.times[rows[kept]],
        given_item_ids=events.item_ids.take(old_items).to_pylist(),
        given_user_ids=events.user_ids.take(np.flatnonzero(lengths)).to_pylist(),
    )
    ties = None if events.times is None else tied_share(users[kept], moments[kept])
    return sequences, repeats, ties


def in_order(events: Events, groups: Ints) -> tuple[Ints, Ints]:
    """The rows by group, then time, then place in the file; and the moment of each.

    Rows have one moment if they have one group and time.
    """
    if events.times is None:
        return _stable_order(groups), np.arange(len(groups))
    keys = [groups, events.times] + ([] if events.clock is None else [events.clock])
    rows = _stable_order(keys[-1])
    for key in reversed(keys[:-1]):
        rows = rows[_stable_order(key[rows])]
    changes = np.zeros(len(rows), dtype=bool)
    for key in keys:
        changes[1:] |= np.diff(key[rows]) != 0
    return rows, np.cumsum(changes)


def _stable_order(values: Ints | Times) -> Ints:
    """As a stable `argsort`. Sorting each value with its place in its low bits is much faster."""
    bits = len(values).bit_length()
    if values.dtype != np.int64 or int(values.max()) - int(values.min()) >= 2 ** (63 - bits):
        return np.argsort(values, kind="stable")
    packed = (values - values.min()).astype(np.int64, copy=False) << bits | np.arange(len(values))
    return np.sort(packed) & (2**bits - 1)


def is_first(groups: Ints, items: Ints) -> Bools:
    """Whether each item occurs for the first time in its group."""
    firsts = (np.bincount(groups) == 1)[groups]
    rest = np.flatnonzero(~firsts)
    pairs = groups[rest] * (items.max(initial=0) + 1) + items[rest]
    firsts[rest[np.unique(pairs, return_index=True)[1]]] = True
    return firsts


def shuffled_ties(moments: Ints, items: Ints, seed: int) -> Ints:
    """An order that shuffles the events of each moment, whatever order they had."""
    order = np.arange(len(moments))
    tied = np.flatnonzero(np.bincount(moments)[moments] > 1)
    moments, items = moments[tied], items[tied]
    by_item = np.argsort(moments * (items.max(initial=0) + 1) + items, kind="stable")
    draws = np.random.default_rng([seed, 1]).integers(2**32, size=len(tied))
    order[tied] = tied[by_item[np.argsort(moments * 2**32 + draws, kind="stable")]]
    return order


def tied_share(users: Ints, moments: Ints) -> float:
    """Of a user's adjacent events, the share with one time."""
    ties, adjacent = (np.count_nonzero(np.diff(values) == 0) for values in (moments, users))
    return int(ties) / max(1, int(adjacent))


def k_core(users: Ints, items: Ints, k: int) -> Ints:
    """The events left once every user and every item has at least `k`."""
    rows = np.arange(len(users))
    while True:
        enough = (np.bincount(users) >= k)[users] & (np.bincount(items) >= k)[items]
        if enough.all():
            return rows
        rows, users, items = rows[enough], users[enough], items[enough]
