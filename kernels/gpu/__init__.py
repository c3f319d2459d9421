"""Triton kernels for what plain torch does slowly on a GPU. `jit.gpu_kernels` imports them."""

from .attention import attention
from .convolution import convolution
from .draws import uniform
from .gru import gru
from .scan import recurrence
from .scores import score

__all__ = ["attention", "convolution", "gru", "recurrence", "score", "uniform"]
