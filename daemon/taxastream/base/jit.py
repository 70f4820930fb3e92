"""Compiling kernels with numba, and keeping each on disk until something that it uses is edited."""

import inspect
import pickle
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numba.extending
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime.nrt import rtsys

from taxastream.base.digests import digest

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels. numba works in 64 bits unless told otherwise, so a narrow type is what lets a loop use more SIMD
# lanes, and an unsigned index spares the test for a negative one. To the type checker they are all just numbers.
i16: Any = np.int16
i32: Any = np.int32
i64: Any = np.int64
u64: Any = np.uint64
f32: Any = np.float32

_SHARED: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_STEP: dict[str, Any] = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while it runs."""
    compiled: Any = numba.njit(nogil=True, **_SHARED)(function)
    compiled._cache = _KernelCache(compiled)
    return cast(Function, compiled)


def is_compiled(function: Any) -> bool:
    """Whether the kernel, as it is written now, is on disk."""
    return any(Path(function.stats.cache_path).glob(f"{function._cache.stem}-*.nbi"))


def step(function: Function) -> Function:
    """A part of a kernel, which only kernels call and which makes no arrays.

    It is inlined, and numba doesn't count references to its arguments, which would cost more than most steps do.
    """
    return cast(Function, numba.njit(**_SHARED, **_STEP)(function))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """An operation for kernels that is written in LLVM's terms."""
    return cast(Callable[..., Any], numba.extending.intrinsic(prefer_literal=True)(definition))


class _KernelCache(FunctionCache):
    """numba's cache, under a digest of all that a kernel uses.

    Left as it is, it misses edits to steps and constants in other files, and any edit to a file voids all its kernels.
    """

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled.py_func)  # type: ignore[no-untyped-call]
        self._compiled = compiled

    @cached_property
    def stem(self) -> str:
        config: Any = numba.config
        return f"{self._compiled.__name__}-{digest(b'%d' % bool(config.BOUNDSCHECK), *_definition(self._compiled, ()))}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Without first loading all that numba can compile, which takes each process 0.2 s."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """numba asks for the key before each use of the file. With a file for each key, no two processes clash."""
        key = sig, codegen.magic_tuple()
        name = f"{self.stem}-{digest(repr((key, _fields(sig))).encode())}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, None)
        return key


def _definition(value: Any, names: tuple[str, ...]) -> Iterator[bytes]:
    """All that numba compiles of a value, without docstrings or line numbers. `names` are those that its user has."""
    if numba.extending.is_jitted(value):
        function = value.py_func
        yield repr((function.__module__, function.__name__, function.__defaults__, value.targetoptions)).encode()
        for code in _with_nested(function.__code__):
            constants = [each for each in code.co_consts if each != function.__doc__ and not inspect.iscode(each)]
            yield code.co_code + repr((code.co_argcount, code.co_names, constants)).encode()
            for name in filter(function.__globals__.__contains__, code.co_names):
                yield from _definition(function.__globals__[name], code.co_names)
    elif isinstance(value, ModuleType):
        for name in filter(vars(value).__contains__, names if value is not np else ()):
            yield from _definition(vars(value)[name], ())
    elif isinstance(value, numba.core.extending._Intrinsic):  # it rests on the types that its file defines
        yield Path(inspect.getfile(value._defn)).read_bytes()
        yield pickle.dumps([cell.cell_contents for cell in value._defn.__closure__ or ()])
    elif isinstance(value, numba.types.Type):
        yield repr(value.key).encode()
    else:
        yield pickle.dumps((value, getattr(value, "_fields", None)))


def _fields(types: Any) -> list[Any]:
    """The names in named tuples among these types, in their order, which numba's own name for a type leaves out."""
    return [(getattr(each, "fields", ()), _fields(each)) for each in types if isinstance(each, numba.types.BaseTuple)]


def _with_nested(code: CodeType) -> list[CodeType]:
    return [code, *(inner for each in filter(inspect.iscode, code.co_consts) for inner in _with_nested(each))]
