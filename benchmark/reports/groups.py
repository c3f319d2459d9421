"""Test targets in three groups, by their item's popularity or their history's length."""

import numpy as np
from numpy.typing import NDArray

from ..storage.records import HeldOut

GROUPS = {"popularity": ("head", "middle", "tail"), "history": ("short", "medium", "long")}
THIRDS = np.array([1, 2]) / 3


def bounds(held_out: HeldOut, by: str) -> tuple[int, int] | None:
    """The largest count or length in the lowest third and the middle one. None in format 1."""
    if held_out.item_counts is None or held_out.history_lengths is None:
        return None
    if by == "history":
        low, high = np.quantile(held_out.history_lengths, THIRDS, method="inverted_cdf")
    else:  # Each group of items has a third of the training events.
        counts = np.sort(held_out.item_counts)
        low, high = counts[np.searchsorted(counts.cumsum(), THIRDS * counts.sum())]
    return int(low), int(high)


def members(held_out: HeldOut, group: str) -> NDArray[np.bool_]:
    """Which targets are in the group. Equal counts or lengths always fall together."""
    by = "history" if group in GROUPS["history"] else "popularity"
    if (limits := bounds(held_out, by)) is None:
        return np.zeros(len(held_out.users), dtype=bool)
    values = np.array(held_out.history_lengths if by == "history" else held_out.popularity)
    rising = GROUPS[by] if by == "history" else GROUPS[by][::-1]
    return np.asarray(np.searchsorted(limits, values) == rising.index(group))
