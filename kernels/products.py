"""The linear layer: by tiles where that beats torch's product, and otherwise by torch's."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .jit import Array, empty, fused, kernel, prange, share
from .processor import OWN_PRODUCTS, TILE_COLUMNS
from .tape import Result, Variable, add_by_thread, run
from .tiles import CHUNK, add_weight_gradients, multiply_and_finish, pack

LARGEST = 2**16  # entries of a weight matrix that the second cache holds beside the rows at work
_NO_BIAS, _NO_ROWS = np.empty(0, np.float32), np.empty((0, 0), np.float32)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """x weightᵀ + bias."""
    if fused(x) and len(x.shape) == 2:
        return run(_linear, x, weight, bias)
    return F.linear(x, weight, bias)


def by_tiles(rows: int, columns: int) -> bool:
    """Whether the tiles serve a product with a weight matrix of this shape."""
    return OWN_PRODUCTS and columns % TILE_COLUMNS == 0 and rows * columns <= LARGEST


def _linear(x: Variable, weight: Variable, bias: Variable | None) -> Result:
    if x.shape[1] != weight.shape[1]:
        raise ValueError(f"a layer of {weight.shape[1]} inputs cannot take {x.shape[1]}")
    out = project(x.array, weight.array, None if bias is None else bias.array)
    return out, lambda grad: project_back(grad, x, weight, bias)


def project(x: Array, weight: Array, bias: Array | None = None) -> Array:
    """`linear` for arrays."""
    if not by_tiles(weight.shape[1], len(weight)):
        offsets = None if bias is None else torch.from_numpy(bias)
        return F.linear(torch.from_numpy(x), torch.from_numpy(weight), offsets).numpy()
    out = empty(len(x), len(weight))
    _forward(x, weight, _NO_BIAS if bias is None else bias, out)
    return out


def project_back(
    grad: Array, x: Variable, weight: Variable, bias: Variable | None = None, to_x: bool = True
) -> None:
    """Add what follows from the gradient of `project` to the weight's, the bias's and x's."""
    if by_tiles(*weight.shape):
        adding = x.gradient is not None
        if to_x and not adding:
            x.gradient = empty(*x.shape)
        dx, into = x.gradient if to_x else _NO_ROWS, (weight, bias or Variable(_NO_BIAS))
        add_by_thread(_backward, grad, x.array, weight.array, adding, dx, into=into)
        return
    rows = torch.from_numpy(grad)
    torch.from_numpy(weight.sums()).addmm_(rows.T, torch.from_numpy(x.array))
    if bias is not None:
        bias.add_gradient(rows.sum(0).numpy())
    if to_x:
        x.add_gradient((rows @ torch.from_numpy(weight.array)).numpy())


@kernel
def _forward(parts: int, x: Array, weight: Array, bias: Array, out: Array) -> None:
    panels = pack(weight, np.bool_(True))
    for part in prange(parts):
        low, high = share(len(x), part, parts)
        multiply_and_finish(x[low:high], panels, out[low:high], bias, out[:0], np.bool_(False))


@kernel
def _backward(
    parts: int,
    grad: Array,
    x: Array,
    weight: Array,
    adding: bool,
    dx: Array,
    dweight: Array,
    dbias: Array,
) -> None:
    panels = pack(weight, np.bool_(False))
    for part in prange(parts):
        first, last = share(len(x), part, parts)
        for low in range(first, last, CHUNK):
            rows = slice(low, min(low + CHUNK, last))
            add_weight_gradients(grad[rows], x[rows], dweight[part], dbias[part])
            if len(dx):
                multiply_and_finish(grad[rows], panels, dx[rows], dx[0, :0], dx[:0], adding)
