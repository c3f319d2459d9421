"""Sequences of items, and their division into training, validation and test targets."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Times = NDArray[np.int64] | NDArray[np.float64]


def offsets_of(lengths: Ints) -> Ints:
    """Where runs of these lengths start when laid end to end, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The ranges `start, ..., start + length - 1`, laid end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence `u` is `events[offsets[u]:offsets[u + 1]]`, oldest first. Items count from 0."""

    events: Ints
    offsets: Ints
    n_items: int
    times: Times | None = None
    """Of each event: the file's own number, or a date as seconds since 1970."""
    given_item_ids: Sequence[str] | None = field(default=None, repr=False)
    given_user_ids: Sequence[str] | None = field(default=None, repr=False)

    @classmethod
    def from_lists(
        cls,
        lists: Iterable[ArrayLike],
        n_items: int,
        *,
        item_ids: Sequence[str] | None = None,
        user_ids: Sequence[str] | None = None,
    ) -> Self:
        """A list of item indices for each user. Without ids, an index as text is its own id."""
        rows = [np.asarray(row, dtype=np.int64) for row in lists]
        offsets = offsets_of(np.array([len(row) for row in rows]))
        return cls(np.concatenate(rows), offsets, n_items, None, item_ids, user_ids)

    @cached_property
    def item_ids(self) -> Sequence[str]:
        """The data's own id of each item."""
        given = self.given_item_ids
        return [str(item) for item in range(self.n_items)] if given is None else given

    @cached_property
    def user_ids(self) -> Sequence[str]:
        """The data's own id of each sequence's user."""
        given = self.given_user_ids
        return [str(user) for user in range(len(self))] if given is None else given

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Ints:
        return self.events[self.offsets[index] : self.offsets[index + 1]]

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Ints:
        """The sequence that each event belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def n_targets(self) -> int:
        """Training targets: every item of a sequence but its first."""
        return len(self.events) - len(self)

    def counts(self) -> Ints:
        """How often each item occurs."""
        return np.bincount(self.events, minlength=self.n_items)

    def heads(self, rows: Ints, lengths: Ints) -> "Sequences":
        """The first `lengths` events of the sequences `rows`."""
        kept = ranges(self.offsets[rows], lengths)
        return Sequences(
            events=self.events[kept],
            offsets=offsets_of(lengths),
            n_items=self.n_items,
            times=None if self.times is None else self.times[kept],
            given_item_ids=self.given_item_ids,
            given_user_ids=[self.user_ids[row] for row in rows.tolist()],
        )


@dataclass(frozen=True, eq=False)
class Targets:
    """The last `counts[u]` items of each sequence, each predicted from all that precedes it.

    The `target_` properties and `history_lengths` have one entry a target, in the targets' order.
    """

    sequences: Sequences
    counts: Ints
    users: Ints
    """Each sequence's user, as an index into `Split.user_ids`."""
    left_out: Bools | None = None
    """For each of those last items, whether it is no target after all. Never set for training."""
    mask_history: bool = True
    """Whether what precedes a target is barred from its candidates and its negatives."""

    def __len__(self) -> int:
        return int(self.counts.sum()) - (0 if self.left_out is None else int(self.left_out.sum()))

    @property
    def target_events(self) -> Ints:
        """Indices into `sequences.events`."""
        return self._kept(ranges(self.sequences.offsets[1:] - self.counts, self.counts))

    @property
    def target_sequences(self) -> Ints:
        return self._kept(np.repeat(np.arange(len(self.counts)), self.counts))

    @property
    def target_users(self) -> Ints:
        return self.users[self.target_sequences]

    @property
    def target_items(self) -> Ints:
        return self.sequences.events[self.target_events]

    @property
    def history_lengths(self) -> Ints:
        """How many events precede each target in its uncut sequence."""
        return self.target_events - self.sequences.offsets[self.target_sequences]

    def _kept(self, values: Ints) -> Ints:
        return values if self.left_out is None else values[~self.left_out]


@dataclass(frozen=True, eq=False)
class Split:
    """A data set, ready to train on. The id lists give the file's text for each index."""

    train: Targets
    valid: Targets
    test: Targets
    user_ids: Sequence[str]
    item_ids: Sequence[str]

    @property
    def n_items(self) -> int:
        return len(self.item_ids)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the ids, and of all that training and evaluation read."""
        digest = hashlib.sha256(json.dumps([[*self.user_ids], [*self.item_ids]]).encode())
        for part in (self.train, self.valid, self.test):
            for array in (part.sequences.events, part.sequences.offsets, part.counts, part.users):
                digest.update(f"|{len(array)}|".encode() + array.astype("<i8").tobytes())
            # The rest adds nothing where it is absent, so stored runs on such data keep their keys.
            if (times := part.sequences.times) is not None:
                digest.update(f"|times {times.dtype}|".encode())
                digest.update(times.astype(times.dtype.newbyteorder("<")).tobytes())
            if part.left_out is not None and part.left_out.any():
                digest.update(b"|left out|" + part.left_out.tobytes())
            if not part.mask_history:
                digest.update(b"|history is ranked|")
        return digest.hexdigest()[:16]
