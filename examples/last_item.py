"""A backbone: python run_benchmark.py --plugin examples/last_item.py --backbones last-item"""

from torch import Tensor, nn

from nsbench.backbones import Backbone, Batch


class LastItem(Backbone):
    """A linear map of the last item's embedding."""

    name = "last-item"

    def build(self) -> None:
        self.out = nn.Linear(self.width, self.width)

    def forward(self, batch: Batch) -> Tensor:  # [targets, width]
        return self.out(batch.at_targets(self.embed(batch)))
