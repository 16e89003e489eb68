"""Arithmetic on 64 pixels at once, for use inside compiled loops.

A `Lanes` value is an LLVM vector, so a running sum stays in registers, where a loop over a small
array would go through memory. Every lane meets the same instructions, so a pixel's result does
not depend on its position. Lanes add, subtract, multiply and divide with lanes or numbers, and
the result has the precision of the leftmost lanes.

They are loaded from and stored to tiles, which `tiles.py` lays out.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

WIDTH = 64
_FUSE = ("contract",)

# Callers do not pass an intrinsic's first parameter, which type checkers cannot know.
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic


class Lanes(types.Type):
    """The numba type of WIDTH floats."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        self.single = dtype == types.float32
        self.vector = ir.VectorType(ir.FloatType() if self.single else ir.DoubleType(), WIDTH)
        self.bits = ir.VectorType(ir.IntType(dtype.bitwidth), WIDTH)
        self.fraction_bits = int(np.finfo(str(dtype)).nmant)
        super().__init__(f"Lanes({dtype})")

    def __reduce__(self) -> tuple[Any, ...]:
        return Lanes, (self.dtype,)

    def constant(self, number: float) -> ir.Constant:
        return ir.Constant(self.vector, [float(number)] * WIDTH)

    def integer(self, number: int) -> ir.Constant:
        return ir.Constant(self.bits, [number] * WIDTH)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _convert(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    if given == wanted:
        return value
    if isinstance(given, Lanes):
        return (builder.fptrunc if wanted.single else builder.fpext)(value, wanted.vector)
    number = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(wanted.constant(0), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _row_pointer(context: Any, builder: Any, tiles: Any, arguments: Any) -> Any:
    array = context.make_array(tiles)(context, builder, arguments[0])
    row = builder.add(
        builder.mul(arguments[1], builder.extract_value(array.shape, 1)), arguments[2]
    )
    start = builder.gep(array.data, [builder.mul(row, row.type(WIDTH))])
    return builder.bitcast(start, Lanes(tiles.dtype).vector.as_pointer())


def _are_tiles(array: Any) -> bool:
    return array.ndim == 3 and array.layout == "C"


@intrinsic
def load(_: Any, tiles: Any, tile: Any, row: Any) -> Any:
    """Read tiles[tile, row]."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, tiles, arguments), align=4)

    return (Lanes(tiles.dtype)(tiles, types.intp, types.intp), emit) if _are_tiles(tiles) else None


def _flat_pointer(context: Any, builder: Any, values: Any, arguments: Any) -> Any:
    array = context.make_array(values)(context, builder, arguments[0])
    start = builder.gep(array.data, [arguments[1]])
    return builder.bitcast(start, Lanes(values.dtype).vector.as_pointer())


@intrinsic
def load_from(_: Any, values: Any, start: Any) -> Any:
    """Read values.flat[start : start + WIDTH] of a contiguous array."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_flat_pointer(context, builder, values, arguments), align=4)

    return (Lanes(values.dtype)(values, types.intp), emit) if values.layout == "C" else None


@intrinsic
def store_to(_: Any, values: Any, start: Any, lanes: Any) -> Any:
    """Write values.flat[start : start + WIDTH] of a contiguous array, in its precision."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        value = _convert(context, builder, arguments[2], lanes, Lanes(values.dtype))
        builder.store(value, _flat_pointer(context, builder, values, arguments), align=4)

    return (types.void(values, types.intp, lanes), emit) if values.layout == "C" else None


@intrinsic
def store(_: Any, tiles: Any, tile: Any, row: Any, lanes: Any) -> Any:
    """Write tiles[tile, row], in the precision of the tiles."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        value = _convert(context, builder, arguments[3], lanes, Lanes(tiles.dtype))
        builder.store(value, _row_pointer(context, builder, tiles, arguments), align=4)

    return (types.void(tiles, types.intp, types.intp, lanes), emit) if _are_tiles(tiles) else None


@intrinsic
def filled(_: Any, tiles: Any, value: Any) -> Any:
    """Return a number or lanes as lanes in the precision of `tiles`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _convert(context, builder, arguments[1], value, signature.return_type)

    return Lanes(tiles.dtype)(tiles, value), emit


def _lanewise(instructions: Callable[..., Any], *given: Any) -> Any:
    """Type and emit `instructions(builder, lanes, *vectors)` for a mix of lanes and numbers."""
    lanes = next(kind for kind in given if isinstance(kind, Lanes))

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pairs = zip(arguments, given, strict=True)
        return instructions(builder, lanes, *(_convert(context, builder, *p, lanes) for p in pairs))

    return lanes(*given), emit


def _define_operator(instruction: str, *functions: Callable[..., Any]) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda do, _, x, y: getattr(do, instruction)(x, y, flags=_FUSE), a, b)

    def choose(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        return (lambda a, b: apply(a, b)) if Lanes in (type(a), type(b)) else None

    for function in functions:
        overload(function, jit_options={"forceinline": True})(choose)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)


def _larger(do: Any, _: Lanes, x: Any, y: Any) -> Any:
    return do.select(do.fcmp_ordered(">", x, y), x, y)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(_larger, a, b)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda do, _, x, y: do.select(do.fcmp_ordered("<", x, y), x, y), a, b)


@intrinsic
def where_positive(_: Any, test: Any, then: Any, otherwise: Any) -> Any:
    def instructions(do: Any, lanes: Lanes, x: Any, a: Any, b: Any) -> Any:
        return do.select(do.fcmp_ordered(">", x, lanes.constant(0)), a, b)

    return _lanewise(instructions, test, then, otherwise)


def _times_plus(do: Any, x: Any, y: Any, z: Any) -> Any:
    return do.fadd(do.fmul(x, y, flags=_FUSE), z, flags=_FUSE)


def _polynomial(do: Any, lanes: Lanes, x: Any, coefficients: list[float]) -> Any:
    total = lanes.constant(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = _times_plus(do, total, x, lanes.constant(coefficient))
    return total


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """e^x for x <= 0, as 2^k e^r with |r| <= ln(2)/2.

    It stops falling at e^-60 in single precision and e^-600 in double, since products of
    smaller numbers would be subnormal, which is slow.
    """

    def instructions(do: Any, lanes: Lanes, x: Any) -> Any:
        x = _larger(do, lanes, x, lanes.constant(-60 if lanes.single else -600))
        # Adding this rounds to a whole number, and leaves it in the lowest bits.
        rounder = lanes.constant(1.5 * 2**lanes.fraction_bits)
        rounded = _times_plus(do, x, lanes.constant(1 / math.log(2)), rounder)
        rest = _times_plus(do, do.fsub(rounded, rounder), lanes.constant(-math.log(2)), x)
        series = [1 / math.factorial(k) for k in range(7 if lanes.single else 13)]
        near_one = do.bitcast(_polynomial(do, lanes, rest, series), lanes.bits)
        exponent = do.shl(do.bitcast(rounded, lanes.bits), lanes.integer(lanes.fraction_bits))
        return do.bitcast(do.add(near_one, exponent), lanes.vector)

    return _lanewise(instructions, x)


@intrinsic
def log(_: Any, x: Any) -> Any:
    """ln x for finite x > 0, as k ln 2 + 2 atanh((m - 1)/(m + 1)) with m within sqrt(2) of 1."""

    def instructions(do: Any, lanes: Lanes, x: Any) -> Any:
        bits, shift = do.bitcast(x, lanes.bits), lanes.integer(lanes.fraction_bits)
        k = do.ashr(do.sub(bits, do.bitcast(lanes.constant(math.sqrt(0.5)), lanes.bits)), shift)
        m, one = do.bitcast(do.sub(bits, do.shl(k, shift)), lanes.vector), lanes.constant(1)
        ratio = do.fdiv(do.fsub(m, one), do.fadd(m, one))
        series = [2 / (2 * i + 1) for i in range(5 if lanes.single else 10)]
        near_zero = do.fmul(ratio, _polynomial(do, lanes, do.fmul(ratio, ratio), series))
        return _times_plus(do, do.sitofp(k, lanes.vector), lanes.constant(math.log(2)), near_zero)

    return _lanewise(instructions, x)
