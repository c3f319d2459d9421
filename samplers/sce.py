"""SCE: scalable cross-entropy (Mezentsev et al., RecSys 2024)."""

import math

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn.functional import embedding

from .base import Sampler
from .step import Step


class SCE(Sampler):
    """Cross-entropy inside buckets of queries and items that lie near one random centre."""

    name = "sce"
    own_loss = True
    space = {"items": (64, 128, 256, 512, 1024)}
    items: PositiveInt = 256  # in a bucket

    @torch.no_grad()
    def buckets(self, step: Step) -> tuple[Tensor, Tensor]:
        """Each bucket's targets, by their rows in the step, and its items."""
        count = int(2 * math.sqrt(len(step)))
        mix = torch.randn(count, len(step), device=step.table.device, generator=step.generator)
        centres = mix @ step.queries
        rows = (centres @ step.queries.T).topk(min(count, len(step)), sorted=False).indices
        items = (centres @ step.table.T).topk(min(self.items, step.n_items), sorted=False).indices
        return rows, items

    def loss(self, step: Step) -> Tensor:
        rows, items = self.buckets(step)
        logits = embedding(rows, step.queries) @ embedding(items, step.table).mT
        # From here a row is a target in one of its buckets.
        logits, items = logits.flatten(0, 1), items.repeat_interleave(rows.shape[1], 0)
        rows = rows.flatten()
        logits = logits.masked_fill(step.subset(rows).seen(items), -torch.inf)
        positive = step.score(step.targets[:, None]).index_select(0, rows)
        losses = -torch.cat([positive, logits], 1).log_softmax(1)[:, 0]

        blank = losses.new_zeros(len(step))
        largest = blank.scatter_reduce(0, rows, losses, "amax", include_self=False)
        return largest.sum() / blank.index_fill(0, rows, 1).sum()
