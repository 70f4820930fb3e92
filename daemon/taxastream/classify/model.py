"""A model folder, opened in onnxruntime."""

import hashlib
from pathlib import Path

import numpy as np

from taxastream.arrays import Bytes, Floats, Ints
from taxastream.classify.features import READ_LEVELS, covered_blocks, quantise
from taxastream.classify.frame import Profile
from taxastream.classify.graph import Graph, on_device
from taxastream.errors import SettingError

PROFILE, NETWORK, ANIMAL_ODDS, LIBRARY = "profile.npz", "network.onnx", "animal-odds.npy", "library.npz"
CALIBRATORS = {False: "calibrator-features.onnx", True: "calibrator-sequences.onnx"}  # by: the library has sequences
VERSION = "version"  # in the network's metadata: of its weights, so that a new export of them keeps it


class Model:
    def __init__(self, folder: Path, device: str = "cpu") -> None:
        if not all((folder / name).is_file() for name in (PROFILE, NETWORK, ANIMAL_ODDS)):
            raise SettingError(f"{folder} is not a model: a model is a folder that `taxastream train classifier` made")
        self.folder = folder
        self.profile = Profile.load(folder / PROFILE)
        self.animal_odds: Floats = np.load(folder / ANIMAL_ODDS)
        self._network = on_device(folder / NETWORK, device)
        self.device = self._network.device
        if VERSION not in self._network.notes:
            raise SettingError(f"{folder / NETWORK} has no version, so `taxastream train classifier` did not make it")
        # Of what a library's features depend on. The calibrators may change without a rebuild.
        parts = self._network.notes[VERSION], digest(self.profile.seeds, self.profile.scores)
        self.version = f"{int(parts[0], 16) ^ int(parts[1], 16):012x}"

    def features(self, frames: Bytes) -> Ints:
        return quantise(self._network(frames), covered_blocks(frames), READ_LEVELS)

    def calibrator(self, with_sequences: bool) -> Graph:
        return Graph(self.folder / CALIBRATORS[with_sequences], "cpu")


def digest(*parts: bytes | np.ndarray) -> str:
    summed = hashlib.sha256()
    for part in parts:
        summed.update(part if isinstance(part, bytes) else part.tobytes())
    return summed.hexdigest()[:12]
