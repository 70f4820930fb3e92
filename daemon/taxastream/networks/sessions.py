"""ONNX files, opened in onnxruntime on the CPU or the GPU."""

import ctypes
import logging
import sys
from pathlib import Path

import numpy as np
import onnxruntime

from taxastream.base.arrays import Floats
from taxastream.base.errors import SettingError

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
# The fewest and the most rows that go through a graph at once; a run is padded to a multiple of the first. That keeps
# the arithmetic, and with it a read's call, the same in any batch: a CPU has other routines only for single rows,
# while a GPU picks its routines by the size of the batch. On a CPU the second number keeps a run in the cache.
ROWS_A_RUN = {"cpu": (8, 128), "cuda": (1024, 1024)}

log = logging.getLogger(__name__)


def open_session(path: Path, device: str = "cpu") -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # batches run side by side instead
    options.log_severity_level = 4  # failures come as exceptions, or show in the providers
    # The layout optimiser, one level up, has nothing to gain here and crashes onnxruntime 1.32 on these graphs.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    providers: list[object] = [PROVIDERS["cpu"]]
    if device == "cuda":
        providers.insert(0, (PROVIDERS["cuda"], {"use_tf32": 0}))  # so that calls agree with the CPU's
    session = onnxruntime.InferenceSession(path, options, providers=providers, enable_fallback=False)
    session.disable_fallback()
    return session


class Graph:
    """An ONNX file with one input and one output, each a row per read."""

    def __init__(self, path: Path, device: str) -> None:
        self._session = open_session(path, device)
        self.device = "cuda" if PROVIDERS["cuda"] in self._session.get_providers() else "cpu"
        self.notes: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        (self._input,), (self._output,) = self._session.get_inputs(), self._session.get_outputs()
        self.width: int = self._input.shape[1]

    def __call__(self, rows: np.ndarray) -> Floats:
        """The output for each row. Binding an input copies it to the device, and each run writes into the result.

        Each call has its own binding, and a run lets go of the GIL, so other threads prepare their batches meanwhile.
        """
        (fewest, most), binding = ROWS_A_RUN[self.device], self._session.io_binding()
        results = np.empty((len(rows) + -len(rows) % fewest, *self._output.shape[1:]), np.float32)
        for start in range(0, len(rows), most):
            run, result = np.ascontiguousarray(rows[start : start + most]), results[start : start + most]
            if padding := len(result) - len(run):
                run = np.concatenate([run, np.zeros((padding, rows.shape[1]), rows.dtype)])
            binding.bind_cpu_input(self._input.name, run)
            binding.bind_output(self._output.name, "cpu", 0, np.float32, result.shape, result.ctypes.data)
            binding.synchronize_inputs()
            self._session.run_with_iobinding(binding)
            binding.synchronize_outputs()
        return results[: len(rows)]


def on_device(path: Path, device: str) -> Graph:
    if device != "cpu":
        try:
            return _on_cuda(path)
        except Exception as error:  # onnxruntime's errors have no base class of their own
            if device == "cuda":
                raise SettingError(f"--device cuda: CUDA doesn't load: {error}") from error
            log.debug("CUDA doesn't load: %s", error)
    return Graph(path, "cpu")


def _on_cuda(path: Path) -> Graph:
    if PROVIDERS["cuda"] not in onnxruntime.get_available_providers():
        raise RuntimeError("this build of onnxruntime has no CUDA")
    ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")  # no driver: skip loading a gigabyte
    onnxruntime.preload_dlls()
    graph = Graph(path, "cuda")
    if graph.device != "cuda":  # onnxruntime takes the CPU silently
        raise RuntimeError("its libraries are missing or don't fit the driver; install the `gpu` extra")
    return graph
