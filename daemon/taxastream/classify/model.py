"""A model folder, opened in onnxruntime."""

from pathlib import Path

import numpy as np

from taxastream.align.profile import Profile
from taxastream.base.arrays import Bytes, Floats, Ints
from taxastream.base.digests import digest
from taxastream.base.errors import SettingError
from taxastream.classify.calibrator import Calibrator, read_inputs
from taxastream.networks.features import READ_LEVELS, covered_blocks, quantise
from taxastream.networks.sessions import on_device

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
        # The version covers what a library's features depend on. The calibrators may change without a rebuild.
        network, profile = self._network.notes[VERSION], digest(self.profile.seeds, self.profile.scores)
        self.version = f"{int(network, 16) ^ int(profile, 16):012x}"

    def features(self, codes: Bytes) -> Ints:
        return quantise(self._network(codes), covered_blocks(codes), READ_LEVELS)

    def calibrator(self, with_sequences: bool) -> Calibrator:
        return Calibrator(self.folder / CALIBRATORS[with_sequences])

    def weights_version(self) -> str:
        """A digest of the networks and odds as they are on disk. Unlike `version`, it covers the calibrators."""
        files = (self.folder / name for name in (NETWORK, ANIMAL_ODDS, *CALIBRATORS.values()))
        return digest(*map(Path.read_bytes, files), " ".join(read_inputs(self.folder)).encode())
