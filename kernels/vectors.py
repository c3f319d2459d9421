"""Several floats as one value inside a kernel, so that they live in SIMD registers.

Numba's own loops over 32 or 64 numbers spend as long getting started as working. `+ - * /` work on
vectors and broadcast numbers. LLVM splits a vector into whatever registers the processor has.
`memory.py` reads and writes vectors.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

FLOAT, INT = ir.FloatType(), ir.IntType(32)
FUSE = ("contract",)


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


def repeated(builder: Any, number: Any, width: int) -> Any:
    """An LLVM vector with `number` in every lane."""
    blank = ir.VectorType(number.type, width)(ir.Undefined)
    first = builder.insert_element(blank, number, INT(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(INT, width)(None))


def lane_numbers(width: int) -> Any:
    """The LLVM vector 0, 1, 2, ..."""
    return ir.VectorType(INT, width)(list(range(width)))


def _spread(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    if isinstance(kind, Vector):
        return value
    return repeated(builder, context.cast(builder, value, kind, types.float32), width)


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


@intrinsic(prefer_literal=True)
def filled(_context: Any, number: Any, width: Any) -> Any:
    """A vector of `width` copies of `number`. The width must be a constant."""

    def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], number, width.literal_value)

    return Vector(width.literal_value)(number, width), build


@intrinsic
def if_less(_context: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest. Any but one may be numbers."""
    vector = next(kind for kind in (a, b, then, otherwise) if isinstance(kind, Vector))

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        left, right, *choices = (_spread(context, builder, *pair, vector.width) for pair in pairs)
        return builder.select(builder.fcmp_ordered("<", left, right), *choices)

    return vector(a, b, then, otherwise), build


def _llvm_function(name: str) -> Any:
    @intrinsic
    def function(_context: Any, vector: Any) -> Any:
        def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            kind = ir.FunctionType(values[0].type, [values[0].type])
            full_name = f"llvm.{name}.v{vector.width}f32"
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, full_name), values
            )

        return vector(vector), build

    return function


magnitude, square_root = _llvm_function("fabs"), _llvm_function("sqrt")


@intrinsic
def random_lanes(_context: Any, seed: Any, counter: Any, like: Any) -> Any:
    """Random whole numbers in [-2**31, 2**31), as floats: lane i's depends on seed and counter + i.

    The mixing is Wellons's `lowbias32`, with half of the seed put in before each product.
    """
    whole = ir.VectorType(INT, like.width)

    def build(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def low_half(number: Any) -> Any:
            return repeated(builder, builder.trunc(number, INT), like.width)

        keys = values[0], builder.lshr(values[0], values[0].type(32))
        bits = builder.add(low_half(values[1]), lane_numbers(like.width))
        for key, shift, factor in zip(keys, (16, 15), (0x7FEB352D, 0x846CA68B), strict=True):
            bits = builder.add(bits, low_half(key))
            bits = builder.xor(bits, builder.lshr(bits, _constant(whole, shift)))
            bits = builder.mul(bits, _constant(whole, factor))
        return builder.sitofp(bits, ir.VectorType(FLOAT, like.width))

    return like(types.int64, types.int64, like), build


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
        whole = _like(kind, INT)
        bits = builder.shl(builder.bitcast(shifted, whole), _constant(whole, 23))
        return builder.fmul(series, builder.bitcast(bits, kind), flags=FUSE)

    return (power(power), build) if power == types.float32 or isinstance(power, Vector) else None
