"""A forecaster's folder, opened in onnxruntime. It always runs on the CPU: a barcode is too little work for a GPU."""

import json
from functools import cached_property
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession

from taxastream.base.arrays import Bytes, Floats, Ints
from taxastream.base.digests import digest
from taxastream.base.errors import SettingError
from taxastream.forecast.series import series_of
from taxastream.networks.sessions import open_session
from taxastream_models import FORECASTER

FORMAT = 1
DESCRIPTION, FUSED_GRAPH, CODON_GRAPH = "forecaster.json", "forecaster.onnx", "codons.onnx"


class Forecaster:
    def __init__(self, folder: Path = FORECASTER) -> None:
        if not all((folder / name).is_file() for name in (DESCRIPTION, FUSED_GRAPH, CODON_GRAPH)):
            raise SettingError(
                f"{folder} is not a forecaster: that is a folder that `taxastream train forecaster` made"
            )
        described = json.loads((folder / DESCRIPTION).read_bytes())
        if described["format"] != FORMAT:
            raise SettingError(f"{folder} has format {described['format']}, and this release reads format {FORMAT}")
        self.folder, self.version = folder, digest((folder / CODON_GRAPH).read_bytes())  # of what gives the surprise
        self.window: int = described["window"]
        self.horizon: int = described["horizon"]
        self.barcodes: bool = described["barcodes"]  # it was trained on barcodes, so it uses codon numbers

    @cached_property
    def _fused(self) -> InferenceSession:
        return open_session(self.folder / FUSED_GRAPH)

    @cached_property
    def _codons(self) -> InferenceSession:
        return open_session(self.folder / CODON_GRAPH)

    def codons(self, bases: Bytes, numbers: Ints) -> Floats:
        """[record, codon, triplet]: the probabilities at each codon, from its number and the codons before it."""
        return np.asarray(self._codons.run(None, {"series": series_of(bases), "places": numbers})[0])

    def forecasts(self, series: Floats, numbers: Ints, origins: Ints) -> tuple[Floats, Floats]:
        """Forecasts [record, origin, horizon, series], each from the values before its origin; and `codons`."""
        forecasts, codons = self._fused.run(None, {"series": series, "places": numbers, "origins": origins})
        return forecasts, codons
