"""Where the barcode lies in a consensus that still has its primers, tags and adapters."""

from collections.abc import Sequence

import edlib
import numpy as np
from Bio.Data.IUPACData import ambiguous_dna_values
from Bio.Seq import reverse_complement

from taxastream.align.alignment import ProfileAlignment
from taxastream.cluster.pileup import FLANK_WEIGHT, Pileup
from taxastream.sequence.coi import FORWARD, PROFILE_LENGTH, REVERSE, Primer

EQUALITIES = [(code, base) for code, bases in ambiguous_dna_values.items() for base in bases if code != base]
MIRRORED = [primer._replace(edge=PROFILE_LENGTH - primer.edge) for primer in REVERSE]  # as the reverse strand has them
REACH = 30  # bases by which the alignment may run on into a primer
MOST_EDITS = 0.15  # of a primer's bases
CLIPPED = 8  # bases that the alignment may leave out at an end, where they are unusual for COI


def barcode_span(pileup: Pileup, alignment: ProfileAlignment) -> tuple[int, int]:
    """Start and end in the draft: inside its primers where they are found, and otherwise by its alignment."""
    draft, length = pileup.draft, len(pileup.draft)
    reads = pileup.aligned + (pileup.depth - pileup.aligned) / FLANK_WEIGHT
    covered = np.flatnonzero(reads >= max(2, 0.2 * reads.mean()))
    if not alignment.aligned[0] or not len(covered):
        return 0, length
    (aligned_start, aligned_end), (first, last) = alignment.read_span[0].tolist(), alignment.profile_span[0].tolist()
    start = _start(draft, int(covered[0]), aligned_start, first, FORWARD)
    mirrored = (length - int(covered[-1]) - 1, length - aligned_end, PROFILE_LENGTH - last)
    end = length - _start(reverse_complement(draft), *mirrored, MIRRORED)
    return (start, end) if start < end else (0, length)


def _start(draft: str, covered: int, aligned: int, position: int, primers: Sequence[Primer]) -> int:
    """The barcode's start. Enough reads start at `covered`, and the alignment at `aligned`, which is `position`."""
    hits = []
    for primer in primers:
        if primer.edge <= position + CLIPPED:  # a site further in is part of the barcode
            most = int(MOST_EDITS * len(primer.sequence))
            found = edlib.align(
                primer.sequence, draft[: aligned + REACH], "HW", k=most, additionalEqualities=EQUALITIES
            )
            misfit = 4 * found["editDistance"] - len(primer.sequence)
            hits += [(misfit, abs(end + 1 - aligned), end + 1) for _, end in found["locations"]]
    if hits:
        *_, primer_end = min(hits)
        return max(primer_end, covered)
    if aligned - covered <= min(CLIPPED, position):  # the reads have no primer here
        return covered
    return aligned - min((position - each.edge for each in primers if 0 <= position - each.edge <= CLIPPED), default=0)
