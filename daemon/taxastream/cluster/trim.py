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
REACH = 30  # bases by which the frame may run on into a primer
MOST_EDITS = 0.15  # of a primer's bases
CLIPPED = 8  # bases that the frame may leave out at an end, where they are unusual for COI


def barcode_span(pileup: Pileup, alignment: ProfileAlignment) -> tuple[int, int]:
    """Start and end in the draft: inside its primers where they are found, and otherwise by the frame."""
    draft, length = pileup.draft, len(pileup.draft)
    reads = pileup.framed + (pileup.depth - pileup.framed) / FLANK_WEIGHT
    held = np.flatnonzero(reads >= max(2, 0.2 * reads.mean()))
    if not alignment.aligned[0] or not len(held):
        return 0, length
    (framed_start, framed_end), (first, last) = alignment.read_span[0].tolist(), alignment.profile_span[0].tolist()
    start = _start(draft, int(held[0]), framed_start, first, FORWARD)
    mirrored = (length - int(held[-1]) - 1, length - framed_end, PROFILE_LENGTH - last)
    end = length - _start(reverse_complement(draft), *mirrored, MIRRORED)
    return (start, end) if start < end else (0, length)


def _start(draft: str, held: int, framed: int, position: int, primers: Sequence[Primer]) -> int:
    """`held` is where enough reads start, and `framed` where the frame does, at this position of it."""
    hits = []
    for _, primer, edge in primers:
        if edge <= position + CLIPPED:  # a site further in is part of the barcode
            most = int(MOST_EDITS * len(primer))
            found = edlib.align(primer, draft[: framed + REACH], "HW", k=most, additionalEqualities=EQUALITIES)
            misfit = 4 * found["editDistance"] - len(primer)
            hits += [(misfit, abs(end + 1 - framed), end + 1) for _, end in found["locations"]]
    if hits:
        return max(min(hits)[-1], held)
    if framed - held <= min(CLIPPED, position):  # the reads have no primer here
        return held
    return framed - min((position - edge for *_, edge in primers if 0 <= position - edge <= CLIPPED), default=0)
