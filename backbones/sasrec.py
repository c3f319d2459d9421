"""SASRec (Kang and McAuley, ICDM 2018)."""

from pydantic import PositiveInt
from torch import Tensor

from ..datasets.batches import Batch
from ..kernels import attention
from .layers import Heads, Mixer, PositionalBackbone


class SASRec(PositionalBackbone):
    """Causal self-attention."""

    name = "sasrec"
    cuda_graph = True
    reads_padding = False
    heads: PositiveInt = 2

    def mixer(self) -> Mixer:
        return SelfAttention(self.width, self.heads, self.distances)


class SelfAttention(Heads):
    def forward(self, x: Tensor, batch: Batch, rate: float, last: bool) -> Tensor:
        mixed = attention(
            self.qkv(x),
            self.distance_bias,
            batch,
            heads=self.heads,
            softmax=True,
            rate=rate,
            only_targets=last,
        )
        return self.out(mixed)

    def only_kernels(self, batch: Batch) -> bool:
        return True
