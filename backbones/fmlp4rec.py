"""FMLP4Rec (Zhou et al., WWW 2022)."""

import torch
from torch import Tensor, nn

from ..datasets.batches import Batch
from ..kernels import at_targets, convolution
from .base import INIT_STD
from .layers import Mixer, PositionalBackbone


class FMLP4Rec(PositionalBackbone):
    """A learned filter a channel: causal under `packed`, circular under `prefix`."""

    name = "fmlp4rec"
    cuda_graph = True

    def mixer(self) -> Mixer:
        return Filter(self.width, self.window)


class Filter(Mixer):
    def __init__(self, width: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.spectrum = nn.Parameter(torch.randn(window // 2 + 1, width, 2) * INIT_STD)

    def forward(self, x: Tensor, batch: Batch, rate: float, last: bool) -> Tensor:
        taps = torch.fft.irfft(torch.view_as_complex(self.spectrum), self.window, dim=0)
        mixed = convolution(x, taps, batch, circular=batch.padded)
        return at_targets(mixed, batch) if last else mixed

    def only_kernels(self, batch: Batch) -> bool:
        return True
