"""What kind of negatives a sampler picks, measured on one negative a target."""

import numpy as np
import torch

from ...datasets.sequences import Sequences
from ...kernels.scores import score
from ...samplers import Step

PROBE_EVERY = 8  # steps
PROBE_ITEMS = 64


class Diagnostics:
    """Watches training without drawing a random number, so it cannot change a result."""

    def __init__(self, train: Sequences, device: torch.device) -> None:
        self.n_items = train.n_items
        pairs = train.owners * self.n_items + train.events
        # Each (user, item) pair with its last event, and each target's user and event.
        self.pairs, from_end = np.unique(pairs[::-1], return_index=True)
        self.last_event = len(pairs) - 1 - from_end
        self.owners = np.repeat(np.arange(len(train)), train.lengths - 1)
        self.picked = torch.full((train.n_targets,), -1, device=device)
        self.hardness, self.probes = torch.zeros((), device=device), 0
        self.took_history = torch.tensor(False)
        """In the run's first step."""

    @torch.no_grad()
    def watch(self, step: Step, number: int) -> None:
        if step.negatives is None or len(step.negatives) < len(step):  # none, or shared by all
            return
        one = step.negatives.long()
        if one.shape[1] > 1:
            one = one.gather(1, step.ids[:, None] % one.shape[1])
        self.picked.index_copy_(0, step.ids, one[:, 0])
        if number == step.epoch == 0:
            self.took_history = step.seen(one).any()
        if number % PROBE_EVERY == 0:
            stride = max(1, self.n_items // PROBE_ITEMS)
            others = step.table[(number + step.epoch) % stride :: stride]
            own = score(step.queries, step.table, step.check(one))
            self.hardness += (step.queries @ others.T < own).float().mean()
            self.probes += 1

    def finish_epoch(self) -> dict[str, float]:
        if not self.probes:
            return {}
        ids = np.flatnonzero((picked := self.picked.cpu().numpy()) >= 0)
        items, owners = picked[ids], self.owners[ids]
        pairs = owners * self.n_items + items
        at = np.searchsorted(self.pairs, pairs).clip(max=len(self.pairs) - 1)
        later = (self.pairs[at] == pairs) & (self.last_event[at] > ids + owners + 1)
        found = {
            "hardness": float(self.hardness) / self.probes,
            "coverage": int(np.count_nonzero(np.bincount(items))) / self.n_items,
            "later_item_share": float(later.mean()),
        }
        self.hardness.zero_()
        self.probes = 0
        self.picked.fill_(-1)
        return found
