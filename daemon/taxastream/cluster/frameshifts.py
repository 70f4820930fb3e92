"""Indels that break the reading frame of a consensus: mended where they are read errors, and otherwise found."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from taxastream.align.alignment import ProfileAlignment
from taxastream.align.profile import aligned_bases
from taxastream.base.arrays import Bools, Floats
from taxastream.cluster.pileup import Aligner, Pileup
from taxastream.sequence.alphabet import BASES
from taxastream.sequence.batch import batch_of
from taxastream.sequence.coi import FIRST_CODON

CONTESTED = 0.08  # the share of reads from which an indel may be the truth, if the reading frame is broken
DISPUTED = 0.2  # and if it is not
SLIPPERY = 0.02  # disputed indels a base, from which even a run of three may lose a base in nearly all reads, as on R9
NANOPORE_INDELS = 0.001  # a base; Illumina reads have far fewer
LEAST_GAIN = 3.0  # bits of likeness to COI that a mended indel must bring; an indel costs 6
SUPPORT_BITS = 6.0  # what the support of all reads would add to that
GUESSED = -0.1  # the support of an edit that neither reads nor a homopolymer suggest
MOST_MENDED = 14
LEAST_SHIFTED, NEAR_DOUBT = 24, 12  # bases
UNREAD = "N" * 5


class Edit(NamedTuple):
    """One base more or less in a sequence."""

    at: int
    added: str  # the base that goes in before `at`; where empty, the base at `at` goes out


def edited(sequence: str, edits: list[Edit], mark: str = "") -> str:
    """The sequence with the edits made. `mark` stands in for the bases that are added."""
    for at, added in sorted(edits, reverse=True):
        sequence = sequence[:at] + (added and (mark or added)) + sequence[at + (not added) :]
    return sequence


def homopolymer_errors(pileup: Pileup, start: int, end: int, loose: Bools, align: Aligner) -> list[Edit]:
    """The edits that restore the reading frame of this part of the draft, among those that read error would explain.

    Most nanopore reads may drop the same base of a homopolymer, and then no depth corrects it. `loose` marks
    the bases of this part on which the reads disagree.
    """
    sequence = pileup.draft[start:end]
    support: dict[Edit, float] = {}
    chosen: list[Edit] = []
    for _ in range(MOST_MENDED):
        if not (now := align(batch_of([mended := edited(sequence, chosen)]))).indel_rate[0]:
            break
        support = support or _candidates(pileup, start, end)
        broken = shifts(mended, stretches(mended, now))
        offered = {edit: share for edit, share in support.items() if broken or share >= DISPUTED}
        # Where the reads disagree near a frameshift but offer no edit, a base may go, or an N stand for a lost one.
        for first, last in broken:
            near = range(max(first - NEAR_DOUBT - len(chosen), 0), min(last + NEAR_DOUBT, len(sequence)))
            doubted = (at for at in near if loose[max(at - 2, 0) : at + 2].any())
            guesses = (Edit(at, added) for at in doubted for added in ("N", ""))
            offered = {edit: GUESSED for edit in guesses if not _blots(edit, chosen)} | offered
        offered |= {
            edit: -support.get(edit, GUESSED) for edit in chosen
        }  # a later edit may show an earlier one to be wrong
        if not offered:
            break
        trials = [sorted({edit}.symmetric_difference(chosen)) for edit in offered]
        options = align(batch_of([edited(sequence, trial) for trial in trials]))
        gains = _bits(options) - _bits(now) + SUPPORT_BITS * np.array(list(offered.values()))
        if gains.max() < LEAST_GAIN:
            break
        chosen = trials[gains.argmax()]
    return chosen


def _blots(edit: Edit, chosen: list[Edit]) -> bool:
    """Whether it cancels an edit in the same codon. The two would only blot out an odd base, such as a stop's."""
    return any(bool(edit.added) != bool(other.added) and abs(edit.at - other.at) <= 2 for other in chosen)


def _candidates(pileup: Pileup, start: int, end: int) -> dict[Edit, float]:
    """The edits that read error may call for, each with the share of reads that have it."""
    deleted, inserted = (shares[start:end] for shares in pileup.indel_shares())
    support = {Edit(at, ""): deleted[at] for at in np.flatnonzero(deleted >= CONTESTED).tolist()}
    for at in np.flatnonzero(inserted >= CONTESTED).tolist():
        support[Edit(at, BASES[pileup.insertions[start + at].argmax()])] = inserted[at]
    if (deleted + inserted).mean() > NANOPORE_INDELS:
        shortest = 2 if np.mean(np.maximum(deleted, inserted) >= DISPUTED) > SLIPPERY else 4
        for run in re.finditer(rf"(.)\1{{{shortest - 1},}}", pileup.draft[start:end]):
            support.setdefault(Edit(run.end(), run[1]), 0)  # alignments put a run's indels at its end
            if len(run[0]) >= 4:
                support.setdefault(Edit(run.end() - 1, ""), 0)
    return support


def _bits(alignment: ProfileAlignment) -> Floats:
    """The score of each alignment."""
    bits: Floats = alignment.fit * np.diff(alignment.read_span)[:, 0]
    return bits


def stretches(sequence: str, alignment: ProfileAlignment) -> list[range]:
    """The starts of the codons in each long stretch that has one reading frame. A sound barcode has one stretch.

    Short detours are how an unusual barcode, or a stop codon, aligns to the profile. They are read through.
    """
    if not alignment.aligned[0]:
        return []
    positions, in_sequence = aligned_bases(sequence, alignment)
    phases = (in_sequence - positions + FIRST_CODON) % 3
    edges = [0, *(np.flatnonzero(phases[1:] != phases[:-1]) + 1).tolist(), len(phases)]
    found: list[range] = []
    for first, last in pairwise(edges):
        if last - first >= LEAST_SHIFTED:
            start = int(in_sequence[first] + (phases[first] - in_sequence[first]) % 3)
            if found and found[-1].start % 3 == start % 3:
                start = found.pop().start
            found.append(range(start, int(in_sequence[last - 1]) - 1, 3))
    return found


def shifts(sequence: str, found: Sequence[range]) -> list[tuple[int, int]]:
    """The start and end of what lies between stretches, unless it is the unread part between two mates."""
    between = [(before.stop, after.start) for before, after in pairwise(found)]
    return [(start, end) for start, end in between if UNREAD not in sequence[start:end]]
