"""Frames as bit planes, on which mismatches are counted 64 bases at once."""

from typing import Any

import numpy as np

from taxastream.base.arrays import Bytes, Words
from taxastream.base.jit import kernel, step, u64
from taxastream.base.simd import bits_loader, ones
from taxastream.sequence.alphabet import DOUBT, MISSING
from taxastream.sequence.coi import PROFILE_LENGTH

LOW, HIGH, COVERED, SURE = range(4)  # planes: the two bits of a base, where there is one, and where it has no DOUBT
WORDS = -(-PROFILE_LENGTH // 64)  # of a plane
plane_of = bits_loader(WORDS)


def pack(frames: Bytes) -> Words:
    """[frame, plane, word]; a reference needs only the planes before SURE."""
    cells = np.full((len(frames), WORDS * 64), MISSING, np.uint8)
    cells[:, :PROFILE_LENGTH] = frames
    return _planes(cells.view(np.uint64)).view(np.uint64)


@kernel
def _planes(eights: Words) -> Bytes:
    """From eight cells to a byte of each plane: a multiplication gathers one bit of each into the top byte."""
    planes = np.empty((len(eights), 4, WORDS * 8), np.uint8)
    lowest, gather = u64(0x0101010101010101), u64(0x0102040810204080)
    for frame in range(len(eights)):
        for at in range(eights.shape[1]):
            cells = eights[frame, at]
            covered = ~(cells // u64(MISSING))
            for plane, bits in enumerate((cells, cells >> u64(1), covered, covered & ~(cells // u64(DOUBT)))):
                planes[frame, plane, at] = (bits & lowest) * gather >> u64(56)
    return planes


def unpack(planes: Words) -> Bytes:
    """Frames again, without DOUBT."""
    cells = np.unpackbits(planes.view(np.uint8), axis=2, count=PROFILE_LENGTH, bitorder="little")
    return np.where(cells[:, COVERED], cells[:, LOW] + 2 * cells[:, HIGH], np.uint8(MISSING))


@step
def unlike(firsts: Words, first: int, seconds: Words, second: int) -> Any:
    """The plane of where two packed frames have other bases. It means nothing where either has none."""
    low = plane_of(firsts, first, LOW) ^ plane_of(seconds, second, LOW)
    return low | plane_of(firsts, first, HIGH) ^ plane_of(seconds, second, HIGH)


@step
def mismatches(firsts: Words, first: int, seconds: Words, second: int, plane: int) -> tuple[int, int]:
    """At how many positions two packed frames differ, and how many were compared.

    Compares what `plane` (COVERED or SURE) marks in `firsts[first]` and `seconds[second]` covers.
    """
    shared = plane_of(firsts, first, plane) & plane_of(seconds, second, COVERED)
    return ones(unlike(firsts, first, seconds, second) & shared), ones(shared)
