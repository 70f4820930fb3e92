"""Three transforms from DNA to time series. In each, `value = KEEP * the value before + INCREMENTS[base]`."""

import numpy as np

from taxastream.base.arrays import Bytes, Floats
from taxastream.base.jit import kernel
from taxastream.sequence.alphabet import encode

UNKNOWN = 4  # a base is 0 to 3 for A, G, C, T, or this

SERIES = ("spectral", "cgr_x", "cgr_y", "z_purine", "z_amino", "z_weak")
TRANSFORMS = {"spectral": slice(0, 1), "CGR": slice(1, 3), "Z-curve": slice(3, 6)}
KEEP = np.array([0, 0.5, 0.5, 1, 1, 1], np.float32)
START = np.array([0, 0.5, 0.5, 0, 0, 0], np.float32)
CUMULATIVE = KEEP == 1
INCREMENTS = np.array(
    [
        [1, 0.0, 0.0, +1, +1, +1],
        [2, 0.5, 0.5, +1, -1, -1],
        [3, 0.0, 0.5, -1, +1, -1],
        [4, 0.5, 0.0, -1, -1, +1],
        [2.5, 0.25, 0.25, 0, 0, 0],  # the mean of the four
    ],
    np.float32,
)


def bases_of(sequence: str) -> Bytes:
    return np.minimum(encode(sequence), UNKNOWN)


def series_of(bases: Bytes) -> Floats:
    """The time series [record, base, series] of bases [record, base]."""
    series = np.empty((*bases.shape, len(SERIES)), np.float32)
    _walk(np.ascontiguousarray(bases), series)
    return series


@kernel
def _walk(bases: Bytes, series: Floats) -> None:
    for record in range(len(bases)):
        for each in range(len(KEEP)):
            value = START[each]
            for at in range(bases.shape[1]):
                value = KEEP[each] * value + INCREMENTS[bases[record, at], each]
                series[record, at, each] = value
