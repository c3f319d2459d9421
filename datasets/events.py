"""Who had which item, and when."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import InputError
from .sequences import Bools, Ints, Times

MAX_FILE_BYTES = 8 * 2**30
MAX_EVENTS = 50_000_000
MAX_ITEMS = 2_000_000
SHOWN = 5  # events of the first user


@dataclass(frozen=True)
class Histories:
    """The history that the file gives for event `e` is `items[offsets[e]:offsets[e + 1]]`."""

    items: Ints
    offsets: Ints
    given: Bools
    """False for the events of a file without such a column."""


@dataclass(frozen=True)
class Events:
    """One entry an event, in file order. `users` and `items` index the id arrays."""

    users: Ints
    items: Ints
    user_ids: pa.Array
    item_ids: pa.Array
    times: Times | None = None
    clock: Ints | None = None
    """Orders the events that have one time, where a further column does."""
    tags: bool = False
    """A row is one of several tags on an item, so repeats are not visits."""
    form: str = "generated sequences"
    """What the file was taken to be."""
    rows_filtered: int = 0
    rows_missing: int = 0
    files: Ints | None = None
    """The file of each event, where several were joined."""
    histories: Histories | None = None

    @property
    def count(self) -> int:
        """With the events that only a history column has: those before a user's first row."""
        if not self.histories:
            return len(self.items)
        before = np.full(len(self.user_ids), len(self.histories.items))
        np.minimum.at(before, self.users, np.diff(self.histories.offsets))
        return len(self.items) + int(before.sum())

    def numbered_by_id(self) -> "Events":
        """The same events, with indices that do not depend on the order of the rows."""
        users, user_ids = _by_id(self.user_ids)
        items, item_ids = _by_id(self.item_ids)
        return replace(
            self,
            users=users[self.users],
            items=items[self.items],
            user_ids=user_ids,
            item_ids=item_ids,
            histories=self.histories and replace(self.histories, items=items[self.histories.items]),
        )

    def describe(self) -> str:
        """The form, the span of times, and the first user's first events."""
        own = np.flatnonzero(self.users == self.users[0])
        if self.files is not None and not self.histories:  # Later files may list these again.
            own = own[self.files[own] == self.files[own[0]]]
        parts = [f"read as {self.form}"]
        if self.times is not None:
            parts.append(f"times from {_moment(self.times.min())} to {_moment(self.times.max())}")
            clock = np.zeros_like(own) if self.clock is None else self.clock[own]
            own = own[np.lexsort((clock, self.times[own]))]
        first = self.items[own[:SHOWN]]
        if self.histories:
            start, stop = self.histories.offsets[own[0] : own[0] + 2]
            first = np.append(self.histories.items[start:stop], first)[:SHOWN]
        items = [text[:40] for text in self.item_ids.take(first).to_pylist()]
        user = self.user_ids[self.users[0]].as_py()[:40]
        parts.append(f"user {user} begins with {', '.join(items)}")
        return "; ".join(parts)


def _moment(time: np.int64 | np.float64) -> str:
    """With its date, if it can be seconds or a finer unit since 1970."""
    for per_second in 1, 10**3, 10**6, 10**9:
        if 3e8 <= time / per_second < 4e9:
            return f"{time} ({np.datetime64(int(time // per_second), 's').astype('M8[D]')})"
    return str(time)


def _by_id(ids: pa.Array) -> tuple[Ints, pa.Array]:
    """Each id's new index, and the ids in that order. Shorter ones come first: 9 is before 10."""
    keys = pa.table({"length": pc.binary_length(ids), "id": ids})
    order = pc.sort_indices(keys, [("length", "ascending"), ("id", "ascending")]).to_numpy()
    return np.argsort(order), ids.take(order)


def check_size(events: int) -> None:
    if events > MAX_EVENTS:
        raise InputError(f"It has more than the limit of {MAX_EVENTS:,} events.")
