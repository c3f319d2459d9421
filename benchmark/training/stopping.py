"""When a run ends, and whether it ended collapsed. Both rules are the same for every sampler."""

import math
from collections.abc import Sequence
from statistics import fmean, median

import torch

from ...samplers import Step

STEPS_AN_EPOCH_OF_PATIENCE = 6
"""On small data an epoch is a few steps, so the trend is judged over more epochs."""
COLLAPSED_SIZE, COLLAPSED_SHARE = 0.05, 0.25


def has_converged(scores: Sequence[float], patience: int, steps_an_epoch: int) -> bool:
    """Validation has set no record for `patience` epochs, and its smoothed curve is not rising.

    The curve often peaks early, on popularity, dips, and then climbs for good. Patience alone would
    end the run during that climb.
    """
    if len(scores) - best_epoch(scores) < patience:
        return False
    window = trend_window(len(scores), patience, steps_an_epoch)
    if len(scores) < 2 * window:
        return False
    return fmean(scores[-window:]) <= fmean(scores[-2 * window : -window])


def best_epoch(scores: Sequence[float]) -> int:
    """From 1, and the first of equals. 0 before any."""
    return scores.index(max(scores)) + 1 if scores else 0


def trend_window(epochs: int, patience: int, steps_an_epoch: int) -> int:
    """The epochs of one mean: a quarter of the run, since a late climb is a slow one.

    It is at least half the patience, and on the smallest data twice the patience.
    """
    for_small_data = min(STEPS_AN_EPOCH_OF_PATIENCE * patience / steps_an_epoch, 2 * patience)
    return math.ceil(max(epochs / 4, patience / 2, for_small_data))


@torch.no_grad()
def score_size(step: Step) -> torch.Tensor:
    """How far a target's score is from the mean score of all items, on average."""
    offsets = step.table[step.targets] - step.table.mean(0)
    return (step.queries * offsets).sum(1).abs().mean()


def has_collapsed(sizes: Sequence[float]) -> bool:
    """By each epoch's `score_size`: it has ended near zero, and far below where it began.

    Near zero the size jumps tenfold between epochs, so the last quarter of the run is judged.
    """
    at_end = median(sizes[-math.ceil(len(sizes) / 4) :])
    return at_end < min(COLLAPSED_SIZE, COLLAPSED_SHARE * sizes[0])
