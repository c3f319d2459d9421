"""LinRec (Liu et al., SIGIR 2023)."""

from pydantic import PositiveInt
from torch import Tensor

from ..datasets.batches import Batch
from ..kernels import attention, unit_elu
from ..kernels.attention import by_distance
from .layers import Heads, Mixer, PositionalBackbone


class LinRec(PositionalBackbone):
    """Linear attention: causal under `packed`, over the whole padded window under `prefix`."""

    name = "linrec"
    cuda_graph = True
    heads: PositiveInt = 2

    def mixer(self) -> Mixer:
        return LinearAttention(self.width, self.heads, self.distances)


class LinearAttention(Heads):
    def forward(self, x: Tensor, batch: Batch, rate: float, last: bool) -> Tensor:
        qkv, bias = unit_elu(self.qkv(x), self.heads), self.distance_bias
        if not batch.padded:
            mixed = attention(qkv, bias, batch, heads=self.heads, softmax=False, only_targets=last)
            return self.out(mixed)
        q, k, v = (
            qkv.view(-1, batch.longest, 3, self.heads, x.shape[1] // self.heads)
            .permute(2, 0, 3, 1, 4)
            .unbind()
        )
        wanted = slice(-1 if last else 0, None)  # A padded window's one target follows its end.
        mixed = q[:, :, wanted] @ (k.mT @ v * q.shape[-1] ** -0.5)
        if bias is not None:
            mixed = mixed + by_distance(bias, batch.longest)[:, wanted] @ v
        return self.out(mixed.transpose(1, 2).reshape(-1, x.shape[1]))

    def only_kernels(self, batch: Batch) -> bool:
        return not batch.padded
