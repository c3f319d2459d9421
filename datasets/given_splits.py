"""The events of a published split into its targets, none added and none filtered."""

from collections import defaultdict, deque

import numpy as np

from ..core.errors import InputError
from .events import Events
from .filters import in_order, is_first, shuffled_ties, tied_share
from .options import Preparation
from .sequences import Bools, Ints, Sequences, Split, Targets, offsets_of, ranges
from .splits import Prepared

NAMES = ("training", "validation", "test")
ENOUGH_ROWS = 20  # for a pattern in all of them to be no chance
NEUTRAL = {"core": 1, "repeats": "keep"}  # These values ask for what a given split has anyway.


def check_options(options: Preparation) -> None:
    for name in "core", "repeats", "split", "valid_share", "test_share":
        if getattr(options, name) not in (
            Preparation.model_fields[name].default,
            NEUTRAL.get(name),
        ):
            raise InputError(
                f"It is already filtered and split, so data.{name} cannot apply. To split its "
                "events afresh, put them in one file of another name."
            )


def as_given(events: Events, options: Preparation, last_only: list[bool]) -> Prepared:
    """The split of events whose `files` are 0 for training, 1 for validation and 2 for the test.

    A held-out event is predicted from its history column, or else from its user's events before
    it: those of the earlier files, then of its own. `last_only` says of each file whether, if its
    users are new, only their last items are targets.
    """
    if events.times is not None:
        events = events.numbered_by_id()
    assert events.files is not None
    notes = []
    rows, moments = in_order(events, events.users * 3 + events.files)
    again = _listed_again(events, rows)
    if again.any():
        rows, moments = rows[~again], moments[~again]
        notes.append("the held-out files list earlier events again, and those are no targets")
    ties = None if events.times is None else tied_share(events.users[rows], moments)
    if options.ties != "keep":
        rows = rows[shuffled_ties(moments, events.items[rows], options.seed)]

    users, files = events.users[rows], events.files[rows]
    user_ids, item_ids = events.user_ids.to_pylist(), events.item_ids.to_pylist()
    sizes = np.bincount(users * 3 + files, minlength=3 * len(user_ids)).reshape(-1, 3)
    times = None if events.times is None or events.histories else events.times[rows]
    whole = Sequences(
        events.items[rows], offsets_of(sizes.sum(axis=1)), len(item_ids), times, item_ids, user_ids
    )
    if times is not None and (early := (np.diff(users) == 0) & (times[1:] < times[:-1])).any():
        notes.append(f"{len(set(users[1:][early])):,} users' held-out events are not their latest")

    parts = []
    for file, name in enumerate(NAMES):
        own, whole_file = rows[files == file], True
        if events.histories and events.histories.given[own].any():
            part = _from_histories(events, own, whole, joined=file == 0)
        else:
            before, end = sizes[:, :file].sum(axis=1), sizes[:, : file + 1].sum(axis=1)
            counts = end - np.maximum(before, 1)
            chosen = np.flatnonzero(counts > 0)
            only_last = last_only[file] and not before[chosen].any()
            if file and (options.targets == "last" or (options.targets == "auto" and only_last)):
                counts, whole_file = np.ones_like(counts), False
            part = Targets(whole.heads(chosen, end[chosen]), counts[chosen], chosen)
        if not len(part):
            raise InputError(
                f"No event of its {name} file has an earlier one to be predicted from."
            )
        if file and whole_file and (firsts := len(own) - len(part)):
            notes.append(f"{firsts:,} {name} events have no history, and so are no targets")
        parts.append(part)
    return Prepared(
        split=Split(parts[0], parts[1], parts[2], user_ids, item_ids),
        events=events.count - int(again.sum()),
        repeats_removed=int(again.sum()),
        tied_share=ties,
        divides_users=False,
        notes=notes,
    )


def _listed_again(events: Events, rows: Ints) -> Bools:
    """The rows that an earlier file has too, if a held-out file repeats every user's history.

    Two rows are the same if they have one user, item and time; without times, one place.
    """
    assert events.files is not None
    users, files, items = events.users[rows], events.files[rows], events.items[rows]
    again = np.zeros(len(rows), dtype=bool)
    if events.histories:
        return again
    if events.times is None:
        sizes = np.bincount(users * 3 + files)
        places = ranges(np.zeros_like(sizes), sizes)
    else:
        places = np.unique(events.times[rows], return_inverse=True)[1]
    moments = np.unique(users * (places.max() + 1) + places, return_inverse=True)[1]
    repeated = ~is_first(moments, items) & is_first(moments * 3 + files, items)
    for file in 1, 2:
        own = files == file
        known = np.intersect1d(users[own], users[files < file])
        if np.isin(known, users[own & repeated]).all():
            again |= own & repeated
    return again


def _from_histories(events: Events, rows: Ints, like: Sequences, joined: bool) -> Targets:
    """A sequence for each row: its history, then its item. `joined` is for training."""
    assert events.histories is not None
    items, offsets = events.histories.items, events.histories.offsets
    lengths = np.diff(offsets)
    rows = rows[lengths[rows] > 0]
    rows = rows[np.lexsort((lengths[rows], events.users[rows]))]
    if len(rows) >= ENOUGH_ROWS and (items[offsets[rows + 1] - 1] == events.items[rows]).all():
        raise InputError("Each history ends with its row's own item. Take that item out of it.")
    lists = [
        (*items[offsets[row] : offsets[row + 1]].tolist(), int(events.items[row]))
        for row in rows.tolist()
    ]
    users = events.users[rows].tolist()
    if joined:
        users, lists = _join_windows(users, lists)
    user_ids = [like.user_ids[user] for user in users]
    sequences = Sequences.from_lists(
        lists or [()], like.n_items, item_ids=like.item_ids, user_ids=user_ids
    )
    counts = sequences.lengths - 1 if joined else np.ones(len(users), np.int64)
    return Targets(sequences, counts[: len(users)], np.array(users, np.int64))


def _join_windows(
    users: list[int], windows: list[tuple[int, ...]]
) -> tuple[list[int], list[tuple[int, ...]]]:
    """Whole sequences, from rows whose history is an earlier row, or the end of one."""
    longest = max(map(len, windows), default=1) - 1  # Files cut histories to some length.
    waiting = defaultdict[tuple[int, tuple[int, ...]], deque[int]](deque)
    for row, (user, window) in enumerate(zip(users, windows, strict=True)):
        waiting[user, window[:-1]].append(row)
    owners, sequences = [], []
    for row, (user, window) in enumerate(zip(users, windows, strict=True)):
        if (unused := waiting[user, window[:-1]]) and unused[0] == row:
            sequence = list(window[:-1])
            while following := waiting.get((user, tuple(sequence[-longest:]))):
                sequence.append(windows[following.popleft()][-1])
            owners.append(user)
            sequences.append(tuple(sequence))
    return owners, sequences
