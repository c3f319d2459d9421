"""LinRec (Liu et al., SIGIR 2023)."""

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn

from ..datasets.batches import Batch
from ..kernels.attention import attention, by_distance
from .layers import Heads, PositionalBackbone


class LinRec(PositionalBackbone):
    """Linear attention: causal under `packed`, over the whole padded window under `prefix`."""

    name = "linrec"
    heads: PositiveInt = 2

    def mixer(self) -> nn.Module:
        return LinearAttention(self.width, self.heads, self.distances)


class LinearAttention(Heads):
    def forward(self, x: Tensor, batch: Batch, rate: float) -> Tensor:
        qk, v = self.project(x).split([2, 1], dim=1)
        qk = F.elu(qk.contiguous())
        qkv = torch.cat([qk * qk.square().sum(-1, keepdim=True).clamp(min=1e-24).rsqrt(), v], 1)
        if batch.padded:
            q, k, v = qkv.unflatten(0, (-1, batch.longest)).permute(2, 0, 3, 1, 4)
            mixed = q @ (k.mT @ v * q.shape[-1] ** -0.5)
            if self.distance_bias is not None:
                mixed = mixed + by_distance(self.distance_bias, batch.longest) @ v
            mixed = mixed.transpose(1, 2)
        else:
            ones = x.new_ones(len(x), self.heads, batch.longest)
            mixed = attention(qkv, self.distance_bias, ones, batch, softmax=False)
        return self.out(mixed.reshape(x.shape))
