"""Aligned sequences packed into bit planes, on which mismatches are counted 64 bases at once."""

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


def pack(codes: Bytes) -> Words:
    """From base codes [sequence, position] to [sequence, plane, word]. A reference needs the planes before SURE."""
    padded = np.full((len(codes), WORDS * 64), MISSING, np.uint8)
    padded[:, :PROFILE_LENGTH] = codes
    return _planes(padded.view(np.uint64)).view(np.uint64)


@kernel
def _planes(eights: Words) -> Bytes:
    """From eight base codes to a byte of each plane: a multiplication gathers one bit of each into the top byte."""
    planes = np.empty((len(eights), 4, WORDS * 8), np.uint8)
    lowest, gather = u64(0x0101010101010101), u64(0x0102040810204080)
    for sequence in range(len(eights)):
        for at in range(eights.shape[1]):
            codes = eights[sequence, at]
            covered = ~(codes // u64(MISSING))
            for plane, bits in enumerate((codes, codes >> u64(1), covered, covered & ~(codes // u64(DOUBT)))):
                planes[sequence, plane, at] = (bits & lowest) * gather >> u64(56)
    return planes


def unpack(planes: Words) -> Bytes:
    """The base codes of packed sequences, without DOUBT."""
    bits = np.unpackbits(planes.view(np.uint8), axis=2, count=PROFILE_LENGTH, bitorder="little")
    return np.where(bits[:, COVERED], bits[:, LOW] + 2 * bits[:, HIGH], np.uint8(MISSING))


@step
def mismatch_bits(firsts: Words, first: int, seconds: Words, second: int) -> Any:
    """A bit for each position at which two packed sequences differ. It means nothing where either has no base."""
    low = plane_of(firsts, first, LOW) ^ plane_of(seconds, second, LOW)
    return low | plane_of(firsts, first, HIGH) ^ plane_of(seconds, second, HIGH)


@step
def mismatches(firsts: Words, first: int, seconds: Words, second: int, plane: int) -> tuple[int, int]:
    """Mismatches between two packed sequences, and the number of positions compared.

    Compares what `plane` (COVERED or SURE) marks in `firsts[first]` and `seconds[second]` covers.
    """
    shared = plane_of(firsts, first, plane) & plane_of(seconds, second, COVERED)
    return ones(mismatch_bits(firsts, first, seconds, second) & shared), ones(shared)
