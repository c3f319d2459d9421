"""Sequences into training, validation and test targets."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.errors import InputError
from .options import Preparation
from .sequences import Ints, Sequences, Split, Targets


@dataclass(frozen=True)
class UserSplit:
    """How the `paper` split divides a data set's users."""

    shares: tuple[float, float] = (0.2, 0.1)
    held_out: Callable[[], tuple[Collection[int], Collection[int]]] | None = None
    """The validation and test users, where the paper's are known."""
    targets: str = "last"

    def has_papers_users(self, options: Preparation) -> bool:
        """Another seed or other shares draw the users afresh."""
        drawn = options.seed or options.valid_share or options.test_share
        return self.held_out is not None and not drawn


@dataclass(frozen=True)
class Prepared:
    """A split, and what its summary needs to know of how it came about."""

    split: Split
    events: int
    repeats_removed: int
    tied_share: float | None
    divides_users: bool
    """It is the `paper` split, whose held-out users follow `data.seed`."""
    notes: list[str]


def split(data: Sequences, options: Preparation, rule: UserSplit) -> Split:
    """Each split gives, for each user, the length at which training, then validation, ends."""
    lengths = data.lengths
    only_last = False
    if options.split == "leave-one-out" and (options.valid_share or options.test_share):
        raise InputError("The leave-one-out split has no shares to set.")
    if options.split != "paper" and options.targets != "auto":
        raise InputError("data.targets applies to the paper split only.")
    if options.split == "leave-one-out":
        train_end, valid_end = lengths - 2, lengths - 1
    elif options.split == "temporal":
        train_end, valid_end = _by_time(data, options)
    else:
        part = _by_user(data.user_ids, options, rule)
        train_end, valid_end = lengths * (part == 0), lengths * (part <= 1)
        only_last = (rule.targets if options.targets == "auto" else options.targets) == "last"

    def targets(name: str, begin: Ints, end: Ints, only_last: bool) -> Targets:
        counts = end - np.maximum(begin, 1)  # A first item has nothing to be predicted from.
        users = np.flatnonzero(counts > 0)
        if not len(users):
            raise InputError(
                f"The {options.split} split of its {len(lengths):,} users and {lengths.sum():,} "
                f"events leaves no {name} target: there are too few of them, or too few times."
            )
        counts = np.ones_like(users) if only_last else counts[users]
        return Targets(data.heads(users, end[users]), counts, users)

    return Split(
        targets("training", np.zeros_like(lengths), train_end, False),
        targets("validation", train_end, valid_end, only_last),
        targets("test", valid_end, lengths, only_last),
        data.user_ids,
        data.item_ids,
    )


def _by_user(ids: Sequence[str], options: Preparation, rule: UserSplit) -> Ints:
    """Each user's part: 0 trains, 1 validates, 2 tests."""
    if rule.held_out and rule.has_papers_users(options):
        parts = {str(user): part for part, users in enumerate(rule.held_out(), 1) for user in users}
        return np.array([parts.get(user, 0) for user in ids])
    valid = round(len(ids) * (options.valid_share or rule.shares[0]))
    test = round(len(ids) * (options.test_share or rule.shares[1]))
    ordered = np.repeat([0, 1, 2], [len(ids) - valid - test, valid, test])
    by_id = np.argsort(np.argsort(np.array(ids, dtype=object)))  # so the file's order has no say
    return np.random.default_rng(options.seed).permutation(ordered)[by_id]


def _by_time(data: Sequences, options: Preparation) -> tuple[Ints, Ints]:
    """Events at a cut-off's own time all fall after it."""
    if data.times is None:
        raise InputError("data.split=temporal needs times, and it has none.")
    valid, test = options.valid_share or 0.1, options.test_share or 0.1
    cuts = np.quantile(data.times, [1 - valid - test, 1 - test], method="higher")
    starts = data.offsets[:-1]
    first, second = (np.add.reduceat(data.times < cut, starts, dtype=np.int64) for cut in cuts)
    return first, second
