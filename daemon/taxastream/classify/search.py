"""The library's groups that are nearest each read: found by features, then checked by sequence where it has them."""

from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Floats, Ints, Words
from taxastream.base.jit import f32, kernel, step
from taxastream.base.simd import ones, prefetch
from taxastream.library.index import NONE, RIVAL_OVERLAP, Effort
from taxastream.library.library import Library
from taxastream.networks.features import DISTANCE_SCALE
from taxastream.sequence.planes import SURE, mismatches, plane_of

EFFORT = Effort(scanned=3000, candidates=20)
DECOY_EFFORT = Effort(scanned=100, candidates=2)
FAR = 0.3  # the distance of a hit that is missing, or too short to count
# A base of the read that a reference doesn't cover counts with this weight, and at this distance. So a short reference
# doesn't win by having had no chance to differ.
UNCOVERED_WEIGHT, UNCOVERED_DISTANCE = 0.05, 0.12
GROUP_REACH = 0.02  # a group's other sequences are checked if its first is at most this much further than the best
HAPLOTYPE_SCALE = 0.003  # a record this much further than its group's nearest supports it 1/e as much
FEATURE_SHARE = 0.2  # of a distance that is checked by sequence: features know which differences matter


class Hits(NamedTuple):
    """The groups nearest each read. Each field is [read, hit], in no order."""

    groups: Ints  # NONE where the library has too few
    gaps: Floats  # 1 - cosine
    overlaps: Floats  # the share of the read that was compared
    distances: Floats  # about the mismatch rate
    support: Floats  # records at that distance
    sequences: Ints  # the group's nearest; NONE without sequences
    spreads: Floats  # how much further than that the group's sequences are, on average; 0 for a group far behind


def search(library: Library, features: Ints, packed: Words) -> Hits:
    groups, gaps, overlaps = library.index.nearest(features, EFFORT)
    uncovered = UNCOVERED_WEIGHT * (1 - overlaps)
    mismatch_rates = DISTANCE_SCALE * np.maximum(gaps, 0)
    distances = (mismatch_rates * overlaps + UNCOVERED_DISTANCE * uncovered) / (overlaps + uncovered)
    support = library.records.take(groups).astype(np.float32)
    nearest, spreads = np.full_like(groups, NONE), np.zeros_like(gaps)
    if library.has_sequences:
        firsts, sizes = library.first_sequences.take(groups), library.sizes.take(groups) * (groups != NONE)
        _check_sequences(packed, library.sequences, library.copies, firsts, sizes, distances, support, nearest, spreads)
    distances[groups == NONE] = FAR
    of_best = overlaps[np.arange(len(groups)), distances.argmin(axis=1), None]
    distances[overlaps < RIVAL_OVERLAP * of_best] = FAR
    return Hits(groups, gaps, overlaps, distances, support, nearest, spreads)


@kernel
def _check_sequences(
    packed: Words,
    sequences: Words,
    copies: Ints,
    firsts: Ints,
    sizes: Ints,
    distances: Floats,
    support: Floats,
    nearest: Ints,
    spreads: Floats,
) -> None:
    """Correct the arrays from `distances` on by each hit's sequences, which are the `sizes` rows from `firsts` on."""
    checked = np.empty(firsts.shape[1], np.float32)
    for read in range(len(firsts)):
        length, best = ones(plane_of(packed, read, SURE)), f32(FAR)
        for hit in range(len(checked)):
            prefetch(sequences, firsts[min(read + 1, len(firsts) - 1), hit])
            if sizes[read, hit]:
                nearest[read, hit] = firsts[read, hit]
                checked[hit] = _distance(packed, read, length, sequences, firsts[read, hit])
                best = min(best, checked[hit])
        for hit in range(len(checked)):
            if not sizes[read, hit]:
                break
            if checked[hit] <= best + f32(GROUP_REACH):
                least, total, votes = checked[hit], checked[hit], f32(copies[firsts[read, hit]])
                for member in range(firsts[read, hit] + 1, firsts[read, hit] + sizes[read, hit]):
                    distance = _distance(packed, read, length, sequences, member)
                    weight = np.exp(-abs(distance - least) / f32(HAPLOTYPE_SCALE))
                    if distance < least:
                        least, votes, nearest[read, hit] = distance, votes * weight + f32(copies[member]), member
                    else:
                        votes += weight * f32(copies[member])
                    total += distance
                checked[hit], support[read, hit], spreads[read, hit] = least, votes, total / sizes[read, hit] - least
            distances[read, hit] = FEATURE_SHARE * distances[read, hit] + (1 - FEATURE_SHARE) * checked[hit]


@step
def _distance(packed: Words, read: int, length: int, sequences: Words, sequence: int) -> float:
    differing, compared = mismatches(packed, read, sequences, sequence, SURE)
    uncovered = f32(UNCOVERED_WEIGHT) * f32(length - compared) + f32(1e-3)
    distance: float = (f32(differing) + f32(UNCOVERED_DISTANCE) * uncovered) / (f32(compared) + uncovered)
    return distance
