"""Full ranking."""

import numpy as np
import torch

from ...backbones import Backbone
from ...datasets.batches import Schedule
from ...datasets.sequences import Ints
from ...kernels.ranks import rank

TOKENS = 4096  # a batch: few calls, while its activations still fit in the cache
GPU_TOKENS = 2**15


@torch.no_grad()
def rank_targets(model: Backbone, schedule: Schedule) -> Ints:
    """The rank of each target among all items outside its history."""
    model.eval()
    table = model.table
    # Made once: small results kept between large scratch tensors fragment the heap.
    ranks = table.new_empty(len(schedule.targets), dtype=torch.int64)
    finite = table.sum() * 0
    for batch in schedule.evaluation(TOKENS if table.is_cpu else GPU_TOKENS):
        queries = model.queries(batch)
        finite += queries.sum() * 0
        ranks[batch.target_ids] = rank(queries, table, batch.targets, batch.history)
    if finite.isnan():
        raise FloatingPointError("the model diverged: its scores are not finite")
    return np.asarray(ranks.cpu(), dtype=np.int64)
