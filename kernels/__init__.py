"""Fused kernels. Each public function also holds the plain torch version, for any device."""

from .activations import silu, unit_elu
from .attention import attention
from .convolution import convolution
from .dropout import dropout
from .feed_forward import feed_forward
from .gru import gru
from .jit import plain_torch, use_kernels
from .look_up import at_targets, look_up
from .norm import add_norm
from .products import linear
from .scan import selective_scan
from .tape import one_node

__all__ = [
    "add_norm",
    "at_targets",
    "attention",
    "convolution",
    "dropout",
    "feed_forward",
    "gru",
    "linear",
    "look_up",
    "one_node",
    "plain_torch",
    "selective_scan",
    "silu",
    "unit_elu",
    "use_kernels",
]
