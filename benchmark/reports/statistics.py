"""Tests of significance, over both the choice of users and the noise of training."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

LEVEL = 0.05
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """A mean, its 95% interval, and the two-sided p of its being 0.

    All but the mean are NaN with one user or one seed, which leave a variance unknown.
    """

    mean: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan


def estimate(values: Floats, users: NDArray[np.int64], less: Floats | None = None) -> Estimate:
    """A t-test of the mean of `values` [seeds, targets], or of its lead over `less`.

    Its variance has a part from the users, by the delete-one-user jackknife, and a part from each
    method's seeds. `users` count from 0.
    """
    sides = [values] if less is None else [values, less]
    by_target = values.mean(axis=0) - (0 if less is None else less.mean(axis=0))
    mean, sums, sizes = float(by_target.mean()), np.bincount(users, by_target), np.bincount(users)
    counts = np.array([len(sizes), *map(len, sides)])
    if counts.min() < 2:
        return Estimate(mean)
    without_each = (sums.sum() - sums) / (sizes.sum() - sizes)
    from_users = (len(sizes) - 1) * without_each.var()
    from_seeds = [side.mean(axis=1).var(ddof=1) / len(side) for side in sides]
    parts = np.array([from_users, *from_seeds])
    if not (error := float(np.sqrt(parts.sum()))):
        return Estimate(mean, mean, mean, float(mean == 0))
    freedom = 1 / ((parts / parts.sum()) ** 2 / (counts - 1)).sum()  # Satterthwaite's
    margin = error * float(special.stdtrit(freedom, 1 - LEVEL / 2))
    p = float(2 * special.stdtr(freedom, -abs(mean) / error))
    return Estimate(mean, mean - margin, mean + margin, p)


def percent_change(value: float, base: float) -> float:
    return 100 * (value - base) / base if base else np.nan


def holm(p_values: ArrayLike) -> Floats:
    """Holm's corrected p-values. NaN stays, and does not count as a test."""
    p = np.asarray(p_values, dtype=np.float64)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected


@dataclass(frozen=True)
class Ranking:
    mean_ranks: Floats
    friedman_p: float
    critical_difference: float


def rank_methods(scores: Floats) -> Ranking:
    """Friedman's test and Nemenyi's difference (Demšar, JMLR 2006) for [data sets, methods]."""
    from scipy import stats  # slow to import

    n, k = scores.shape
    ranks = stats.rankdata(-scores, axis=1)
    all_tied = np.ptp(scores, axis=1).max() == 0
    p = 1.0 if all_tied else stats.friedmanchisquare(*scores.T).pvalue
    q = stats.studentized_range.ppf(1 - LEVEL, k, np.inf) / np.sqrt(2)
    return Ranking(ranks.mean(axis=0), float(p), float(q * np.sqrt(k * (k + 1) / (6 * n))))
