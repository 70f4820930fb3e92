"""One bit plane of a frame as a value for kernels, with &, |, ^ and ~, which LLVM keeps in SIMD registers."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from taxastream.classify.placement import FRAME_LENGTH
from taxastream.kernel import intrinsic

WORDS = -(-FRAME_LENGTH // 64)
_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, WORDS)


class _PlaneType(types.Type):
    pass


_PLANE = _PlaneType("Plane")
register_model(_PlaneType)(lambda manager, plane: models.PrimitiveModel(manager, plane, _VECTOR))


def _define(function: Any, instruction: str, *operands: Any) -> None:
    def typer(first: Any, second: Any = None) -> Any:
        return _PLANE if first == _PLANE else None

    type_callable(function)(lambda _: typer)
    lower_builtin(function, *operands)(lambda context, builder, signature, given: getattr(builder, instruction)(*given))


_define(operator.and_, "and_", _PLANE, _PLANE)
_define(operator.or_, "or_", _PLANE, _PLANE)
_define(operator.xor, "xor", _PLANE, _PLANE)
_define(operator.invert, "not_", _PLANE)


@intrinsic
def plane_of(_: Any, packed: Any, frame: Any, plane: Any) -> Any:
    """From a contiguous array [frame, plane, word]."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        array, indices = context.make_array(packed)(context, builder, given[0]), [*given[1:], _WORD(0)]
        first = cgutils.get_item_pointer(context, builder, packed, array, indices, False, context.enable_boundscheck)
        return builder.load(builder.bitcast(first, _VECTOR.as_pointer()), align=8)

    return (_PLANE(packed, types.intp, types.intp), build) if packed.layout == "C" else None


@intrinsic
def ones(_: Any, plane: Any) -> Any:
    """How many bits are set."""

    def build(context: Any, builder: Any, signature: Any, value: Any) -> Any:
        for name, result in (("ctpop", _VECTOR), ("vector.reduce.add", _WORD)):
            kind = ir.FunctionType(result, [_VECTOR])
            value = [
                builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WORDS}i64"), value)
            ]
        return value[0]

    return types.int64(_PLANE), build
