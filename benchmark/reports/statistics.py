"""Tests of significance, with the user as the unit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

LEVEL = 0.05
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """A mean, its 95% interval, and the two-sided p of its being 0. NaN with only one user."""

    mean: float
    low: float
    high: float
    p: float


def mean_over_targets(values: Floats, users: NDArray[np.int64]) -> Estimate:
    """A t-test whose standard error is the delete-one-user jackknife. Users count from 0.

    Given paired differences and one target a user, it is the ordinary paired t-test.
    """
    sums, sizes, mean = np.bincount(users, values), np.bincount(users), float(values.mean())
    if (n := len(sizes)) < 2:
        return Estimate(mean, np.nan, np.nan, np.nan)
    without = (sums.sum() - sums) / (sizes.sum() - sizes)
    error = float(np.sqrt((n - 1) * without.var()))
    margin = error * float(special.stdtrit(n - 1, 1 - LEVEL / 2))
    p = 2 * special.stdtr(n - 1, -abs(mean) / error) if error else mean == 0
    return Estimate(mean, mean - margin, mean + margin, float(p))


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
    n, k = scores.shape
    ranks = stats.rankdata(-scores, axis=1)
    all_tied = np.ptp(scores, axis=1).max() == 0
    p = 1.0 if all_tied else stats.friedmanchisquare(*scores.T).pvalue
    q = stats.studentized_range.ppf(1 - LEVEL, k, np.inf) / np.sqrt(2)
    return Ranking(ranks.mean(axis=0), float(p), float(q * np.sqrt(k * (k + 1) / (6 * n))))
