"""A sequence as the forecaster reads it: three bases a step, each step with its place in the gene if it has one."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from taxastream.align.alignment import ProfileAlignment
from taxastream.align.profile import read_positions
from taxastream.base.arrays import Bytes, Floats, Ints
from taxastream.forecast.series import UNKNOWN
from taxastream.sequence.alphabet import MISSING
from taxastream.sequence.coi import FIRST_CODON, PROFILE_LENGTH

UNPLACED = PROFILE_LENGTH // 3 + 1  # the places below it are the codons of the frame
CODONS = 64
ADDED = -1


class Reading(NamedTuple):
    bases: Bytes  # [3 * step]: the sequence, with unknown bases added so that its codons fall on steps
    places: Ints  # [step]
    source: Ints  # [3 * step]: where each base is in the sequence, or ADDED


def unplaced(bases: Bytes) -> Reading:
    return _reading(bases, np.arange(len(bases)), np.full(-(-len(bases) // 3), UNPLACED))


def aligned(bases: Bytes, alignment: ProfileAlignment, row: int) -> Reading:
    """The sequence is read on in one frame through any indel, so a frameshift puts its codons out of step."""
    if not alignment.aligned[row]:
        return unplaced(bases)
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
        framed = np.flatnonzero(alignment.codes[row] != MISSING)
        found = read_positions(np.ascontiguousarray(bases), start, alignment.codes[row, framed] & 3)
        source = _in_step(bases, found, framed - found)
        middles = source[1::3]
        positions = middles + (framed - found).take(found.searchsorted(middles), mode="clip")
    places = np.full(-(-len(source) // 3), UNPLACED)
    np.copyto(places[: len(middles)], (positions + 2) // 3, where=(middles >= start) & (middles < end))
    if alignment.reverse[row]:
        reading = _reading(bases, source, places)
        return reading._replace(source=np.where(reading.source == ADDED, ADDED, len(bases) - 1 - reading.source))
    return _reading(bases, source, places)


def _in_step(bases: Bytes, found: Ints, shifts: Ints) -> Ints:
    """Each part between unknown bases takes the frame that most of it has: a gap's length is not to be trusted."""
    unknown = bases == UNKNOWN
    parts, added = [], 0
    for start, end in pairwise([0, *(np.flatnonzero(unknown[:-1] & ~unknown[1:]) + 1).tolist(), len(bases)]):
        own = shifts[found.searchsorted(start) : found.searchsorted(end)]
        lead = (int(np.bincount(own % 3).argmax()) - FIRST_CODON - added) % 3 if len(own) else 0
        parts += [np.full(lead, ADDED), np.arange(start, end)]
        added += lead
    return np.concatenate(parts)


def _reading(bases: Bytes, source: Ints, places: Ints) -> Reading:
    whole = np.full(3 * len(places), ADDED)
    whole[: len(source)] = source
    return Reading(np.append(bases, np.uint8(UNKNOWN))[whole], places.clip(0, UNPLACED), whole)


_DIGITS = np.array([0, 1, 2, 3, CODONS])


def codons_of(bases: Bytes) -> Ints:
    """[..., step]: 0 to 63, or CODONS where a base is unknown."""
    codons: Ints = np.minimum(_DIGITS.take(bases).reshape(*bases.shape[:-1], -1, 3) @ (16, 4, 1), CODONS)
    return codons


def next_bases(expected: Floats, bases: Bytes) -> Floats:
    """From each codon's probability, [step, CODONS], to each base's given all before it, [3 * step, 4]."""
    joint, steps = expected.reshape(-1, 4, 4, 4), bases.reshape(-1, 3)
    seen = np.vstack([np.eye(4, dtype=np.float32), np.ones(4, np.float32)])
    after_one = np.einsum("sabc,sa->sbc", joint, seen[steps[:, 0]])
    after_two = np.einsum("sbc,sb->sc", after_one, seen[steps[:, 1]])
    odds = np.stack([joint.sum(axis=(2, 3)), after_one.sum(axis=2), after_two], axis=1).reshape(-1, 4)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
