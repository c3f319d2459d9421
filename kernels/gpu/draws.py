"""Distinct uniform items outside each target's history."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ...datasets.batches import History
from .launch import launch, new_seed, tile


def uniform(
    history: History, n_items: int, count: int, generator: torch.Generator | None
) -> Tensor:
    """[targets, count]. It draws until they fit, so many more items than `count` must be left."""
    out = history.events.new_empty(len(history.start), count)
    seen, seed = (history.events, history.start, history.stop), new_seed(out, generator)
    launch(_uniform, (len(out),), *seen, seed, out, n_items, count, LANES=tile(count))
    return out


@triton.jit(do_not_specialize=["start", "stop", "n_items", "count"])
def _uniform(
    events: tl.tensor,
    start: tl.tensor,
    stop: tl.tensor,
    seed: tl.tensor,
    out: tl.tensor,
    n_items: tl.tensor,
    count: tl.tensor,
    LANES: tl.constexpr,
) -> None:
    """A lane draws again while its item is banned, or is that of an earlier lane.

    This treats all allowed items alike, so every list of distinct ones is equally likely.
    """
    row = tl.program_id(0).to(tl.int64)
    lane, others = tl.arange(0, LANES), tl.arange(0, 16)
    first, last, key = tl.load(start + row), tl.load(stop + row), tl.load(seed) + row
    drawn = out + row * count
    items, again, counter = tl.zeros([LANES], tl.int32), lane < count, lane
    while tl.max(again.to(tl.int32), 0) > 0:
        bits = tl.randint(key, counter).to(tl.uint32).to(tl.uint64)
        items = tl.where(again, ((bits * n_items.to(tl.uint64)) >> 32).to(tl.int32), items)
        counter += LANES
        tl.store(drawn + lane, items, lane < count)
        tl.debug_barrier()  # The lanes read each other's items.
        clashes = tl.zeros([LANES, 16], tl.int32)
        for low in range(0, count, 16):
            taken = tl.load(drawn + low + others, low + others < count, -1).to(tl.int32)
            earlier = low + others[None, :] < lane[:, None]
            clashes += ((items[:, None] == taken[None, :]) & earlier).to(tl.int32)
        for event in range(first, last, 16):
            banned = tl.load(events + event + others, event + others < last, -1).to(tl.int32)
            clashes += (items[:, None] == banned[None, :]).to(tl.int32)
        again = (tl.sum(clashes, 1) > 0) & (lane < count)
        tl.debug_barrier()
