"""Ranking losses: target scores [targets, 1] and negative scores [targets, k] -> their mean loss.

`weights`, where given, replace the loss's own way of combining several negatives.
"""

from collections.abc import Callable

from torch import Tensor
from torch.nn.functional import softplus

from ..kernels.softplus import softplus_loss


def bce(positive: Tensor, negative: Tensor, weights: Tensor | None = None) -> Tensor:
    """Binary cross-entropy; the negatives' terms are summed."""
    if weights is None:
        return softplus_loss(positive, negative, pairwise=False)
    return (softplus(-positive).sum() + (weights * softplus(negative)).sum()) / len(positive)


def bpr(positive: Tensor, negative: Tensor, weights: Tensor | None = None) -> Tensor:
    """Bayesian personalised ranking (Rendle et al., UAI 2009); the terms are averaged."""
    if weights is None:
        return softplus_loss(positive, negative, pairwise=True)
    return (weights * softplus(negative - positive)).sum() / len(positive)


LOSSES: dict[str, Callable[..., Tensor]] = {"bce": bce, "bpr": bpr}
