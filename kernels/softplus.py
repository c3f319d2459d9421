"""The sums of softplus terms that BCE and BPR are. Torch needs a dozen small operations for one."""

from functools import partial

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from .jit import Array, f32, fused, kernel, prange, share, sigmoid, softplus
from .memory import Rows, put, row
from .processor import LANES
from .tape import Result, Variable, run


def softplus_loss(positive: Tensor, negative: Tensor, pairwise: bool) -> Tensor:
    """For p [targets, 1] and n [targets, k], the mean over the targets of one of these.

    If `pairwise`, the mean of softplus(n - p). Otherwise softplus(-p) + Σ softplus(n).
    """
    plain = partial(_plain, pairwise=pairwise)
    in_rows = negative.ndim == 2 and positive.shape == (len(negative), 1) and negative.numel()
    if in_rows and fused(positive) and fused(negative):
        return run(_softplus_loss, positive, negative, plain=plain, pairwise=pairwise)
    return plain(positive, negative)


def _plain(positive: Tensor, negative: Tensor, pairwise: bool) -> Tensor:
    if pairwise:
        return F.softplus(negative - positive).mean()
    return (F.softplus(-positive).sum() + F.softplus(negative).sum()) / len(positive)


def _softplus_loss(positive: Variable, negative: Variable, pairwise: bool) -> Result:
    p, n = positive.array, negative.array
    inner = n - p if pairwise else np.concatenate([-p, n], axis=1)
    count = n.size if pairwise else len(n)
    terms, slopes = np.zeros((2, -(-inner.size // LANES) * LANES), f32)
    terms[: inner.size] = inner.reshape(-1)
    _softplus_in_place(terms.reshape(-1, LANES), slopes.reshape(-1, LANES))

    def backward(grad: Array) -> None:
        dinner = slopes[: inner.size].reshape(inner.shape) * (grad / count)
        positive.add_gradient(-(dinner.sum(1, keepdims=True) if pairwise else dinner[:, :1]))
        negative.add_gradient(dinner if pairwise else dinner[:, 1:].copy())

    return np.array(terms[: inner.size].sum() / count, f32), backward


@kernel
def _softplus_in_place(parts: int, x: Rows, slopes: Rows) -> None:
    for part in prange(parts):
        low, high = share(len(x), part, parts)
        for i in range(low, high):
            put(slopes, i, sigmoid(row(x, i)))
            put(x, i, softplus(row(x, i)))
