"""GRU4Rec (Hidasi et al., ICLR 2016)."""

import torch
from torch import Tensor, nn

from ..datasets.batches import Batch
from ..kernels import at_targets, dropout, gru, linear, one_node
from .base import Backbone


class GRU4Rec(Backbone):
    """A stacked GRU without biases, then a linear layer."""

    name = "gru4rec"
    cuda_graph = True

    def build(self) -> None:
        # As released: Xavier's rule for the table and the first layer, torch's default elsewhere.
        def weights() -> nn.ParameterList:
            first, *others = (torch.empty(3 * self.width, self.width) for _ in range(self.layers))
            bound = self.width**-0.5
            return nn.ParameterList(
                [nn.init.xavier_uniform_(first), *(w.uniform_(-bound, bound) for w in others)]
            )

        self.input_weights, self.state_weights = weights(), weights()
        self.out = nn.Linear(self.width, self.width)
        nn.init.xavier_normal_(self.table)

    def forward(self, batch: Batch) -> Tensor:
        items = self.embed(batch)
        with one_node() as as_tensor:
            x = dropout(items, self.rate)
            for on_input, on_state in zip(self.input_weights, self.state_weights, strict=True):
                x = gru(linear(x, on_input, None), on_state, batch)
            return as_tensor(linear(at_targets(x, batch), self.out.weight, self.out.bias))
