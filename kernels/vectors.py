"""A row of floats as one value inside a kernel, so that it lives in SIMD registers.

Numba's own loops over 32 or 64 numbers spend as long getting started as working. An argument
annotated `Rows` arrives with its last axis folded into the element type, which makes the width
known when compiling. `row`, `put` and `add` reach one such element; `+ - * /` work on rows and
broadcast numbers. LLVM splits a row into whatever registers the processor has.
"""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NewType

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

Rows = NewType("Rows", NDArray[Any])
FLOAT = ir.FloatType()
FUSE = ("contract",)


def as_rows(array: NDArray[np.float32]) -> NDArray[Any]:
    return array.view(_row_type(array.shape[-1]))[..., 0]


@cache
def _row_type(width: int) -> np.dtype[np.void]:
    return np.dtype([("row", np.float32, (width,))])


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(FLOAT, kind.width))


def _like(model: Any, element: Any) -> Any:
    """The LLVM type `element`, as a vector if `model` is one."""
    return ir.VectorType(element, model.count) if isinstance(model, ir.VectorType) else element


def _constant(kind: Any, value: float) -> Any:
    return kind([value] * kind.count if isinstance(kind, ir.VectorType) else value)


def _spread(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    if isinstance(kind, Vector):
        return value
    blank = ir.VectorType(FLOAT, width)(ir.Undefined)
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(blank, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), width)(None))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)  # a NaN in `a` stays


def _define(function: Callable[..., Any], build: Callable[[Any, Any, Any], Any]) -> None:
    def result(a: Any, b: Any) -> Vector | None:
        vector, other = (a, b) if isinstance(a, Vector) else (b, a)
        fits = other == vector or isinstance(other, types.Number)
        return vector if isinstance(vector, Vector) and fits else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs, width = zip(values, signature.args, strict=True), signature.return_type.width
        return build(builder, *(_spread(context, builder, v, kind, width) for v, kind in pairs))

    type_callable(function)(lambda _context: result)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *kinds)(lower)


def larger(a: Any, b: Any) -> Any:
    """The elementwise maximum of a row and a row or number."""
    return np.maximum(a, b)


_define(larger, _larger)
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in "", "i":
        _build = partial(getattr(ir.IRBuilder, _instruction), flags=FUSE)
        _define(getattr(operator, _prefix + _name), _build)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index = signature.args[:2]
    pairs = [(values[1], index)]
    if isinstance(index, types.BaseTuple):
        pairs = list(zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True))
    indices = [context.cast(builder, value, of, types.intp) for value, of in pairs]
    array = context.make_array(kind)(context, builder, values[0])
    pointer = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(pointer, ir.VectorType(FLOAT, kind.dtype.size // 4).as_pointer())


@intrinsic
def row(_context: Any, rows: Any, index: Any) -> Any:
    """rows[index], for a whole number or a tuple of them, none negative."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return Vector(rows.dtype.size // 4)(rows, index), build


@intrinsic
def put(_context: Any, rows: Any, index: Any, value: Any) -> Any:
    """rows[index] = value."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(rows, index, value), build


@intrinsic
def add(_context: Any, rows: Any, index: Any, value: Any) -> Any:
    """rows[index] += value."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        before = builder.load(address, align=4)
        builder.store(builder.fadd(before, values[2], flags=FUSE), address, align=4)

    return types.void(rows, index, value), build


@intrinsic
def prefetch(_context: Any, rows: Any, index: Any) -> Any:
    """Start bringing rows[index] into the cache."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        byte, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        start = builder.bitcast(_address(context, builder, signature, values), byte)
        for offset in range(0, rows.dtype.size, 64):
            line = builder.gep(start, [number(offset)])
            builder.call(function, [line, number(0), number(3), number(1)])  # read, keep, data

    return types.void(rows, index), build


@intrinsic
def zeros(_context: Any, rows: Any) -> Any:
    """A row of zeros, as wide as those of `rows`."""
    width = rows.dtype.size // 4
    return Vector(width)(rows), lambda *_: ir.VectorType(FLOAT, width)(None)


@intrinsic
def total(_context: Any, vector: Any) -> Any:
    """The sum of a row."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(FLOAT, [FLOAT, values[0].type])
        name = f"llvm.vector.reduce.fadd.v{vector.width}f32"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [FLOAT(-0.0), values[0]], fastmath=("reassoc", "contract"))

    return types.float32(vector), build


@intrinsic
def exp2(_context: Any, power: Any) -> Any:
    """2**power for a row or a float32 below 127, to a relative 3e-7. libm's does not vectorise."""

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = values[0].type
        x = _larger(builder, values[0], _constant(kind, -126.0))
        # Adding this rounds to a whole number, and leaves its biased exponent in the low bits.
        shift = _constant(kind, 1.5 * 2**23 + 127)
        shifted = builder.fadd(x, shift, flags=FUSE)
        rest = builder.fsub(x, builder.fsub(shifted, shift, flags=FUSE), flags=FUSE)
        series = _constant(kind, 0.0013276472)
        for coefficient in 0.009675541, 0.05550713, 0.2402212, 0.69314697, 1.0:
            product = builder.fmul(series, rest, flags=FUSE)
            series = builder.fadd(product, _constant(kind, coefficient), flags=FUSE)
        whole = _like(kind, ir.IntType(32))
        bits = builder.shl(builder.bitcast(shifted, whole), _constant(whole, 23))
        return builder.fmul(series, builder.bitcast(bits, kind), flags=FUSE)

    return (power(power), build) if power == types.float32 or isinstance(power, Vector) else None
