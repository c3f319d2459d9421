"""Accuracy, from the ranks of targets."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

METRICS = tuple(f"{name}@{k}" for name in ("recall", "ndcg") for k in (5, 10, 20))


def metric(name: str, ranks: ArrayLike) -> NDArray[np.float64]:
    """Each target's Recall@k or NDCG@k, from its rank (1 is the top)."""
    kind, k = name.split("@")
    places = np.asarray(ranks, dtype=np.float64)
    return np.where(places <= int(k), 1 / np.log2(places + 1) if kind == "ndcg" else 1.0, 0.0)


def mean_metric(name: str, ranks: ArrayLike) -> float:
    return float(metric(name, ranks).mean())
