"""The pileup of a cluster's reads on a draft of their consensus, and their votes on each base."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from taxastream.align.alignment import END, START, ProfileAlignment
from taxastream.align.pairwise import (
    DELETION,
    EDITS,
    INSERTION,
    KIND,
    POSITION_SHIFT,
    RANK_SHIFT,
    READ_START,
    Texts,
    align_pairs,
    is_insertion,
)
from taxastream.base.arrays import Bools, Bytes, Floats, Ints, Words
from taxastream.base.jit import kernel
from taxastream.sequence.alphabet import CODE, MISSING, encode, letters
from taxastream.sequence.batch import ReadBatch

GAP = 4
ONE_HOT = np.eye(MISSING + 1, GAP, dtype=np.bool_)
FLANK_WEIGHT = 0.25  # bases outside the profile may be a primer, which reads share, or an adapter, which they don't
GAP_MAJORITY = 0.75  # nanopores drop more bases than they add


class Aligner(Protocol):
    """`align_reads`, with its profile."""

    def __call__(self, batch: ReadBatch, *, masked: bool = True) -> ProfileAlignment: ...


class KeptRead(NamedTuple):
    """A read that a cluster keeps for its consensus."""

    bases: str  # forward strand: the bases that align to the profile, and a flank to either side; see Texts
    lead: int  # bases before the aligned ones
    tail: int  # bases after them
    start: int  # in the profile
    end: int
    error: float
    reverse: bool  # it was sequenced from the other strand


@dataclass(frozen=True)
class Pileup:
    draft: str
    matrix: Bytes  # [read, position]: a base or GAP; MISSING outside the read's aligned bases
    votes: Floats  # [position, base or GAP]
    insertions: Floats  # [position, base]: votes for a base before that position

    @classmethod
    def of(cls, reads: Sequence[KeptRead], draft: str) -> Self:
        texts, flanks = Texts.of([read.bases for read in reads]), np.array([(read.lead, read.tail) for read in reads])
        drafts = Texts.repeated(draft, len(reads))
        alignments, edits = align_pairs(texts, flanks[:, 0].copy(), drafts, clip=False)
        matrix = np.full((len(reads), len(draft)), MISSING, np.uint8)
        votes, insertions = np.zeros((len(draft), 5)), np.zeros((len(draft), 4))
        _stack(*texts, flanks, alignments, edits, matrix, votes, insertions)
        return cls(draft, matrix, votes, insertions)

    @cached_property
    def depth(self) -> Floats:
        """[position]: all votes, where a flank counts for FLANK_WEIGHT."""
        return self.votes @ np.ones(GAP + 1)

    @cached_property
    def aligned(self) -> Ints:
        """[position]: the reads that cover it, without their flanks."""
        aligned: Ints = np.count_nonzero(self.matrix != MISSING, axis=0)
        return aligned

    def majority(self) -> str:
        """The draft, corrected wherever most reads say otherwise. In the flanks, where tags differ, nearly all must."""
        depth, drafted = self.depth, encode(self.draft)
        inside = 2 * self.aligned > depth
        ballots = self.votes[:, :GAP] + np.where(inside, 0.01, 0.5 * depth + 0.3)[:, None] * ONE_HOT[drafted]
        unread = (drafted == MISSING) & (depth <= 0.2 * depth.mean())  # between mates that don't overlap
        bases = np.stack([self.insertions.argmax(axis=1), np.where(unread, MISSING, ballots.argmax(axis=1))], axis=1)
        inserted = _top(self.insertions) > np.maximum(np.where(inside, 1 - GAP_MAJORITY, 0.6) * depth, 1)
        stays = self.votes[:, GAP] <= GAP_MAJORITY * depth
        return letters(bases[np.stack([inserted, stays], axis=1)])

    def weak(self) -> Bools:
        """Where the draft's base does not clearly lead the others."""
        lead = self.votes[np.arange(len(self.draft)), encode(self.draft) % GAP] - self.rival_votes().max(axis=0)
        return is_weak(lead, self.depth)

    def indel_shares(self) -> tuple[Floats, Floats]:
        """The share of reads that lack each base, and that have one more before it."""
        depth = np.maximum(self.depth, 1)
        return self.votes[:, GAP] / depth, _top(self.insertions) / depth

    def rival_votes(self) -> Floats:
        """[base, position]: the votes for other bases than the draft's."""
        return np.ascontiguousarray((self.votes[:, :GAP] * ~ONE_HOT[encode(self.draft)]).T)


def is_weak(lead: Floats | Ints, depth: Floats | Ints) -> Bools:
    """Whether a base's lead over the next is too small to go by."""
    weak: Bools = lead < np.maximum(2, 0.25 * depth)
    return weak


def _top(votes: Floats) -> Floats:
    """The most votes at each position. NumPy takes ten times as long over a short last axis."""
    top: Floats = np.ascontiguousarray(votes.T).max(axis=0)
    return top


@kernel
def _stack(
    letters: Bytes,
    spans: Ints,
    flanks: Ints,
    alignments: Ints,
    edits: Words,
    matrix: Bytes,
    votes: Floats,
    insertions: Floats,
) -> None:
    """Walk along each read's alignment, and count its votes."""
    number = 0
    for read in range(len(spans)):
        text, last = letters[spans[read, START] : spans[read, END]], number + alignments[read, EDITS]
        position, done = alignments[read, START], alignments[read, READ_START]
        while position < alignments[read, END]:
            aligned = flanks[read, 0] <= done < len(text) - flanks[read, 1]
            weight, edit = 1.0 if aligned else FLANK_WEIGHT, 0
            if number < last and edits[number] >> POSITION_SHIFT == position:
                edit, number = edits[number], number + 1
            if is_insertion(edit):
                if edit & KIND >= INSERTION and not edit >> RANK_SHIFT & 3:
                    insertions[position, edit & 3] += weight
            else:
                base = GAP if edit & KIND == DELETION else CODE[text[done]]
                if base != MISSING:
                    votes[position, base] += weight
                    matrix[read, position] = base if aligned else MISSING
                position += 1
            done += edit & KIND != DELETION
        number = last
