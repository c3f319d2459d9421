"""Adam over all of a run's parameters as one tensor."""

from collections.abc import Iterable

from torch import nn

from ...kernels.adam import RUN, adam_step


class FlatAdam:
    """Makes the parameters and their gradients views of two buffers, and updates them at once."""

    def __init__(self, parameters: Iterable[nn.Parameter], rate: float) -> None:
        trained = [parameter for parameter in parameters if parameter.requires_grad]
        sizes = [-(-p.numel() // RUN) * RUN for p in trained]  # each starts on a cache line
        self.rate = rate
        self.values, self.gradient, *moments = (trained[0].new_zeros(sum(sizes)) for _ in range(4))
        self.state = [*moments, self.values.new_zeros(())]  # and the number of steps
        parts = zip(trained, self.values.split(sizes), self.gradient.split(sizes), strict=True)
        for parameter, value, gradient in parts:
            size = parameter.numel()
            parameter.data = value[:size].view_as(parameter).copy_(parameter.data)
            parameter.grad = gradient[:size].view_as(parameter)

    def step(self) -> None:
        """Apply the gradient, and clear it."""
        mean, square, steps = self.state
        adam_step(self.values, self.gradient, mean, square, steps, self.rate)
