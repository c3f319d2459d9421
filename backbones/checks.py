"""Whether a backbone may be trained on every position at once."""

import numpy as np
import torch

from ..datasets.batches import Schedule
from ..datasets.sequences import Sequences, Targets
from .base import Backbone


@torch.no_grad()
def leaks(model: Backbone) -> bool:
    """Does a query change with a later item, or with a neighbouring sequence? Sets eval mode.

    Weights that are still zero can hide a leak, so ask again after training.
    """
    model.eval()
    n_items, length = len(model.table), model.window
    events = np.random.default_rng(0).integers(n_items, size=(3, length + 1))

    def queries(events: np.ndarray) -> torch.Tensor:
        targets = Targets(Sequences.from_lists(events, n_items), np.full(3, length), np.arange(3))
        schedule = Schedule(targets, length, device=model.table.device)
        (batch,) = schedule.evaluation(events.size)
        return model.queries(batch).unflatten(0, (3, length))[1]

    before = queries(events)
    for kept in {1, 2, length // 2, length - 1, length} & set(range(1, length + 1)):
        changed = (events + 1) % n_items
        changed[1, :kept] = events[1, :kept]
        if (queries(changed) - before)[:kept].abs().max() > 1e-5 * before.abs().max():
            return True
    return False
