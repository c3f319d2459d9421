"""Targets that repeat an item of their own history: `data.seen`."""

from dataclasses import replace

import numpy as np

from ..core.errors import InputError
from .filters import is_first
from .sequences import Bools, Split, Targets

MOST_LEFT_OUT = 0.2  # of the held-out targets, unless the user asks for `masked`


def apply_seen(split: Split, seen: str) -> tuple[Split, float]:
    """The split under this rule, and the share of its held-out targets that are repeats.

    Masking a history but for its target would give a repeated target away. So either nothing is
    masked, or such targets are left out.
    """
    valid, test = _repeats(split.valid), _repeats(split.test)
    share = float(np.concatenate([valid, test]).mean())
    if seen == "ranked":
        if split.n_items < 2:
            raise InputError("It has one item, which leaves no negative to draw.")
        ranked = replace(
            split,
            train=replace(split.train, mask_history=False),
            valid=replace(split.valid, mask_history=False),
            test=replace(split.test, mask_history=False),
        )
        return ranked, share
    _refuse_user_with_every_item(split)
    if valid.all() or test.all():
        raise InputError(
            f"Every {'validation' if valid.all() else 'test'} target repeats an item of its user's "
            "history, so data.seen=masked leaves none. Set data.seen=ranked to rank all items."
        )
    if seen == "auto" and share > MOST_LEFT_OUT:
        raise InputError(
            f"{share:.1%} of its held-out targets repeat an item of their user's history. Set "
            "data.seen=ranked to predict repeats too, among all items; or data.seen=masked to "
            "leave those targets out and rank only items that are new to the user."
        )
    masked = replace(
        split, valid=replace(split.valid, left_out=valid), test=replace(split.test, left_out=test)
    )
    return masked, share


def _repeats(targets: Targets) -> Bools:
    sequences = targets.sequences
    return ~is_first(sequences.owners, sequences.events)[targets.target_events]


def _refuse_user_with_every_item(split: Split) -> None:
    train = split.train.sequences
    for row in np.flatnonzero(train.lengths >= split.n_items).tolist():
        if len(np.unique(train[row])) == split.n_items:
            raise InputError(
                f"User {train.user_ids[row]!r} has all {split.n_items} items, which leaves no "
                "negative to draw. With data.seen=ranked, any item but the target may be one."
            )
