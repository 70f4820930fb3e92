"""A vector of 16-bit integers for kernels, which LLVM keeps in the SIMD registers of whatever processor it runs on.

numba vectorises loops over arrays by itself, but then each row of an alignment waits for the one above to pass
through memory, which takes three times as long.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from taxastream.kernel import intrinsic

LANES = 32
_VECTOR = ir.VectorType(ir.IntType(16), LANES)
_ZEROS = ir.Constant(_VECTOR, None)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, _VECTOR))


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    """The vector's lanes in this order, with 0 for a lane that it doesn't have."""
    order = [lane if 0 <= lane < LANES else LANES for lane in lanes]
    return builder.shuffle_vector(vector, _ZEROS, ir.Constant(ir.VectorType(ir.IntType(32), LANES), order))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    vector = ir.VectorType(ir.IntType(signature.args[0].dtype.bitwidth), LANES)
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), vector.as_pointer())


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """The value in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _pick(builder, builder.insert_element(_ZEROS, arguments[0], ir.IntType(32)(0)), [0] * LANES)

    return _LANES(types.int16), build


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """From a contiguous array of 8 or 16 bits, taken as flat and signed, with no check of its bounds."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sext(builder.load(_address(context, builder, signature, arguments), align=1), _VECTOR)

    return _LANES(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """To a flat array of int16, with no check of its bounds."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)

    return types.void(array, types.intp, _LANES), build


@intrinsic
def shift(_: Any, lanes: Any, by: Any) -> Any:
    """Lane i takes the value of lane i + by, or 0. `by` is a constant."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _pick(builder, arguments[0], [lane + by.literal_value for lane in range(LANES)])

    return _LANES(_LANES, by), build


@intrinsic
def add(_: Any, first: Any, second: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda context, builder, signature, arguments: builder.add(*arguments)


@intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.icmp_signed(">", *arguments), *arguments)

    return _LANES(_LANES, _LANES), build


@intrinsic
def at_least(_: Any, first: Any, second: Any) -> Any:
    """A bit for each lane in which the first is at least the second."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed(">=", *arguments), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_LANES, _LANES), build


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), build


@intrinsic
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Start to bring the first 256 bytes of a row into the cache. A row that isn't there does no harm."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(signature.args[0])(context, builder, arguments[0])
        pointer, integer = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, integer, integer, integer])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        start = builder.gep(
            builder.bitcast(view.data, pointer), [builder.mul(arguments[1], builder.extract_value(view.strides, 0))]
        )
        for line in range(0, 257, 64):
            builder.call(function, [builder.gep(start, [integer(line)]), integer(0), integer(3), integer(1)])

    return types.void(array, types.intp), build
