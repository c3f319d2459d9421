"""How kernels read and write vectors. No index is checked, and none may be negative.

An argument annotated `Rows` arrives with its last axis folded into the element type, which makes
its width known when compiling. `row`, `put` and `add` reach one such element. In an ordinary array,
`load` and `store` reach a run of floats along the last axis.
"""

from functools import cache
from typing import Any, NewType

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from .vectors import FLOAT, FUSE, INT, Vector

Rows = NewType("Rows", NDArray[Any])


def as_rows(array: NDArray[np.float32]) -> NDArray[Any]:
    """The same memory, which must be contiguous, with a row as one element."""
    return np.ndarray(array.shape[:-1], _row_type(array.shape[-1]), array)


@cache
def _row_type(width: int) -> np.dtype[np.void]:
    return np.dtype([("row", np.float32, (width,))])


def _address(context: Any, builder: Any, signature: Any, values: Any, of: Any) -> Any:
    """A pointer to an LLVM type `of` at values[0][values[1]], an index or a tuple of them."""
    kind, index = signature.args[:2]
    pairs = [(values[1], index)]
    if isinstance(index, types.BaseTuple):
        pairs = list(zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True))
    indices = [context.cast(builder, *pair, types.intp) for pair in pairs]
    array = context.make_array(kind)(context, builder, values[0])
    pointer = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(pointer, of.as_pointer())


def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = context.get_value_type(signature.return_type)
    return builder.load(_address(context, builder, signature, values, kind), align=4)


@intrinsic
def entry(_context: Any, array: Any, index: Any) -> Any:
    """array[index], without the test for a negative index."""
    return array.dtype(array, index), _read


@intrinsic
def entry_of_row(_context: Any, rows: Any, index: Any, column: Any) -> Any:
    """rows[index][column]."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = _address(context, builder, signature, values, FLOAT)
        return builder.load(builder.gep(start, [values[2]]))

    return types.float32(rows, index, types.intp), build


@intrinsic
def width_of(_context: Any, rows: Any) -> Any:
    """The number of floats in a row, as a constant."""
    width = rows.dtype.size // 4
    return types.literal(width)(rows), lambda *_: ir.IntType(64)(width)


@intrinsic
def row(_context: Any, rows: Any, index: Any) -> Any:
    """rows[index]."""
    return Vector(rows.dtype.size // 4)(rows, index), _read


@intrinsic(prefer_literal=True)
def load(_context: Any, array: Any, index: Any, width: Any) -> Any:
    """The `width` floats from array[index] on. The width must be a constant."""
    return Vector(width.literal_value)(array, index, width), _read


@intrinsic
def put(_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector, or one float32, at array[index]."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, values[2].type)
        builder.store(values[2], address, align=4)

    return types.void(array, index, value), build


@intrinsic
def add(_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Add a vector to what is at array[index]."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, values[2].type)
        before = builder.load(address, align=4)
        builder.store(builder.fadd(before, values[2], flags=FUSE), address, align=4)

    return types.void(array, index, value), build


@intrinsic
def prefetch(_context: Any, array: Any, index: Any) -> Any:
    """Start bringing array[index] into the cache. The index may lie outside the array."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = _address(context, builder, signature, values, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [start.type, INT, INT, INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(0, getattr(array.dtype, "size", 1), 64):
            line = builder.gep(start, [INT(offset)])
            builder.call(function, [line, INT(0), INT(3), INT(1)])  # read, keep, data

    return types.void(array, index), build


@intrinsic
def zeros(_context: Any, rows: Any) -> Any:
    """A vector of zeros, as wide as a row of `rows`."""
    width = rows.dtype.size // 4
    return Vector(width)(rows), lambda *_: ir.VectorType(FLOAT, width)(None)
