"""Full ranking."""

import numpy as np
import torch

from ...backbones import Backbone
from ...datasets.batches import History, Schedule
from ...datasets.sequences import Ints
from ...kernels.scores import rank

CACHED_SCORES, MOST_SCORES = 2**21, 2**25


@torch.no_grad()
def rank_targets(model: Backbone, schedule: Schedule) -> Ints:
    """The rank of each target among all items outside its history."""
    model.eval()
    table, n_items = model.table, len(model.table)
    # As many rows as stay in the cache, but enough to be worth a pass over a large table.
    rows = max(CACHED_SCORES // n_items, min(160, MOST_SCORES // n_items), 1)
    # Both are made once: small results kept between large scratch tensors fragment the heap.
    scores = table.new_empty(rows, n_items)
    ranks = table.new_empty(len(schedule.targets), dtype=torch.int64)
    finite = table.sum() * 0
    for batch in schedule.evaluation():
        queries, seen = model.queries(batch), batch.history
        finite += queries.sum() * 0
        for first in range(0, len(queries), rows):
            part = slice(first, first + rows)
            targets = batch.targets[part]
            history = History(
                seen.events, seen.start[part], seen.stop[part], seen.end[part], seen.longest
            )
            found = torch.mm(queries[part], table.T, out=scores[: len(targets)])
            ranks[batch.target_ids[part]] = rank(found, targets, history)
    if finite.isnan():
        raise FloatingPointError("the model diverged: its scores are not finite")
    return np.asarray(ranks.cpu(), dtype=np.int64)
