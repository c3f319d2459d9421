"""The backbone interface."""

from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from ..core.component import Component
from ..core.errors import InputError
from ..datasets.batches import Batch
from ..kernels import look_up

INIT_STD = 0.02


class Backbone(Component, nn.Module):
    """Turns a batch into one query vector a target. Write `build` and `forward`.

    An item's score is the dot product of the query with its row of `table`.
    """

    causal: ClassVar[bool] = True
    """No output depends on a later token of an unpadded window. `packed` needs this."""
    reads_padding: ClassVar[bool] = True
    """Under `prefix`, whether padding reaches the model. One that would mask it sets False."""
    cuda_graph: ClassVar[bool] = False
    """On a GPU, a training pass may be recorded once and replayed. Subclasses do not inherit it."""

    width: PositiveInt = 64
    layers: PositiveInt = 2
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5

    def __init__(self, n_items: int, window: int = 50, **options: Any) -> None:
        nn.Module.__init__(self)
        self._take_options(options)
        self.window = window
        self.table = nn.Parameter(torch.randn(n_items, self.width) * INIT_STD)
        # Padding is never an output, and its embedding is drawn once and never trained.
        self.padding = nn.Buffer(torch.randn(1, self.width) * INIT_STD)
        self.build()
        for name, _ in self.named_children():
            if hasattr(type(self), name):
                raise InputError(f"self.{name} is an option or a method: call the layer otherwise.")

    def build(self) -> None:
        """Create the layers."""

    def forward(self, batch: Batch) -> Tensor:
        """[targets, width]."""
        raise NotImplementedError(f"{type(self).__name__} must define forward(batch)")

    def queries(self, batch: Batch) -> Tensor:
        """`forward`, with its result checked."""
        out, shape = self(batch), (len(batch.targets), self.table.shape[1])
        if not isinstance(out, Tensor) or out.shape != shape:
            got = list(out.shape) if isinstance(out, Tensor) else type(out).__name__
            raise InputError(f"forward(batch) must return the shape {list(shape)}, not {got}.")
        return out

    def embed(self, batch: Batch) -> Tensor:
        """[tokens, width]."""
        table = torch.cat([self.table, self.padding]) if batch.padded else self.table
        return look_up(table, batch.items)

    @property
    def rate(self) -> float:
        """The dropout rate now: 0 in evaluation."""
        return self.dropout if self.training else 0.0
