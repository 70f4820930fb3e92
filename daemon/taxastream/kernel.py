"""How this project compiles functions with numba."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels. numba works in 64 bits unless told otherwise, so a narrow type is what lets a loop use more SIMD
# lanes, and an unsigned index spares the test for a negative one. To the type checker they are all just numbers.
i16: Any = np.int16
i32: Any = np.int32
i64: Any = np.int64
u64: Any = np.uint64
f32: Any = np.float32

_USED_BY_KERNELS = ("kernel.py", "classify/*.py", "library/*.py", "reads/text.py", "survey/*.py")
_SHARED: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_STEP: dict[str, Any] = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while it runs."""
    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, _cache_folder(config.CACHE_DIR)
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_SHARED)(function))
    finally:
        config.CACHE_DIR = usual


def is_compiled(function: Any) -> bool:
    """Whether the kernel is on disk."""
    return any(Path(function.stats.cache_path).glob(f"*.{function.__name__}-*.nbi"))


@cache
def _cache_folder(chosen: str) -> str:
    """One for each state of the source. numba looks only at a kernel's own file, so after an update of a checkout
    it would go on with old steps and constants from other files."""
    package = Path(__file__).parent
    sources = (path.read_bytes() for pattern in _USED_BY_KERNELS for path in sorted(package.glob(pattern)))
    checked = "-checked" if os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0" else ""  # numba's own key ignores that
    return str(Path(chosen or package / "__pycache__", hashlib.sha256(b"".join(sources)).hexdigest()[:12] + checked))


def step(function: Function) -> Function:
    """A part of a kernel, which only kernels call and which makes no arrays.

    It is inlined, and numba doesn't count references to its arguments, which would cost more than most steps do.
    """
    return cast(Function, numba.njit(**_SHARED, **_STEP)(function))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """An operation for kernels that is written in LLVM's terms."""
    return cast(Callable[..., Any], numba.extending.intrinsic(prefer_literal=True)(definition))
