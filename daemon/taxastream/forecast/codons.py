"""The forecaster's input: a sequence split into codons, each with its number in the profile if it has one."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from taxastream.align.alignment import ProfileAlignment
from taxastream.align.profile import read_positions
from taxastream.base.arrays import Bytes, Floats, Ints
from taxastream.forecast.series import UNKNOWN
from taxastream.sequence.alphabet import MISSING
from taxastream.sequence.coi import FIRST_CODON, PROFILE_LENGTH

UNALIGNED = PROFILE_LENGTH // 3 + 1  # the number of a codon outside the profile; those within have lower ones
TRIPLETS = 64
ADDED = -1


class CodonSequence(NamedTuple):
    bases: Bytes  # [3 * codon]: the sequence, with unknown bases added to put it in the reading frame
    numbers: Ints  # [codon]: which of the profile's codons it is, or UNALIGNED
    source: Ints  # [3 * codon]: where each base is in the sequence, or ADDED


def split_unaligned(bases: Bytes) -> CodonSequence:
    return _padded(bases, np.arange(len(bases)), np.full(-(-len(bases) // 3), UNALIGNED))


def split_aligned(bases: Bytes, alignment: ProfileAlignment, row: int) -> CodonSequence:
    """The codons of the forward strand. One reading frame is kept through any indel, so that a frameshift shows."""
    if not alignment.aligned[row]:
        return split_unaligned(bases)
    if alignment.reverse[row]:
        bases = np.where(bases == UNKNOWN, bases, 3 - bases)[::-1]
    (start, end), (first, last) = alignment.read_span[row].tolist(), alignment.profile_span[row].tolist()
    if end - start == last - first and not alignment.indel_rate[row]:
        lead = (first - start - FIRST_CODON) % 3
        source = np.arange(-lead, len(bases))
        source[:lead] = ADDED
        middles = source[1::3]
        positions = middles + (first - start)
    else:
        covered = np.flatnonzero(alignment.codes[row] != MISSING)
        found = read_positions(np.ascontiguousarray(bases), start, alignment.codes[row, covered] & 3)
        source = _in_reading_frame(bases, found, covered - found)
        middles = source[1::3]
        positions = middles + (covered - found).take(found.searchsorted(middles), mode="clip")
    numbers = np.full(-(-len(source) // 3), UNALIGNED)
    np.copyto(numbers[: len(middles)], (positions + 2) // 3, where=(middles >= start) & (middles < end))
    codons = _padded(bases, source, numbers)
    if alignment.reverse[row]:
        return codons._replace(source=np.where(codons.source == ADDED, ADDED, len(bases) - 1 - codons.source))
    return codons


def _in_reading_frame(bases: Bytes, found: Ints, shifts: Ints) -> Ints:
    """A `source` with each part between unknown bases in its commonest reading frame: a gap may be of any length."""
    unknown = bases == UNKNOWN
    parts, added = [], 0
    for start, end in pairwise([0, *(np.flatnonzero(unknown[:-1] & ~unknown[1:]) + 1).tolist(), len(bases)]):
        own = shifts[found.searchsorted(start) : found.searchsorted(end)]
        lead = (int(np.bincount(own % 3).argmax()) - FIRST_CODON - added) % 3 if len(own) else 0
        parts += [np.full(lead, ADDED), np.arange(start, end)]
        added += lead
    return np.concatenate(parts)


def _padded(bases: Bytes, source: Ints, numbers: Ints) -> CodonSequence:
    whole = np.full(3 * len(numbers), ADDED)
    whole[: len(source)] = source
    return CodonSequence(np.append(bases, np.uint8(UNKNOWN))[whole], numbers.clip(0, UNALIGNED), whole)


_DIGITS = np.array([0, 1, 2, 3, TRIPLETS])


def triplets_of(bases: Bytes) -> Ints:
    """[..., codon]: its three bases as a number from 0 to 63, or TRIPLETS where one is unknown."""
    return np.asarray(np.minimum(_DIGITS.take(bases).reshape(*bases.shape[:-1], -1, 3) @ (16, 4, 1), TRIPLETS))


def next_bases(expected: Floats, bases: Bytes) -> Floats:
    """From each triplet's probability, [codon, TRIPLETS], to each base's given all before it, [3 * codon, 4]."""
    joint, (firsts, seconds, _) = expected.reshape(-1, 4, 4, 4), bases.reshape(-1, 3).T
    seen = np.vstack([np.eye(4, dtype=np.float32), np.ones(4, np.float32)])
    after_one = np.einsum("sabc,sa->sbc", joint, seen[firsts])
    after_two = np.einsum("sbc,sb->sc", after_one, seen[seconds])
    odds = np.stack([joint.sum(axis=(2, 3)), after_one.sum(axis=2), after_two], axis=1).reshape(-1, 4)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
