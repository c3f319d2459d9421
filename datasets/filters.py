"""Events into sequences: order, repeats and the k-core."""

import numpy as np
import pandas as pd

from ..core.errors import InputError
from .events import Events
from .options import Preparation
from .sequences import Bools, Ints, Sequences, offsets_of


def to_sequences(events: Events, options: Preparation) -> tuple[Sequences, int]:
    """Each user's sequence, and the number of repeated events that were removed."""
    if events.times is None:
        if options.ties == "shuffle":
            raise InputError("data.ties=shuffle needs times, and it has none.")
        rows = np.argsort(events.users, kind="stable")
        moments = np.arange(len(rows))
    else:
        events = events.numbered_by_id()
        rows, moments = _in_order_of_time(events)

    # From here on `rows` are the events that are left. Two with one moment share user and time.
    rule = options.repeats
    if rule == "auto":
        rule = "first" if events.tags else "distinct"
    if rule != "keep":
        groups = events.users[rows] if rule == "first" else moments
        firsts = is_first(groups, events.items[rows])
        rows, moments = rows[firsts], moments[firsts]
    repeats = len(events.users) - len(rows)

    kept = k_core(events.users[rows], events.items[rows], options.core)
    rows, moments = rows[kept], moments[kept]
    if not len(rows):
        raise InputError(
            f"The filter leaves none of its {len(events.users):,} events: it keeps users and items "
            f"that have at least {options.core} each. Lower data.core, or check the columns."
        )
    if options.ties != "keep":
        rows = rows[shuffled_ties(moments, events.items[rows], options.seed)]

    lengths = np.bincount(events.users[rows])
    items, old_items = pd.factorize(events.items[rows], sort=events.times is None)
    sequences = Sequences(
        events=items.astype(np.int64, copy=False),
        offsets=offsets_of(lengths[lengths > 0]),
        n_items=len(old_items),
        times=None if events.times is None else events.times[rows],
        given_item_ids=events.item_ids.take(old_items).to_pylist(),
        given_user_ids=events.user_ids.take(np.flatnonzero(lengths)).to_pylist(),
    )
    return sequences, repeats


def _in_order_of_time(events: Events) -> tuple[Ints, Ints]:
    """The rows by user, then time, then place in the file; and a number for each user and time."""
    assert events.times is not None
    rows = np.argsort(events.times, kind="stable")
    rows = rows[np.argsort(events.users[rows], kind="stable")]
    users, times = events.users[rows], events.times[rows]
    changes = (users[1:] != users[:-1]) | (times[1:] != times[:-1])
    return rows, np.cumsum(np.append(False, changes))


def is_first(groups: Ints, items: Ints) -> Bools:
    """Whether each item occurs for the first time in its group."""
    firsts = np.zeros(len(items), dtype=bool)
    firsts[np.unique(groups * (items.max(initial=0) + 1) + items, return_index=True)[1]] = True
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


def tied_share(sequences: Sequences) -> float | None:
    """Of a user's adjacent events, the share with one time."""
    if (times := sequences.times) is None:
        return None
    adjacent = np.diff(sequences.owners) == 0
    return float((adjacent & (times[1:] == times[:-1])).sum() / max(1, adjacent.sum()))


def k_core(users: Ints, items: Ints, k: int) -> Ints:
    """The events left once every user and every item has at least `k`."""
    rows = np.arange(len(users))
    while True:
        enough = (np.bincount(users)[users] >= k) & (np.bincount(items)[items] >= k)
        if enough.all():
            return rows
        rows, users, items = rows[enough], users[enough], items[enough]
