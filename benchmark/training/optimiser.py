"""Adam over all of a run's parameters as one tensor."""

from collections.abc import Iterable

import torch
from torch import nn
from torch.optim.adam import adam

from ...kernels.jit import accumulate_in_place


class FlatAdam:
    """Makes the parameters and their gradients views of two buffers, and updates them at once."""

    def __init__(self, parameters: Iterable[nn.Parameter], rate: float) -> None:
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        sizes = [-(-p.numel() // 16) * 16 for p in trained]  # each starts on a cache line
        self.rate = rate
        self.values, self.gradient, *moments = (trained[0].new_zeros(sum(sizes)) for _ in range(4))
        self.state = [*moments, self.values.new_zeros(())]  # and the number of steps
        parts = zip(trained, self.values.split(sizes), self.gradient.split(sizes), strict=True)
        for parameter, value, gradient in parts:
            size = parameter.numel()
            parameter.data = value[:size].view_as(parameter).copy_(parameter.data)
            parameter.grad = gradient[:size].view_as(parameter)
            accumulate_in_place(parameter)

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradient, and clear it."""
        mean, square, steps = self.state
        adam(
            [self.values], [self.gradient], [mean], [square], [], [steps],
            fused=True, amsgrad=False, beta1=0.9, beta2=0.999, lr=self.rate, weight_decay=0,
            eps=1e-8, maximize=False,
        )  # fmt: skip
        self.gradient.zero_()
