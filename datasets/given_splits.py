"""The events of a published split into its targets, none added and none filtered."""

from collections import Counter

import numpy as np

from ..core.errors import InputError
from .events import Events
from .filters import in_order, is_first, shuffled_ties, tied_share
from .options import Preparation
from .sequences import Bools, Ints, Sequences, Split, Targets, offsets_of, ranges
from .splits import Prepared
from .windows import Window, join_windows

NAMES = ("training", "validation", "test")
ENOUGH_ROWS = 20  # for a pattern in all of them to be no chance
FEWEST_CANDIDATES = 10  # a target and its sampled negatives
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

    if not sizes[:, 2].any():
        raise InputError("Its test file repeats the others. It needs targets of its own.")
    if events.times is None and not events.histories and options.targets == "auto":
        _refuse_unclear_lines(sizes, user_ids)

    parts = []
    for file, name in enumerate(NAMES):
        own, whole_file = rows[files == file], True
        if events.histories and events.histories.given[own].any():
            if file == 0 and events.rows_filtered:
                raise InputError(
                    "data.filter cannot take an event out of the histories that list it. Set "
                    "data.history=none to build them from the rows that pass."
                )
            part = _from_histories(events, own, whole, joined=file == 0)
            if file == 0 and len(part) > len(own):
                notes.append("the items of each training sequence's first history are targets too")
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
        elif events.times is None:  # Its lines may have been cut to some length.
            kept = ~again & (files <= file)
            again[kept] = _context_before_last(users[kept], items[kept], own[kept])
    return again


def _context_before_last(users: Ints, items: Ints, own: Bools) -> Bools:
    """Of the `own` rows all but each user's last, if they always repeat the rows just before."""
    context = own & np.append(users[1:] == users[:-1], False)
    at = np.flatnonzero(context)
    before = at - np.bincount(users[at])[users[at]]
    if len(at) < ENOUGH_ROWS or before.min() < 0:
        return np.zeros_like(own)
    return context & ((users[before] == users[at]) & (items[before] == items[at])).all()


def _refuse_unclear_lines(sizes: Ints, user_ids: list[str]) -> None:
    """Without times or histories, held-out events may not be what their user did next.

    `sizes` is [users, files].
    """
    for file in 1, 2:
        counts = sizes[(sizes[:, file] > 0) & (sizes[:, 0] > 0), file]
        if len(counts) >= ENOUGH_ROWS and counts.min() == counts.max() >= FEWEST_CANDIDATES:
            raise InputError(
                f"Each user has {counts[0]} items in its {NAMES[file]} file, as if a target and "
                "sampled negatives. If so, keep the target alone: it is ranked among all items. If "
                "they are all targets, set data.targets=all."
            )
    named = [{user_ids[user] for user in np.flatnonzero(column)} for column in sizes.T]
    counted = all(
        any(ids == {str(n + k) for n in range(len(ids))} for k in (0, 1)) for ids in named
    )
    if counted and len(named[2]) < len(named[0]) and (sizes[:, 2] != 1).all():
        raise InputError(
            "Each of its files numbers its users from the start. If they are different sessions, "
            "give them different ids. If they are the same users, set data.targets=all."
        )


def _windows(events: Events, rows: Ints) -> tuple[list[int], list[Window]]:
    """The user of each row that has a history; and that history, then the row's item."""
    assert events.histories is not None
    items, offsets = events.histories.items, events.histories.offsets
    lengths = np.diff(offsets)
    rows = rows[lengths[rows] > 0]
    rows = rows[np.lexsort((lengths[rows], events.users[rows]))]
    if len(rows) >= ENOUGH_ROWS and (items[offsets[rows + 1] - 1] == events.items[rows]).all():
        raise InputError("Each history ends with its row's own item. Take that item out of it.")
    windows = [
        (*items[offsets[row] : offsets[row + 1]].tolist(), int(events.items[row]))
        for row in rows.tolist()
    ]
    return events.users[rows].tolist(), windows


def _from_histories(events: Events, rows: Ints, like: Sequences, joined: bool) -> Targets:
    """A sequence for each row: its history, then its item. `joined` is for training."""
    users, lists = _windows(events, rows)
    if joined:
        users, lists = _joined(users, lists, like)
    user_ids = [like.user_ids[user] for user in users]
    sequences = Sequences.from_lists(
        lists or [()], like.n_items, item_ids=like.item_ids, user_ids=user_ids
    )
    counts = sequences.lengths - 1 if joined else np.ones(len(users), np.int64)
    return Targets(sequences, counts[: len(users)], np.array(users, np.int64))


def _joined(
    users: list[int], windows: list[Window], like: Sequences
) -> tuple[list[int], list[Window]]:
    # RecBole's session files give each row an id of its own.
    groups = [0] * len(users) if len(set(users)) == len(users) else users
    joined = join_windows(groups, windows)
    # Training takes every item of a sequence but its first, so overlapping ones would count twice.
    sequences_of = Counter(users[row] for row, _ in joined)
    for row, _ in joined:
        if len(windows[row]) > 2 and sequences_of[users[row]] > 1:
            raise InputError(
                f"The training rows of user {like.user_ids[users[row]]!r} do not go on from one "
                "another. Set data.history=none to take each row as one event."
            )
    return [users[row] for row, _ in joined], [sequence for _, sequence in joined]
