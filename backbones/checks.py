"""Whether a backbone may be trained on every position at once."""

import numpy as np
import torch

from ..datasets.batches import Schedule
from ..datasets.sequences import Sequences, Targets
from .base import Backbone


@torch.no_grad()
def leaks(model: Backbone) -> bool:
    """Does a query change with a later item, or with a neighbouring sequence? Sets eval mode."""
    model.eval()
    n_items, length = len(model.table), min(model.window, 6)
    events = np.random.default_rng(0).integers(n_items, size=(3, length + 1))

    def queries(events: np.ndarray) -> torch.Tensor:
        targets = Targets(Sequences.from_lists(events, n_items), np.full(3, length), np.arange(3))
        (batch,) = Schedule(targets, model.window, device=model.table.device).evaluation()
        return model.queries(batch).unflatten(0, (3, length))[1]

    before = queries(events)
    for kept in range(1, length + 1):
        changed = (events + 1) % n_items
        changed[1, :kept] = events[1, :kept]
        if (queries(changed) - before)[:kept].abs().max() > 1e-5 * before.abs().max():
            return True
    return False
