"""A model folder, opened in onnxruntime."""

import ctypes
import hashlib
import logging
import sys
from pathlib import Path

import numpy as np
import onnxruntime

from taxastream.arrays import Bytes, Floats, Ints
from taxastream.classify.features import READ_LEVELS, covered_blocks, quantise
from taxastream.classify.frame import Profile
from taxastream.errors import SettingError

PROFILE, NETWORK, ANIMAL_ODDS, LIBRARY = "profile.npz", "network.onnx", "animal-odds.npy", "library.npz"
CALIBRATORS = {False: "calibrator-features.onnx", True: "calibrator-sequences.onnx"}  # by: the library has sequences
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
# The fewest and the most rows that go through a graph at once; a run is padded to a multiple of the first. That keeps
# the arithmetic, and with it a read's call, the same in any batch: a CPU has other routines only for single rows,
# while a GPU picks its routines by the size of the batch. On a CPU the second number keeps a run in the cache.
ROWS_A_RUN = {"cpu": (8, 128), "cuda": (1024, 1024)}

log = logging.getLogger(__name__)


def session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # batches run side by side instead
    options.log_severity_level = 4  # failures come as exceptions, or show in the providers
    # The layout optimiser, one level up, has nothing to gain here and crashes onnxruntime 1.32 on these graphs.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    return options


class Graph:
    """An ONNX file with one input and one output, each a row per read."""

    def __init__(self, path: Path, device: str) -> None:
        providers: list[object] = [PROVIDERS["cpu"]]
        if device == "cuda":
            providers.insert(0, (PROVIDERS["cuda"], {"use_tf32": 0}))  # so that calls agree with the CPU's
        self._session = onnxruntime.InferenceSession(
            path, session_options(), providers=providers, enable_fallback=False
        )
        self._session.disable_fallback()
        self.device = "cuda" if PROVIDERS["cuda"] in self._session.get_providers() else "cpu"
        (self._input,), (self._output,) = self._session.get_inputs(), self._session.get_outputs()

    def __call__(self, rows: np.ndarray) -> Floats:
        """Binding an input copies it to the device, and each run writes straight to its part of the result.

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


class Model:
    def __init__(self, folder: Path, device: str = "cpu") -> None:
        if not all((folder / name).is_file() for name in (PROFILE, NETWORK, ANIMAL_ODDS)):
            raise SettingError(f"{folder} is not a model: a model is a folder that `taxastream train classifier` made")
        self.folder = folder
        self.profile = Profile.load(folder / PROFILE)
        self.animal_odds: Floats = np.load(folder / ANIMAL_ODDS)
        self._network = _on_device(folder / NETWORK, device)
        self.device = self._network.device
        # Of what a library's features depend on. The calibrators may change without a rebuild.
        self.version = digest(self.profile.seeds, self.profile.scores, (folder / NETWORK).read_bytes())

    def features(self, frames: Bytes) -> Ints:
        return quantise(self._network(frames), covered_blocks(frames), READ_LEVELS)

    def calibrator(self, with_sequences: bool) -> Graph:
        return Graph(self.folder / CALIBRATORS[with_sequences], "cpu")


def digest(*parts: bytes | np.ndarray) -> str:
    summed = hashlib.sha256()
    for part in parts:
        summed.update(part if isinstance(part, bytes) else part.tobytes())
    return summed.hexdigest()[:12]


def _on_device(path: Path, device: str) -> Graph:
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
    if graph.device != "cuda":  # onnxruntime takes the CPU without a word
        raise RuntimeError("its libraries are missing or don't fit the driver; install the `gpu` extra")
    return graph
