"""Sequences of items, and their division into training, validation and test targets."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]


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

    @classmethod
    def from_lists(cls, lists: Iterable[ArrayLike], n_items: int) -> Self:
        rows = [np.asarray(row, dtype=np.int64) for row in lists]
        return cls(np.concatenate(rows), offsets_of(np.array([len(r) for r in rows])), n_items)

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
        events = self.events[ranges(self.offsets[rows], lengths)]
        return Sequences(events, offsets_of(lengths), self.n_items)


@dataclass(frozen=True, eq=False)
class Targets:
    """The last `counts[u]` items of each sequence, each predicted from all that precedes it."""

    sequences: Sequences
    counts: Ints
    users: Ints
    """Each sequence's user, as an index into `Split.user_ids`."""

    def __len__(self) -> int:
        return int(self.counts.sum())

    @property
    def target_users(self) -> Ints:
        return np.repeat(self.users, self.counts)

    @property
    def target_items(self) -> Ints:
        return self.sequences.events[ranges(self.sequences.offsets[1:] - self.counts, self.counts)]

    @property
    def history_lengths(self) -> Ints:
        return ranges(self.sequences.lengths - self.counts, self.counts)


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
        return digest.hexdigest()[:16]
