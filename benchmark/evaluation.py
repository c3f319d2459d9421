"""Full ranking."""

import numpy as np
import torch

from ..backbones import Backbone
from ..datasets.batches import History, Schedule
from ..datasets.sequences import Ints
from ..samplers.kernels.scores import rank

SCORES_AT_ONCE = 2**21


@torch.no_grad()
def rank_targets(model: Backbone, schedule: Schedule) -> Ints:
    """The rank of each target among all items outside its history."""
    model.eval()
    rows, ranks, finite = max(64, SCORES_AT_ONCE // len(model.table)), [], model.table.sum() * 0
    for batch in schedule.evaluation():
        queries, seen = model.queries(batch), batch.history
        finite += queries.sum() * 0
        for first in range(0, len(queries), rows):
            part = slice(first, first + rows)
            history = History(
                seen.events, seen.start[part], seen.stop[part], seen.end[part], seen.longest
            )
            ranks.append(rank(queries[part] @ model.table.T, batch.targets[part], history))
    if finite.isnan():
        raise FloatingPointError("the model diverged: its scores are not finite")
    return np.asarray(torch.cat(ranks).cpu(), dtype=np.int64)
