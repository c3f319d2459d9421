"""How kernels are compiled and called, and the arithmetic that they share."""

import ctypes
import inspect
import math
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .builds import keep_builds
from .memory import Rows, as_rows
from .vectors import exp2, larger

Array = NDArray[Any]
f32, u64 = np.float32, np.uint64
ZERO, HALF, ONE = f32(0), f32(0.5), f32(1)
LOG2_E = f32(np.log2(np.e))
prange: Callable[[int], range] = numba.prange

# Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_ONLY_FOR_KERNELS = _OPTIONS | {"no_cpython_wrapper": True}  # Wrappers take long to compile.
_ONLY_PRANGE = ("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "fusion")
_enabled = ContextVar("kernels", default=os.environ.get("NSBENCH_KERNELS") != "off")


def fused(x: Tensor) -> bool:
    """Whether the compiled kernels serve this tensor."""
    return x.is_cpu and x.dtype in (torch.float32, torch.int64) and _enabled.get()


def gpu_kernels(x: Tensor) -> Any:
    """The package of Triton kernels, if they serve this tensor."""
    serves = x.is_cuda and x.dtype in (torch.float32, torch.int64) and _enabled.get()
    return _triton_kernels(x.device) if serves else None


@cache
def _triton_kernels(device: torch.device) -> Any:
    try:
        from . import gpu

        one = torch.ones(1, 1, device=device)
        gpu.score(one, one, torch.zeros_like(one, dtype=torch.int64), plain=torch.mul)
    except Exception as error:  # Triton needs Linux, a C compiler and a card that it knows.
        warnings.warn(f"Without Triton, {device} trains more slowly: {error}", stacklevel=1)
        return None
    return gpu


@contextmanager
def use_kernels(enabled: bool) -> Iterator[None]:
    token = _enabled.set(enabled)
    try:
        yield
    finally:
        _enabled.reset(token)


def plain_torch() -> AbstractContextManager[None]:
    """Compute without compiled kernels or CUDA graphs, on any device."""
    return use_kernels(False)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper into the kernels that call it.

    One that is called instead may round otherwise when just compiled than when loaded from disk.
    """
    return numba.njit(forceinline=True, **_ONLY_FOR_KERNELS)(function)


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile `function(parts, ...)`, whose outer loop is `prange(parts)`.

    Call the result without `parts`, which is torch's thread count; tensors arrive as arrays.
    """

    names = list(inspect.signature(function).parameters)[1:]
    kinds = [function.__annotations__[name] for name in names]
    arrays = [i for i, kind in enumerate(kinds) if kind in (Array, Rows)]
    folded = [i for i, kind in enumerate(kinds) if kind is Rows]

    @cache
    def compiled(threaded: bool, *widths: int) -> Callable[..., None]:
        # Each build has a name, and so cache files, of its own: workers may compile at once.
        twin = FunctionType(function.__code__, function.__globals__)
        twin.__qualname__ += "".join(f"_{int(n)}" for n in (threaded, *dict.fromkeys(widths)))
        parallel = dict.fromkeys(_ONLY_PRANGE, False) if threaded else False
        return keep_builds(numba.njit(nogil=True, parallel=parallel, **_OPTIONS)(twin))

    def call(*arguments: Any) -> None:
        parts = torch.get_num_threads()
        if parts > 1:
            numba.set_num_threads(min(parts, numba.config.NUMBA_NUM_THREADS))
        ready = list(arguments)
        for i in arrays:
            if type(ready[i]) is not np.ndarray:
                ready[i] = as_array(ready[i])
        build = [parts > 1]
        for i in folded:
            ready[i] = as_rows(ready[i])
            build.append(ready[i].itemsize)
        compiled(*build)(parts, *ready)

    return call


def as_array(tensor: Tensor) -> Array:
    """The tensor's own memory, if it is contiguous, and otherwise a copy."""
    return tensor.contiguous().numpy(force=True)


def empty(*shape: int) -> Array:
    """Floats that start on a cache line, which NumPy's own do not."""
    return _aligned(np.empty(4 * math.prod(shape) + 64, np.uint8), shape)


def cleared(*shape: int) -> Array:
    """Like `empty`, but all 0."""
    return _aligned(np.zeros(4 * math.prod(shape) + 64, np.uint8), shape)


def _aligned(memory: Any, shape: tuple[int, ...]) -> Array:
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    return np.ndarray(shape, f32, memory, -address % 64)


def sums_by_thread(*shape: int) -> Array:
    """Zeros for each thread of a kernel to add to, to be summed over the first axis."""
    return cleared(torch.get_num_threads(), *shape)


def new_seed(generator: torch.Generator | None = None) -> int:
    return int(torch.randint(2**62, (), generator=generator))


@inline
def share(count: int, part: int, parts: int) -> tuple[Any, Any]:
    """The bounds of one thread's share of `count` rows."""
    return count * np.int64(part) // parts, count * (np.int64(part) + 1) // parts


@inline
def scratch(rows: int, columns: int) -> Array:
    """Zeros for a kernel's own use, starting on a cache line."""
    spare = np.zeros(rows * columns + 16, np.float32)
    skipped = -(np.int64(spare.ctypes.data) // 4) % 16
    return spare[skipped : skipped + rows * columns].reshape(rows, columns)


@inline
def random_bits(seed: int, counter: int) -> np.uint64:
    """Output number `counter` of SplitMix64 (Steele et al., OOPSLA 2014)."""
    z = u64(seed) + u64(counter) * u64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


@inline
def sigmoid(x: Any) -> Any:
    """Of a row."""
    return 1 / (1 + exp2(larger(x, -80) * -LOG2_E))


@inline
def softplus(x: Any) -> Any:
    """Of a row."""
    small = exp2(larger(x, 0 - x) * -LOG2_E)
    s = small / (2 + small)  # log(1 + small) = 2 artanh(s), and s is at most 1/3
    q = s * s
    series = 2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * (2 / 11)))))
    return larger(x, 0) + s * series
