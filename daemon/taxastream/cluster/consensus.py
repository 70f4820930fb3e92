"""The consensus of a cluster's kept reads: drafted by spoa, polished by majority, cut to the barcode."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import spoa

from taxastream.base.arrays import Bools, Bytes, Ints
from taxastream.cluster.assign import BIN, BINS, deepen
from taxastream.cluster.frameshifts import (
    DISPUTED,
    NEAR_DOUBT,
    UNREAD,
    Edit,
    edited,
    homopolymer_errors,
    shifts,
    stretches,
)
from taxastream.cluster.pileup import Aligner, KeptRead, Pileup
from taxastream.cluster.split import second_animal
from taxastream.cluster.trim import CLOSED, barcode_span, indices_in
from taxastream.sequence.alphabet import DOUBT, MISSING, encode, letters
from taxastream.sequence.batch import batch_of
from taxastream.sequence.coi import PROFILE_LENGTH

SAME_TAXON = 0.02  # barcodes that differ at no more than this share of their bases are one taxon
DRAFT_DEPTH, NOISY_DRAFT_DEPTH, NOISY = 4, 12, 0.05
ANCHOR, SHORTEST_CUT = 12, 120  # bases
POLISHING_ROUNDS = 4
LEAST_LEFT = 60  # bases of a barcode without its primers
MOST_LOOSE, MOST_UNKNOWN = 3, 3  # bases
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
    open_ends: tuple[int, int] = (CLOSED, CLOSED)  # where it may have a primer that is on no list; see barcode_span

    @property
    def span(self) -> tuple[int, int]:
        """Its start and end in the profile."""
        covered = np.flatnonzero(self.codes != MISSING)
        return (int(covered[0]), int(covered[-1]) + 1) if len(covered) else (0, 0)

    @property
    def weakness(self) -> float:
        """The share of the bases on which the reads disagree."""
        return sum(self.firm[at] == "N" for at in self.loose) / len(self.firm)

    @property
    def is_exact(self) -> bool:
        """Whether the reads leave no doubt of any base, but for a few that are given as N."""
        return self.firm == self.sequence and self.sequence.replace(UNREAD, "").count("N") <= MOST_UNKNOWN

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
    return list(
        {read.bases.upper() if read.error > COPIED_ERROR else at: read for at, read in enumerate(reads)}.values()
    )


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
        read.bases[
            read.lead * (read.start > first + BIN) : len(read.bases) - read.tail * (read.end < last - BIN)
        ].upper()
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
    start, end, open_ends = barcode_span(pileup, align)
    weak, disputed = pileup.weak(), np.maximum(*pileup.indel_shares()) >= DISPUTED
    mended = (
        homopolymer_errors(pileup, start, end, (weak | disputed)[start:end], align)
        if weak[start:end].mean() <= MOST_WEAKNESS
        else []
    )
    sequence, marks = (
        edited(pileup.draft[start:end], mended),
        edited(_marks(weak & (encode(pileup.draft) != MISSING), disputed)[start:end], mended, "."),
    )
    blank = Consensus(pileup.draft, "", "", np.empty(0, np.uint8), len(mended), (), (), error, open_ends)
    return _with_bases(blank, sequence, marks, align)


def revised(
    consensus: Consensus, bases: Bytes, weak: Bools, edits: list[Edit], span: slice, align: Aligner
) -> Consensus:
    """The consensus with these bases, of which some are weak, then with the edits, and only within the span."""
    sequence, firm = letters(bases), letters(np.where(weak, MISSING, bases))
    start, end, _ = span.indices(len(bases))
    if (sequence, firm, edits, end - start) == (consensus.sequence, consensus.firm, [], len(bases)):
        return consensus
    disputed = np.zeros(len(bases), np.bool_)
    disputed[[at for at in consensus.loose if consensus.firm[at] != "N"]] = True
    edits = [Edit(at - start, added) for at, added in edits if start <= at < end]
    marks = edited(_marks(weak, disputed)[start:end], edits, ".")
    return _with_bases(consensus, edited(sequence[start:end], edits), marks, align)


def cut_to(consensus: Consensus, start: int, end: int, align: Aligner) -> Consensus:
    """The part of the consensus between these positions of the profile, unless that leaves too little."""
    bases, alignment = encode(consensus.sequence), align(batch_of([consensus.sequence]), masked=False)
    if not alignment.aligned[0]:
        return consensus
    first, last = indices_in(consensus.sequence, alignment)[[start, end - 1]].tolist()
    span = slice(max(first, 0) * (start > 0), last + 1 if end < PROFILE_LENGTH else None)
    if len(bases[span]) < LEAST_LEFT:
        return consensus
    return revised(consensus, bases, encode(consensus.firm) != bases, [], span, align)


def _marks(weak: Bools, disputed: Bools) -> str:
    """A letter for each base: N where it is weak, ? where an indel is disputed, and otherwise a dot."""
    return np.where(weak, b"N", np.where(disputed, b"?", b".")).tobytes().decode()


def _with_bases(consensus: Consensus, sequence: str, marks: str, align: Aligner) -> Consensus:
    firm = letters(np.where(np.frombuffer(marks.encode(), np.uint8) == ord("N"), MISSING, encode(sequence)))
    alignment = align(batch_of([firm]))
    codes = np.where(alignment.aligned[0] & (alignment.codes[0] < DOUBT), alignment.codes[0], MISSING).astype(np.uint8)
    loose = tuple(mark.start() for mark in re.finditer("[N?]", marks))
    return replace(
        consensus, sequence=sequence, firm=firm, codes=codes, loose=loose, stretches=stretches(firm, alignment)
    )
