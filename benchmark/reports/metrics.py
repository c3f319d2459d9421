"""Metrics, from the ranks of targets and the counts of recommended items."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...core.errors import InputError

METRICS = tuple(f"{name}@{k}" for name in ("recall", "ndcg") for k in (5, 10, 20))
HEADLINE = "ndcg@10"
LIST_METRICS = ("coverage@10", "gini@10")
"""Of all the targets' lists together, so they have no value for one target."""
LOWER_IS_BETTER = ("gini@10",)
TITLES = {"recall": "Recall", "coverage": "Coverage", "gini": "Gini"}


def checked_metrics(names: Iterable[str]) -> list[str]:
    """In their usual spelling."""
    found = []
    for given in names:
        name = given.lower() + "@10" * (given.lower() in ("coverage", "gini"))
        if name not in LIST_METRICS and not re.fullmatch(
            r"(recall|hr|ndcg|mrr)@[1-9]\d*|mrr", name
        ):
            raise InputError(
                f"Unknown metric {given!r}. Available: recall@K, hr@K, ndcg@K and mrr@K for any K, "
                "mrr, coverage@10 and gini@10."
            )
        found.append(name)
    return list(dict.fromkeys(found))


def metric_title(name: str) -> str:
    kind, at, k = name.partition("@")
    return TITLES.get(kind, kind.upper()) + at + k


def metric(name: str, ranks: ArrayLike) -> NDArray[np.float64]:
    """Each target's value, from its rank (1 is the top). A hit rate is the same as recall."""
    kind, _, k = name.partition("@")
    places = np.asarray(ranks, dtype=np.float64)
    gains = 1 / np.log2(places + 1) if kind == "ndcg" else 1 / places if kind == "mrr" else 1.0
    return np.where(places <= float(k or "inf"), gains, 0.0)


def mean_metric(name: str, ranks: ArrayLike) -> float:
    return float(metric(name, ranks).mean())


def list_metric(name: str, counts: ArrayLike | None) -> float:
    """From how often each item of the catalogue is in a top 10. NaN where that was not stored."""
    if counts is None:
        return np.nan
    ordered = np.sort(np.asarray(counts, dtype=np.float64))
    if name == "coverage@10":
        return float(np.mean(ordered > 0))
    n = len(ordered)
    return float((2 * np.arange(1, n + 1) - n - 1) @ ordered / (n * ordered.sum()))
