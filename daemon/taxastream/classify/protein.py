"""The log odds that a read's protein is an animal's and not a decoy's.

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
def codons(codes: Bytes) -> Ints:
    """[read, codon of the profile]: its triplet, the three bases as a number in base 4, or NO_CODON."""
    triplets = np.empty((len(codes), CODON_COUNT), np.int8)
    for read in range(len(codes)):
        for codon in range(CODON_COUNT):
            at = FIRST_CODON + 3 * codon
            first, second, third = codes[read, at], codes[read, at + 1], codes[read, at + 2]
            whole = (first | second | third) < MISSING
            triplets[read, codon] = (first & 3) << 4 | (second & 3) << 2 | third & 3 if whole else NO_CODON
    return triplets


@kernel
def animal_bits(triplets: Ints, odds: Floats) -> Floats:
    """Each read's mean log odds a codon. `odds` is [codon of the profile, triplet], and 0 for NO_CODON."""
    bits = np.empty(len(triplets), np.float32)
    for read in range(len(triplets)):
        total, count = f32(0), 1
        for codon in range(CODON_COUNT):
            total += odds[codon, np.uint8(triplets[read, codon])]
            count += triplets[read, codon] != NO_CODON
        bits[read] = total / count
    return bits
