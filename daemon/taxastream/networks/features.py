"""The network's features, quantised for the search.

Each block of the profile has features of its own, so a part of the barcode is compared with the same part of a
reference. Features are odd integers, and 0 in a block that the sequence doesn't cover.
"""

import numpy as np

from taxastream.base.arrays import Bools, Bytes, Floats, Ints, Words
from taxastream.base.jit import f32, i16, i32, kernel, step
from taxastream.base.simd import LANES, at_least, load, popcount, spread
from taxastream.sequence.alphabet import MISSING
from taxastream.sequence.coi import PROFILE_LENGTH

BLOCK = 27  # bases
LEAD = 5  # padding before the profile: blocks then start on a codon, and the usual inserts near a block's start
BLOCKS = 25
BLOCK_FEATURES = 10
WIDTH = 256  # BLOCKS * BLOCK_FEATURES, padded to whole words of signs
MOST_MISSING = 6  # bases, of a block that counts as covered
DISTANCE_SCALE = 0.16  # training makes 1 - cosine about tanh(mismatch rate / this)
READ_LEVELS, LIBRARY_LEVELS = 128, 16
LEVEL_RATIO = READ_LEVELS // LIBRARY_LEVELS

_EDGES = (np.arange(BLOCKS + 1) * BLOCK - LEAD).clip(0, PROFILE_LENGTH)
_FIRST_LANES = np.minimum(_EDGES[:-1], PROFILE_LENGTH - LANES)  # [block]: the first position of the lanes that hold it
_OWN_LANES = (1 << _EDGES[1:] - _FIRST_LANES) - (1 << _EDGES[:-1] - _FIRST_LANES)


def covered_blocks(codes: Bytes) -> Bools:
    """[sequence, block]: whether the block lacks at most MOST_MISSING bases."""
    covered = np.empty((len(codes), BLOCKS), np.bool_)
    _cover(np.ascontiguousarray(codes), covered)
    return covered


@kernel
def _cover(codes: Bytes, covered: Bools) -> None:
    for row in range(len(codes)):
        for block in range(BLOCKS):
            missing = at_least(load(codes, row * PROFILE_LENGTH + _FIRST_LANES[block]), spread(MISSING))
            covered[row, block] = popcount(missing & _OWN_LANES[block]) <= MOST_MISSING


@kernel
def quantise(features: Floats, covered: Bools, levels: int) -> Ints:
    """From features [sequence, block, feature] between -1 and 1 to odd integers [sequence, WIDTH]."""
    rows, half = np.zeros((len(features), WIDTH), np.int8), levels // 2
    for row in range(len(features)):
        for block in range(BLOCKS):
            if covered[row, block]:
                for feature in range(BLOCK_FEATURES):
                    level = min(i32((features[row, block, feature] + f32(1)) * f32(half)), levels - 1)
                    rows[row, block * BLOCK_FEATURES + feature] = 2 * level - levels + 1
    return rows


def signs(flags: Bools) -> Words:
    """Flags [sequence, WIDTH] packed into bits [sequence, word]."""
    return np.packbits(flags, axis=1).view(np.uint64)


@step
def cosine(firsts: Ints, first: int, seconds: Ints, second: int) -> tuple[float, float]:
    """The cosine over the features that both have, and the share of the first's length that lies in those."""
    product = first_square = second_square = whole = i32(0)
    for feature in range(firsts.shape[1]):
        one, other = i16(firsts[first, feature]), i16(seconds[second, feature])
        product = i32(product + one * other)
        first_square = i32(first_square + one * i16(one if other else 0))
        second_square = i32(second_square + other * i16(other if one else 0))
        whole = i32(whole + one * one)
    return product / np.sqrt(max(first_square * second_square, 1)), first_square / max(whole, 1)
