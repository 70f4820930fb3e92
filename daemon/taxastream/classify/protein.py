"""How much more like an animal's than like a decoy's the protein of a read is.

This tells apart fungi, algae and protists that are far from every decoy, which a nearest neighbour can't.
"""

import numpy as np

from taxastream.base.arrays import Bytes, Floats, Ints
from taxastream.base.jit import f32, kernel
from taxastream.sequence.alphabet import MISSING
from taxastream.sequence.coi import FIRST_CODON, PROFILE_LENGTH

CODON_COUNT = (PROFILE_LENGTH - FIRST_CODON) // 3
NO_CODON = 64


@kernel
def codons(frames: Bytes) -> Ints:
    """[frame, codon]: its three bases as a number in base 4, or NO_CODON."""
    numbers = np.empty((len(frames), CODON_COUNT), np.int8)
    for frame in range(len(frames)):
        for codon in range(CODON_COUNT):
            at = FIRST_CODON + 3 * codon
            first, second, third = frames[frame, at], frames[frame, at + 1], frames[frame, at + 2]
            whole = (first | second | third) < MISSING
            numbers[frame, codon] = (first & 3) << 4 | (second & 3) << 2 | third & 3 if whole else NO_CODON
    return numbers


@kernel
def animal_bits(numbers: Ints, odds: Floats) -> Floats:
    """Mean log odds a codon. `odds` is [codon of the frame, its number], and 0 for NO_CODON."""
    bits = np.empty(len(numbers), np.float32)
    for frame in range(len(numbers)):
        total, count = f32(0), 1
        for codon in range(CODON_COUNT):
            total += odds[codon, np.uint8(numbers[frame, codon])]
            count += numbers[frame, codon] != NO_CODON
        bits[frame] = total / count
    return bits
