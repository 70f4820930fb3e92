"""Barcodes that are the start of one animal's and the end of another's, as PCR makes them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Bytes, Floats, Ints, Words
from taxastream.cluster.assign import distances
from taxastream.sequence.alphabet import MISSING
from taxastream.sequence.planes import COVERED, HIGH, LOW, pack
from taxastream.survey.checks import Check

PARENT_SKEW = 1.5  # how much more abundant than a chimera its parents are, at the least
END, END_MISMATCHES = 48, 2  # bases at either end of a chimera, and by how many they may differ from a parent
MOST_PARENTS = 16  # that are tried for each end
FIT = 0.01  # mismatches a base that a consensus may have to its two parents
GAIN = 4  # mismatches that the second parent must explain in a consensus
READ_GAIN, READ_SHARE = 7, 0.55  # and in a read, whose own errors remain: their number, and their share
LACK = 0.05  # of a mismatch, for a base that a parent lacks, so that a short one explains nothing
LEAST_PARENT = 0.45  # of a chimera that its one known parent must explain
MOST_LOPSIDED = 3.0  # under 2 in 1,000 pairs of related species that are 2 to 7% apart are more so


class Join(NamedTuple):
    left: int
    cut: int
    right: int
    mismatches: float  # to the two parents
    gain: float  # over the best one alone


def pack_ends(frame: Bytes) -> Words:
    """The first and the last bases of a frame, each packed alone."""
    covered, ends = np.flatnonzero(frame != MISSING), np.full((2, len(frame)), MISSING, np.uint8)
    ends[0, covered[:END]], ends[1, covered[-END:]] = frame[covered[:END]], frame[covered[-END:]]
    return pack(ends)


def share_an_end(planes: Words, others: Words, slots: Ints) -> Ints:
    """Of the slots, those that match, where either `planes` or `others` is an end."""
    differing, compared = distances(planes, others, slots).T
    return slots[np.flatnonzero((differing <= END_MISMATCHES) & (2 * compared >= END))]


def chimera(planes: Words, parents: Words, ids: Sequence[str]) -> Check:
    """`parents` are more abundant taxa of the sample."""
    if ids:
        differing, lacking = _compare(planes, parents)
        join = _best_join(differing + LACK * lacking)
        if join.gain >= GAIN and join.mismatches <= FIT * np.bitwise_count(planes[COVERED]).sum():
            return Check(
                "chimera", False, f"{ids[join.left]} up to about position {join.cut + 1}, then {ids[join.right]}"
            )
        for taxon_id, differs, shared in zip(ids, differing, _bits(planes[COVERED] & parents[:, COVERED]), strict=True):
            if lopsidedness(differs[shared > 0]) > MOST_LOPSIDED:
                return Check("chimera", False, f"the same as {taxon_id} at one end, and far from it at the other")
    return Check("chimera", True, "no more abundant taxa of the sample make it")


def is_chimeric_read(planes: Words, parents: Words) -> bool:
    if len(parents) < 2:
        return False
    differing, lacking = _compare(planes, parents)
    join = _best_join(differing + np.float32(LACK) * lacking)
    return join.gain >= max(READ_GAIN, READ_SHARE * (join.gain + join.mismatches))


def lopsidedness(differing: Bytes) -> float:
    """How unlikely it is, as a power of ten, that the differences leave so long an end free of all but one.

    True relatives differ all along the barcode. This finds chimeras whose second parent is rare, or several animals.
    """
    at, length = np.flatnonzero(differing), len(differing)
    if len(at) < 3 or (crowded := min(length - at[1], at[-2] + 1) / length) > 1 - LEAST_PARENT:
        return 0.0
    return -math.log10(len(at)) - (len(at) - 1) * math.log10(crowded)


def _compare(planes: Words, parents: Words) -> tuple[Bytes, Bytes]:
    """[parent, position]: 1 where it has another base, and 1 where it has none."""
    other = (planes[LOW] ^ parents[:, LOW]) | (planes[HIGH] ^ parents[:, HIGH])
    return _bits(other & planes[COVERED] & parents[:, COVERED]), _bits(planes[COVERED] & ~parents[:, COVERED])


def _bits(words: Words) -> Bytes:
    return np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")


def _best_join(cost: Floats) -> Join:
    before = np.cumsum(cost, axis=1)
    after = before[:, -1:] - before
    totals = before.min(axis=0) + after.min(axis=0)
    cut = int(totals.argmin())
    best = float(totals[cut])
    return Join(int(before[:, cut].argmin()), cut, int(after[:, cut].argmin()), best, float(before[:, -1].min()) - best)
