"""Cross-entropy against every item, without holding every score at once."""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..datasets.batches import History
from .jit import LOG2_E, Array, cleared, f32, fused, kernel, prange, scratch, share
from .memory import add, load, put
from .products import project, project_back
from .tape import Result, Variable, run
from .vectors import exp2, filled, if_less, larger

GROUP = 64  # queries that are scored together, one a lane
FAINTEST = -60  # A weight below 2 to this power is 0: products of such numbers are slow.


def full_cross_entropy(queries: Tensor, table: Tensor, targets: Tensor, history: History) -> Tensor:
    """The mean cross-entropy of each target against all items outside its history."""
    if fused(queries) and fused(table):
        plain = partial(_plain, history=history)
        return run(_cross_entropy, queries, table, targets, plain=plain, history=history)
    return _plain(queries, table, targets, history)


def _plain(queries: Tensor, table: Tensor, targets: Tensor, history: History) -> Tensor:
    masked = history.mask(len(table)).scatter_(1, targets[:, None], False)
    return F.cross_entropy((queries @ table.T).masked_fill_(masked, -torch.inf), targets)


def _cross_entropy(
    queries: Variable, table: Variable, targets: Variable, history: History
) -> Result:
    """Each group's gradients are found at once, while its scores are in the cache."""
    count, width = queries.shape
    items, dqueries, losses = Variable(table.array), cleared(count, width), np.empty(count, f32)
    for first in range(0, count, GROUP):
        rows, size = slice(first, first + GROUP), min(GROUP, count - first)
        group, masses = cleared(GROUP, width), np.empty(GROUP, f32)
        group[:size] = queries.array[rows]
        scores = project(table.array, group)  # [items, GROUP]
        seen = history.events, history.start[rows], history.stop[rows]
        _exponentiate(scores, targets.array[rows], *seen, masses, losses[rows])
        if torch.is_grad_enabled():
            # Dividing the queries by their masses costs less than dividing the scores.
            shares = 1 / (count * masses[:, None])
            group *= shares
            project_back(scores, items, scaled := Variable(group))
            dqueries[rows] = (scaled.sums() * shares)[:size]

    def backward(grad: Array) -> None:
        queries.add_gradient(dqueries * grad)
        table.add_gradient(items.sums() * grad)

    return np.array(losses.mean()), backward


@kernel
def _exponentiate(
    parts: int,
    scores: Array,
    targets: Array,
    events: Array,
    start: Array,
    stop: Array,
    masses: Array,
    losses: Array,
) -> None:
    """Turn each column of scores into its loss's gradient, times the mass of its softmax."""
    own = np.empty(GROUP, f32)
    for t in range(len(targets)):
        own[t] = scores[targets[t], t]
        for event in range(start[t], stop[t]):
            scores[events[event], t] = -np.inf
        scores[targets[t], t] = own[t]
    tops, sums = scratch(parts, GROUP), scratch(parts, GROUP)
    for part in prange(parts):
        low, high = share(len(scores), part, parts)
        top = filled(-np.inf, GROUP)
        for item in range(low, high):
            top = larger(load(scores, (item, 0), GROUP), top)
        put(tops, (part, 0), top)
    for other in range(1, parts):
        put(tops, (0, 0), larger(load(tops, (0, 0), GROUP), load(tops, (other, 0), GROUP)))
    for part in prange(parts):
        low, high = share(len(scores), part, parts)
        for item in range(low, high):
            power = (load(scores, (item, 0), GROUP) - load(tops, (0, 0), GROUP)) * LOG2_E
            weight = if_less(power, FAINTEST, 0, exp2(power))
            put(scores, (item, 0), weight)
            add(sums, (part, 0), weight)
    for t in range(GROUP):
        masses[t] = 0
        for other in range(parts):
            masses[t] += sums[other, t]
    for t in range(len(targets)):
        losses[t] = np.log(masses[t]) + tops[0, t] - own[t]
        scores[targets[t], t] -= masses[t]
