"""One step of Adam (Kingma and Ba, ICLR 2015) with torch's constants."""

import torch
from torch import Tensor
from torch.optim.adam import adam

from .jit import fused, kernel, prange, share
from .memory import Rows, put, row, zeros
from .vectors import if_less, magnitude, square_root

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
RUN = 16  # The tensors' length is a multiple of this: a cache line.
TINY = 1e-30  # A moment below this becomes 0, before it is so small that arithmetic slows down.


@torch.no_grad()
def adam_step(
    values: Tensor, gradient: Tensor, mean: Tensor, square: Tensor, steps: Tensor, rate: float
) -> None:
    """Update `values`, the two moments and the count of `steps`, and clear `gradient`."""
    if not fused(values):
        adam(
            params=[values],
            grads=[gradient],
            exp_avgs=[mean],
            exp_avg_sqs=[square],
            max_exp_avg_sqs=[],
            state_steps=[steps],
            fused=True,
            amsgrad=False,
            beta1=BETA1,
            beta2=BETA2,
            lr=rate,
            weight_decay=0,
            eps=EPSILON,
            maximize=False,
        )
        gradient.zero_()
        return
    count = float(steps.add_(1))
    correction = (1 - BETA2**count) ** 0.5
    size = rate * correction / (1 - BETA1**count)
    arrays = (tensor.numpy().reshape(-1, RUN) for tensor in (values, gradient, mean, square))
    _step(*arrays, size, EPSILON * correction)


@kernel
def _step(
    parts: int, values: Rows, gradient: Rows, mean: Rows, square: Rows, size: float, epsilon: float
) -> None:
    for part in prange(parts):
        low, high = share(len(values), part, parts)
        for i in range(low, high):
            g = row(gradient, i)
            m = row(mean, i) * BETA1 + g * (1 - BETA1)
            v = row(square, i) * BETA2 + g * g * (1 - BETA2)
            put(mean, i, if_less(magnitude(m), TINY, 0, m))
            put(square, i, if_less(v, TINY, 0, v))
            put(values, i, row(values, i) - m * size / (square_root(v) + epsilon))
            put(gradient, i, zeros(gradient))
