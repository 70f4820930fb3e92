"""Whether a sequence is the start of one parent and the end of another, as PCR makes them."""

from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Bytes, Floats, Words
from taxastream.sequence.planes import COVERED, HIGH, LOW

READ_GAIN, READ_SHARE = 7, 0.55  # mismatches of a read that the second parent must explain: their number and share
LACK = 0.05  # of a mismatch, for a base that a parent lacks, so that a short one explains nothing


class Join(NamedTuple):
    """Two parents, and the position at which the first gives way to the second."""

    left: int
    cut: int
    right: int
    mismatches: float  # to the two parents
    gain: float  # over the best one alone


def is_chimeric_read(planes: Words, parents: Words) -> bool:
    if len(parents) < 2:
        return False
    differing, lacking = compare(planes, parents)
    join = best_join(differing + np.float32(LACK) * lacking)
    return join.gain >= max(READ_GAIN, READ_SHARE * (join.gain + join.mismatches))


def compare(planes: Words, parents: Words) -> tuple[Bytes, Bytes]:
    """[parent, position]: 1 where it has another base, and 1 where it has none."""
    other = (planes[LOW] ^ parents[:, LOW]) | (planes[HIGH] ^ parents[:, HIGH])
    return bits_of(other & planes[COVERED] & parents[:, COVERED]), bits_of(planes[COVERED] & ~parents[:, COVERED])


def bits_of(words: Words) -> Bytes:
    return np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")


def best_join(cost: Floats) -> Join:
    """The join with the least cost, which is [parent, position]."""
    before = np.cumsum(cost, axis=1)
    after = before[:, -1:] - before
    totals = before.min(axis=0) + after.min(axis=0)
    cut = int(totals.argmin())
    best = float(totals[cut])
    return Join(int(before[:, cut].argmin()), cut, int(after[:, cut].argmin()), best, float(before[:, -1].min()) - best)
