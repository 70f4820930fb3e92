"""How a read differs from the sequences of its hits: by read error, or by descent."""

import numpy as np

from taxastream.base.arrays import Floats, Ints, Words
from taxastream.base.jit import f32, i64, kernel
from taxastream.base.simd import ones
from taxastream.library.index import NONE
from taxastream.sequence.coi import FIRST_CODON, PROFILE_LENGTH
from taxastream.sequence.planes import COVERED, HIGH, LOW, SURE, mismatch_bits, mismatches, pack, plane_of

KINDS = (
    *("third_transitions", "third_transversions", "other_transitions", "other_transversions"),
    *("seen_in_relatives", "sides_with_rival", "sides_with_chosen"),
)
THIRD_POSITIONS = pack((np.arange(PROFILE_LENGTH)[None] % 3 == (FIRST_CODON + 2) % 3).astype(np.uint8))


@kernel
def differences(packed: Words, sequences: Words, hits: Ints, chosen: Ints, rivals: Ints) -> Floats:
    """[read, KINDS]: rates of mismatches with the chosen hit. `hits` is [read, hit], of rows of the sequences.

    Four are transitions and transversions, at third codon positions and at the others: read errors fall on all alike,
    while relatives differ mostly by the first. The fifth is where another hit has the read's base, which errors seldom
    bring about. The last two are where the read sides with the rival hit, and where it sides with the chosen one.
    """
    rates, thirds = np.zeros((len(hits), len(KINDS)), np.float32), plane_of(THIRD_POSITIONS, 0, LOW)
    for read in range(len(hits)):
        own, rival = i64(hits[read, chosen[read]]), i64(hits[read, rivals[read]])
        if own == NONE:
            continue
        rival = own if rival == NONE else rival
        shared = plane_of(packed, read, SURE) & plane_of(sequences, own, COVERED)
        differing = unseen = shared & mismatch_bits(packed, read, sequences, own)
        for hit in range(hits.shape[1]):
            row = own if hits[read, hit] == NONE else i64(hits[read, hit])
            unseen = unseen & (mismatch_bits(packed, read, sequences, row) | ~plane_of(sequences, row, COVERED))
        transversions = differing & (plane_of(packed, read, HIGH) ^ plane_of(sequences, own, HIGH))
        against_rival = mismatch_bits(packed, read, sequences, rival)
        disputed = shared & plane_of(sequences, rival, COVERED) & (differing ^ against_rival)
        transitions, rate = differing ^ transversions, f32(1) / f32(ones(shared) + 1)
        by_position = transitions & thirds, transversions & thirds, transitions & ~thirds, transversions & ~thirds
        for kind, bits in enumerate((*by_position, differing ^ unseen, disputed & differing, disputed & against_rival)):
            rates[read, kind] = rate * ones(bits)
    return rates


@kernel
def identities(packed: Words, sequences: Words, reads: Ints, rows: Ints) -> Floats:
    """Percent identity of reads to rows of the sequences, over the positions that both have; NaN for a row of NONE."""
    percent = np.full(len(rows), np.nan, np.float32)
    for i in range(len(rows)):
        if rows[i] != NONE:
            differing, compared = mismatches(packed, reads[i], sequences, i64(rows[i]), COVERED)
            percent[i] = 100 - 100 * differing / compared
    return percent
