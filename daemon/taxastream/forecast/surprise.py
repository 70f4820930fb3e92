"""How much a barcode surprises the forecaster, and where.

Most of a real barcode's news is at third positions, where anything goes, and so differs from one lineage to the next.
The surprise counts only what blind mutation explains better than the forecaster does.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from taxastream.align.alignment import ProfileAlignment
from taxastream.base.arrays import Floats
from taxastream.forecast.model import Forecaster
from taxastream.forecast.reading import CODONS, UNPLACED, Reading, aligned, codons_of
from taxastream.forecast.series import encode

DECAY = 0.05  # of the bases of the copy that the forecast is compared with
SPAN = 10  # codons, of the place of the surprise
AT_ONCE = 8  # sequences; more would leave the cache

_BASE_DECAY = np.where(np.eye(4), 1 - DECAY, DECAY / 3)
_CODON_DECAY = np.vstack([reduce(np.kron, [_BASE_DECAY] * 3), np.ones(CODONS)]).astype(np.float32)
_ONES = np.ones(SPAN)


class Surprise(NamedTuple):
    bits: float  # log2 of the odds of a decayed copy against a barcode
    start: int  # the first and last base of the most surprising stretch, from 1
    end: int


def surprise_of(reading: Reading, expected: Floats) -> Surprise | None:
    """`expected` is [step, codon]. There is none for a sequence that has no whole codon in the frame."""
    codons = codons_of(reading.bases)
    if not len(steps := np.flatnonzero((codons < CODONS) & (reading.places != UNPLACED))):
        return None
    as_copy = np.einsum("sc,sc->s", expected, _CODON_DECAY.take(codons, axis=0))
    bits = np.log2(as_copy[steps] / (expected[steps, codons[steps]] + 1e-12))
    first = int(np.convolve(bits, _ONES[: len(bits)], "valid").argmax())
    ends = int(reading.source[3 * steps[first]]), int(reading.source[3 * steps[first : first + SPAN][-1] + 2])
    return Surprise(round(float(bits.sum()), 1), min(ends) + 1, max(ends) + 1)


def surprises(forecaster: Forecaster, sequences: Sequence[str], alignment: ProfileAlignment) -> list[Surprise | None]:
    """The surprise of each sequence. Those of one length go through it together."""
    readings = {row: aligned(encode(sequences[row]), alignment, row) for row in alignment.aligned.nonzero()[0].tolist()}
    by_length: dict[int, list[int]] = {}
    for row, reading in readings.items():
        by_length.setdefault(len(reading.bases), []).append(row)
    found: list[Surprise | None] = [None] * len(sequences)
    for rows in (alike[at : at + AT_ONCE] for alike in by_length.values() for at in range(0, len(alike), AT_ONCE)):
        bases, places, _ = map(np.array, zip(*(readings[row] for row in rows), strict=True))
        for row, expected in zip(rows, forecaster.codons(bases, places), strict=True):
            found[row] = surprise_of(readings[row], expected)
    return found
