"""Fused CPU kernels. Each public function also holds the plain torch version, for any device."""

from .attention import attention
from .convolution import causal_convolution
from .elementwise import add_norm, dropout, dropout_noise, feed_forward, look_up
from .gru import gru
from .jit import plain_torch, use_kernels
from .scan import selective_scan

__all__ = [
    "add_norm",
    "attention",
    "causal_convolution",
    "dropout",
    "dropout_noise",
    "feed_forward",
    "gru",
    "look_up",
    "plain_torch",
    "selective_scan",
    "use_kernels",
]
