"""How a Triton kernel is called."""

from typing import Any

import torch
from torch import Tensor


def launch(kernel: Any, programs: tuple[int, ...], *arguments: Any, **constants: Any) -> None:
    """On the device of the first argument. Results are written to tensors that are contiguous."""
    ready = [a.contiguous() if isinstance(a, Tensor) else a for a in arguments]
    with torch.cuda.device_of(arguments[0]):
        # Triton warns unless it is told whether to fuse multiplications and additions.
        kernel[programs](*ready, enable_fp_fusion=True, **constants)


def tile(size: int) -> int:
    """The side of a tile that holds `size` entries: a power of two."""
    return 1 << max(1, (size - 1).bit_length())


def new_seed(like: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """It stays on the device, so the host does not wait, and a CUDA graph draws it afresh."""
    return torch.randint(2**62, (1,), device=like.device, generator=generator)
