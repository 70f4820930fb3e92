"""Where the barcode lies in a consensus that still has its primers, tags and adapters."""

from collections.abc import Sequence
from typing import NamedTuple

import edlib
import numpy as np
from Bio.Data.IUPACData import ambiguous_dna_values
from Bio.Seq import reverse_complement

from taxastream.align.alignment import ProfileAlignment
from taxastream.align.profile import INSERT_END, INSERT_START, aligned_bases
from taxastream.base.arrays import Ints
from taxastream.cluster.pileup import FLANK_WEIGHT, Aligner, Pileup
from taxastream.cluster.reads import UNALIGNED
from taxastream.sequence.batch import batch_of
from taxastream.sequence.coi import FORWARD, PROFILE_LENGTH, REVERSE, Primer

EQUALITIES = [(code, base) for code, bases in ambiguous_dna_values.items() for base in bases if code != base]
MIRRORED = [primer._replace(edge=PROFILE_LENGTH - primer.edge) for primer in REVERSE]  # as the reverse strand has them
REACH = 30  # bases by which the alignment may run on into a primer
MOST_EDITS = 0.15  # of a primer's bases
CLIPPED = 8  # bases that the alignment may leave out at an end, where they are unusual for COI
CLOSED = -1  # an end at which a listed primer was found


class _End(NamedTuple):
    """One end of a draft. It is read inward, so the last end is the start of the other strand."""

    draft: str
    primers: Sequence[Primer]
    covered: int  # where enough reads start
    aligned: int  # where the alignment starts
    position: int  # the same, in the profile
    inner: int  # the same, past the site of a listed primer if it lies at one
    indices: Ints  # as from `indices_in`


def barcode_span(pileup: Pileup, align: Aligner) -> tuple[int, int, tuple[int, int]]:
    """Start and end in the draft: inside its primers where listed ones are found, and otherwise by its alignment.

    Also gives its open ends: for each end without a listed primer, where in the profile it lies, counted inward.
    """
    draft, length, batch = pileup.draft, len(pileup.draft), batch_of([pileup.draft])
    reads = pileup.aligned + (pileup.depth - pileup.aligned) / FLANK_WEIGHT
    covered, alignment = np.flatnonzero(reads >= max(2, 0.2 * reads.mean())), align(batch, masked=False)
    if not alignment.aligned[0] or not len(covered):
        return 0, length, (CLOSED, CLOSED)
    (start, end), (first, last) = alignment.read_span[0].tolist(), alignment.profile_span[0].tolist()
    inner = (first, last) if (first, last) == (0, PROFILE_LENGTH) else align(batch).profile_span[0].tolist()
    indices = indices_in(draft, alignment)
    start, open_start = _start(_End(draft, FORWARD, int(covered[0]), start, first, inner[0], indices))
    mirrored = length - int(covered[-1]) - 1, length - end, PROFILE_LENGTH - last, PROFILE_LENGTH - inner[1]
    cut, open_end = _start(_End(reverse_complement(draft), MIRRORED, *mirrored, length - 1 - indices[::-1]))
    return (start, length - cut, (open_start, open_end)) if start < length - cut else (0, length, (CLOSED, CLOSED))


def indices_in(sequence: str, alignment: ProfileAlignment) -> Ints:
    """[profile position]: its index in an aligned sequence, going on evenly past the alignment's ends."""
    positions, found = aligned_bases(sequence, alignment)
    everywhere = np.arange(PROFILE_LENGTH)
    indices: Ints = everywhere + (found - positions).take(positions.searchsorted(everywhere), mode="clip")
    return indices


def listed_edge(side: int, position: int) -> int:
    """The inner edge of the listed primer whose site an end lies at, or else the same position. Both count inward."""
    return int(PROFILE_LENGTH - INSERT_END[PROFILE_LENGTH - position] if side else INSERT_START[position])


def _start(end: _End) -> tuple[int, int]:
    """Where the barcode starts in the draft, and where in the profile, or CLOSED."""
    hits, position, flank = [], end.position, end.aligned - end.covered
    for primer in end.primers:
        if primer.edge <= end.inner + CLIPPED:  # a site further in is part of the barcode
            most, expected = int(MOST_EDITS * len(primer.sequence)), int(end.indices[max(primer.edge, 0)])
            text = end.draft[: max(expected, end.aligned) + REACH]
            found = edlib.align(primer.sequence, text, "HW", k=most, additionalEqualities=EQUALITIES)
            misfit = 4 * found["editDistance"] - len(primer.sequence)
            hits += [(misfit, abs(last + 1 - expected), last + 1) for _, last in found["locations"]]
    if hits:
        *_, primer_end = min(hits)
        return max(primer_end, end.covered), CLOSED
    at_edge = position <= UNALIGNED and any(abs(position - flank - each.edge) <= 2 for each in end.primers)
    if flank <= min(CLIPPED, position) or (at_edge and position > CLIPPED):  # the reads have no tag or adapter here
        return end.covered, max(position - flank, 0)
    clipped = min((position - each.edge for each in end.primers if 0 <= position - each.edge <= CLIPPED), default=0)
    return end.aligned - clipped, position - clipped
