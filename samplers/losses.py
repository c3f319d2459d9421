"""Ranking losses: target scores [targets, 1] and negative scores [targets, k] -> their mean loss.

`weights`, where given, replace the loss's own way of combining several negatives.
"""

from collections.abc import Callable

from torch import Tensor
from torch.nn.functional import softplus


def bce(positive: Tensor, negative: Tensor, weights: Tensor | None = None) -> Tensor:
    """Binary cross-entropy; the negatives' terms are summed."""
    terms = softplus(negative) if weights is None else weights * softplus(negative)
    return (softplus(-positive).sum() + terms.sum()) / len(positive)


def bpr(positive: Tensor, negative: Tensor, weights: Tensor | None = None) -> Tensor:
    """Bayesian personalised ranking (Rendle et al., UAI 2009); the terms are averaged."""
    terms = softplus(negative - positive)
    return terms.mean() if weights is None else (weights * terms).sum() / len(positive)


LOSSES: dict[str, Callable[..., Tensor]] = {"bce": bce, "bpr": bpr}
