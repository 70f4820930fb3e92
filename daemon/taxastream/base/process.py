"""Settings for a process that is taxastream's alone, to be made before NumPy and numba are imported."""

import atexit
import gc
import os
import sys

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def tune_process(thread_pools: bool = False) -> None:
    if not thread_pools:  # where each thread has a batch of its own, pools inside the libraries would only compete
        os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    # numba takes 0.1 s to import SciPy's BLAS if it is installed, and no kernel uses it.
    sys.modules["scipy.linalg.cython_blas"] = None  # type: ignore[assignment]
    # Imports make some 100,000 objects that never die. Collecting among them costs 0.1 s now and 0.2 s at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Once glibc has freed a block this large, it keeps the memory of one batch for the next, and saves its page faults.
    bytes(16 << 20)
