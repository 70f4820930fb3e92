"""The chimera check: whether more abundant OTUs of its sample explain a consensus."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from taxastream.base.arrays import Bytes, Ints, Words
from taxastream.cluster.assign import distances
from taxastream.cluster.chimeras import LACK, best_join, bits_of, compare
from taxastream.cluster.consensus import SAME_TAXON
from taxastream.sequence.alphabet import MISSING
from taxastream.sequence.planes import COVERED, pack
from taxastream.survey.checks import Check

PARENT_SKEW = 1.5  # how much more abundant than a chimera its parents are, at the least
NEAR_SKEW = 4  # the same, for one that is within a few bases of a parent, as a true haplotype may be
END, END_MISMATCHES = 48, 2  # bases at either end of a chimera, and by how many they may differ from a parent
MOST_PARENTS = 16  # that are tried for each end
FIT = 0.01  # mismatches a base that a consensus may have to its two parents
GAIN = 4  # mismatches that the second parent must explain in a consensus
LEAST_PARENT = 0.45  # of a chimera that its one known parent must explain
MOST_LOPSIDED = 3.0  # under 2 in 1,000 pairs of related species that are 2 to 7% apart are more so
MOST_LOPSIDED_CLOSE = 4.5  # the few differences of closer ones come in clumps more often


def pack_ends(codes: Bytes) -> Words:
    """The first and the last bases of an aligned barcode, each packed alone."""
    covered, ends = np.flatnonzero(codes != MISSING), np.full((2, len(codes)), MISSING, np.uint8)
    ends[0, covered[:END]], ends[1, covered[-END:]] = codes[covered[:END]], codes[covered[-END:]]
    return pack(ends)


def share_an_end(planes: Words, others: Words, slots: Ints) -> Ints:
    """Of the slots, those that match, where either `planes` or `others` is an end."""
    differing, compared = distances(planes, others, slots)
    return slots[np.flatnonzero((differing <= END_MISMATCHES) & (2 * compared >= END))]


def chimera(planes: Words, parents: Words, ids: Sequence[str]) -> Check:
    """The check on one packed barcode. `parents` are more abundant OTUs of its sample, with these taxon ids."""
    if ids:
        differing, lacking = compare(planes, parents)
        join = best_join(differing + LACK * lacking)
        if join.gain >= GAIN and join.mismatches <= FIT * np.bitwise_count(planes[COVERED]).sum():
            return _joined(ids[join.left], join.cut, ids[join.right])
        for taxon_id, differs, shared in zip(
            ids, differing, bits_of(planes[COVERED] & parents[:, COVERED]), strict=True
        ):
            close = differs.sum() <= SAME_TAXON * shared.sum()
            if lopsidedness(differs[shared > 0]) > (MOST_LOPSIDED_CLOSE if close else MOST_LOPSIDED):
                return Check("chimera", False, f"the same as {taxon_id} at one end, and far from it at the other")
    return Check("chimera", True, "no more abundant taxa of the sample make it")


def exact_chimera(planes: Words, parents: Words, id_of: Callable[[int], str]) -> Check | None:
    """The failed check, if the barcode is one parent up to a position and another from there on, base for base."""
    if len(parents) < 2:
        return None
    differing, lacking = compare(planes, parents)
    others = np.flatnonzero(differing.any(axis=1) & (2 * lacking.sum(axis=1) < END))
    if len(others) < 2:
        return None
    firsts, lasts = differing[others].argmax(axis=1), differing.shape[1] - differing[others, ::-1].argmax(axis=1)
    left, right = firsts.argmax(), lasts.argmin()
    return _joined(id_of(others[left]), lasts[right], id_of(others[right])) if firsts[left] >= lasts[right] else None


def _joined(left: str, cut: int, right: str) -> Check:
    return Check("chimera", False, f"{left} up to about position {cut + 1}, then {right}")


def lopsidedness(differing: Bytes) -> float:
    """How unlikely it is, as a power of ten, that the differences leave so long an end free of all but one.

    True relatives differ all along the barcode. This finds chimeras whose second parent is rare, or several animals.
    """
    at, length = np.flatnonzero(differing), len(differing)
    if len(at) < 3 or (crowded := min(length - at[1], at[-2] + 1) / length) > 1 - LEAST_PARENT:
        return 0.0
    return -math.log10(len(at)) - (len(at) - 1) * math.log10(crowded)
