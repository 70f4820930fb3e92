"""Values for kernels that LLVM keeps in the SIMD registers of any processor: lanes of int16, and vectors of bits.

numba vectorises loops over arrays by itself, but then each row of an alignment waits for the one above to pass
through memory, which takes three times as long.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from taxastream.base.jit import intrinsic

LANES = 32
_VECTOR = ir.VectorType(ir.IntType(16), LANES)
_WORD = ir.IntType(64)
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
def eight_bytes(_: Any, array: Any, start: Any) -> Any:
    """From an array of bytes as one word, the first in its low bits, with no check of its bounds."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(
            builder.bitcast(_address(context, builder, signature, arguments), _WORD.as_pointer()), align=1
        )

    return types.int64(array, types.intp), build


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


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(*arguments)


class _BitsType(types.Type):
    """Words of 64 bits as one value, with &, |, ^ and ~."""

    def __init__(self, words: int) -> None:
        self.words = words
        super().__init__(f"Bits{words}")


def _define(function: Any, instruction: str, *operands: Any) -> None:
    def typer(first: Any, second: Any = None) -> Any:
        return first if isinstance(first, _BitsType) else None

    type_callable(function)(lambda _: typer)
    lower_builtin(function, *operands)(lambda context, builder, signature, given: getattr(builder, instruction)(*given))


register_model(_BitsType)(lambda manager, bits: models.PrimitiveModel(manager, bits, ir.VectorType(_WORD, bits.words)))
_define(operator.and_, "and_", _BitsType, _BitsType)
_define(operator.or_, "or_", _BitsType, _BitsType)
_define(operator.xor, "xor", _BitsType, _BitsType)
_define(operator.invert, "not_", _BitsType)


def bits_loader(words: int) -> Callable[..., Any]:
    """An intrinsic that takes `array[row, plane]` of a contiguous array [row, plane, word] as one vector of bits."""

    def load_bits(_: Any, packed: Any, row: Any, plane: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            array, at = context.make_array(packed)(context, builder, given[0]), [*given[1:], _WORD(0)]
            first = cgutils.get_item_pointer(context, builder, packed, array, at, False, context.enable_boundscheck)
            return builder.load(builder.bitcast(first, ir.VectorType(_WORD, words).as_pointer()), align=8)

        return (_BitsType(words)(packed, types.intp, types.intp), build) if packed.layout == "C" else None

    return intrinsic(load_bits)


@intrinsic
def ones(_: Any, bits: Any) -> Any:
    """How many bits of a vector are set."""

    def build(context: Any, builder: Any, signature: Any, value: Any) -> Any:
        vector = value[0].type
        for name, result in (("ctpop", vector), ("vector.reduce.add", _WORD)):
            kind, symbol = ir.FunctionType(result, [vector]), f"llvm.{name}.v{bits.words}i64"
            value = [builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), value)]
        return value[0]

    return types.int64(bits), build
