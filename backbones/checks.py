"""Whether a backbone could see its targets."""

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


@torch.no_grad()
def mixes_windows(model: Backbone) -> bool:
    """Under `prefix`, does a query change with another window, or its target? Sets eval mode."""
    model.eval()
    n_items, full = len(model.table), model.window + 1
    rng, ones = np.random.default_rng(0), np.ones(5, np.int64)
    lists = [rng.integers(n_items, size=length) for length in (full, 2, full, full, full // 2 + 1)]

    def queries(lists: list[np.ndarray]) -> torch.Tensor:
        targets = Targets(Sequences.from_lists(lists, n_items), ones, np.arange(5))
        schedule = Schedule(targets, model.window, True, model.reads_padding, model.table.device)
        (batch,) = schedule.evaluation(5 * full)
        return model.queries(batch)

    before = queries(lists)
    for kept, items in enumerate(lists):
        changed = [(other + 1) % n_items for other in lists]
        changed[kept][:-1] = items[:-1]
        if (queries(changed) - before)[kept].abs().max() > 1e-5 * before.abs().max():
            return True
    return False
