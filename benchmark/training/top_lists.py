"""Which items a model recommends."""

import torch

from ...backbones import Backbone
from ...datasets.batches import Schedule
from ..storage.records import TOP

MOST_SCORES = 2**23
"""At a time."""


@torch.no_grad()
def top_counts(model: Backbone, schedule: Schedule) -> list[int]:
    """For each item, how many targets have it among their 10 highest-scoring candidates."""
    model.eval()
    n_items = len(model.table)
    rows = max(1, MOST_SCORES // n_items)
    counts = model.table.new_zeros(n_items, dtype=torch.int64)
    for batch in schedule.evaluation():
        queries = model.queries(batch)
        for first in range(0, len(queries), rows):
            part = slice(first, first + rows)
            excluded = batch.history.of_rows(part).mask(n_items)
            excluded.scatter_(1, batch.targets[part, None], False)
            scores = (queries[part] @ model.table.T).masked_fill_(excluded, -torch.inf)
            best = scores.topk(min(TOP, n_items), sorted=False)
            counts += torch.bincount(best.indices[best.values.isfinite()], minlength=n_items)
    return counts.tolist()
