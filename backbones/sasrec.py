"""SASRec (Kang and McAuley, ICDM 2018)."""

from pydantic import PositiveInt
from torch import Tensor, nn

from ..datasets.batches import Batch
from ..kernels import attention, dropout_noise
from .layers import Heads, PositionalBackbone


class SASRec(PositionalBackbone):
    """Causal self-attention."""

    name = "sasrec"
    reads_padding = False
    heads: PositiveInt = 2

    def mixer(self) -> nn.Module:
        return SelfAttention(self.width, self.heads, self.distances)


class SelfAttention(Heads):
    def forward(self, x: Tensor, batch: Batch, rate: float) -> Tensor:
        noise = dropout_noise(x, (len(x), self.heads, batch.longest), rate)
        mixed = attention(self.project(x), self.distance_bias, noise, batch, softmax=True)
        return self.out(mixed.flatten(1))
