"""The consensus of a cluster's kept reads: drafted by spoa, polished by majority, cut to the barcode."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import spoa

from taxastream.base.arrays import Bytes, Ints
from taxastream.cluster.assign import BIN, BINS, deepen
from taxastream.cluster.frameshifts import DISPUTED, edited, homopolymer_errors, shifts, stretches
from taxastream.cluster.pileup import Aligner, KeptRead, Pileup
from taxastream.cluster.split import second_animal
from taxastream.cluster.trim import barcode_span
from taxastream.sequence.alphabet import DOUBT, MISSING, encode, letters
from taxastream.sequence.batch import batch_of

SAME_TAXON = 0.02  # barcodes that differ at no more than this share of their bases are one taxon
DRAFT_DEPTH, NOISY_DRAFT_DEPTH, NOISY = 4, 12, 0.05
ANCHOR, SHORTEST_CUT = 12, 120  # bases
POLISHING_ROUNDS = 4
NEAR_DOUBT = 12  # bases
MOST_LOOSE = 3  # bases
COPIED_ERROR = 0.03  # reads this noisy are never the same by chance
LEAST_READS = 3  # for a consensus
MOST_WEAKNESS = 0.1  # of a consensus that is worth mending, or showing on a few reads
SPLIT_READS_PER_ERROR = 20  # noisy reads share errors, so more of them must agree on a second animal


@dataclass(frozen=True)
class Consensus:
    """A cluster's barcode, and how far its reads agree on it."""

    draft: str  # with its flanks, to be polished again when more reads have come
    sequence: str  # the barcode alone
    firm: str  # the same, with N where the reads disagree
    codes: Bytes  # [profile position]: the firm bases
    mended: int  # homopolymer errors that were mended by the reading frame
    loose: tuple[int, ...]  # bases of the sequence where the reads disagree
    stretches: Sequence[range]  # of codons in the sequence
    error: float  # of its reads

    @property
    def weakness(self) -> float:
        """The share of the bases on which the reads disagree."""
        return (self.firm.count("N") - self.sequence.count("N")) / len(self.firm)

    @property
    def shifts(self) -> list[tuple[int, int]]:
        return shifts(self.sequence, self.stretches)

    def in_doubt(self, at: int) -> bool:
        """Whether the reads disagree near this base, so that an indel there may be their error."""
        return any(abs(at - loose) <= NEAR_DOUBT for loose in self.loose)

    @property
    def settled(self) -> bool:
        """Whether more reads would change nothing."""
        return not (self.weakness or self.mended or self.shifts) and len(self.loose) <= MOST_LOOSE


def resolve(
    reads: Sequence[KeptRead], draft: str, align: Aligner, split: bool = True
) -> list[tuple[Sequence[KeptRead], Consensus]]:
    """The reads of each animal among these, with its consensus; the one with most reads first.

    `draft` is that of an earlier consensus over the same part of the profile, or empty.
    """
    pileup = Pileup.of(reads, draft or _draft(reads))
    for _ in range(POLISHING_ROUNDS):
        if (polished := pileup.majority()) == pileup.draft:
            break
        pileup = Pileup.of(reads, polished)
    least = LEAST_READS + round(SPLIT_READS_PER_ERROR * _error(reads))
    if not split or (minority := second_animal(pileup, SAME_TAXON, least)) is None:
        return [(reads, _finish(pileup, _error(reads), align))]
    groups = [[read for read, inside in zip(reads, minority, strict=True) if inside == side] for side in (False, True)]
    return sorted((part for group in groups for part in resolve(group, "", align)), key=lambda part: -len(part[0]))


def distinct(reads: Sequence[KeptRead]) -> list[KeptRead]:
    """The reads without copies of noisy ones, as from a file given twice: their errors would outvote the truth."""
    return list({read.bases if read.error > COPIED_ERROR else at: read for at, read in enumerate(reads)}.values())


def tile(reads: Sequence[KeptRead], depth: Ints, wanted: int) -> list[KeptRead]:
    """The best of the reads that bring each part of the profile to the wanted depth, which is updated."""
    ranked = sorted(reads, key=lambda read: (read.start - read.end) * (1 - 4 * read.error))
    return [read for read in ranked if deepen(depth, read.start, read.end, wanted)]


def _error(reads: Sequence[KeptRead]) -> float:
    return statistics.median(read.error for read in reads)


def _draft(reads: Sequence[KeptRead]) -> str:
    chosen = tile(reads, np.zeros(BINS, np.int16), NOISY_DRAFT_DEPTH if _error(reads) > NOISY else DRAFT_DEPTH)
    first, last = min(read.start for read in chosen), max(read.end for read in chosen)
    # Fragments go in from left to right, so that each overlaps the graph, and without the adapters at their cuts.
    sequences = [
        read.bases[read.lead * (read.start > first + BIN) : len(read.bases) - read.tail * (read.end < last - BIN)]
        for read in sorted(chosen, key=lambda read: (read.start - first) // BIN)
    ]
    return _poa(sequences)


def _poa(sequences: Sequence[str]) -> str:
    """spoa's consensus, in pieces cut at words that each sequence has once: its time is quadratic in the length."""
    if len(set(sequences)) == 1:
        return sequences[0]
    length = len(sequences[0])
    for at in range(length // 2 - ANCHOR, 3 * length // 4 if length > SHORTEST_CUT else 0, ANCHOR // 2):
        anchor = sequences[0][at : at + ANCHOR]
        if all(sequence.count(anchor) == 1 for sequence in sequences):
            lefts, _, rights = zip(*(sequence.partition(anchor) for sequence in sequences), strict=True)
            left, right = _poa([each + anchor for each in lefts]), _poa([anchor + each for each in rights])
            return left + right.removeprefix(anchor)
    # Linear gaps: as good here as spoa's convex default, in half the time.
    draft: str = spoa.poa(sequences, genmsa=False, m=3, n=-5, g=-4, e=-4, q=-4, c=-4)[0]
    return draft


def _finish(pileup: Pileup, error: float, align: Aligner) -> Consensus:
    start, end = barcode_span(pileup, align(batch_of([pileup.draft])))
    weak, disputed = pileup.weak(), np.maximum(*pileup.indel_shares()) >= DISPUTED
    mended = homopolymer_errors(pileup, start, end, align) if weak[start:end].mean() <= MOST_WEAKNESS else []
    marks = edited(np.where(weak, b"N", np.where(disputed, b"?", b"."))[start:end].tobytes().decode(), mended, ".")
    sequence = edited(pileup.draft[start:end], mended)
    firm = edited(letters(np.where(weak, MISSING, encode(pileup.draft))[start:end]), mended)
    alignment = align(batch_of([firm]))
    codes = np.where(alignment.aligned[0] & (alignment.codes[0] < DOUBT), alignment.codes[0], MISSING).astype(np.uint8)
    loose = tuple(mark.start() for mark in re.finditer("[N?]", marks))
    return Consensus(pileup.draft, sequence, firm, codes, len(mended), loose, stretches(firm, alignment), error)
