"""The pileup of a cluster's reads on a draft of their consensus, and their votes on each base."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import edlib
import numpy as np

from taxastream.align.alignment import ProfileAlignment
from taxastream.base.arrays import Bools, Bytes, Floats, Ints
from taxastream.base.jit import kernel
from taxastream.sequence.alphabet import MISSING, encode, letters
from taxastream.sequence.batch import ReadBatch

GAP = 4
ONE_HOT = np.eye(MISSING + 1, GAP, dtype=np.bool_)
FLANK_WEIGHT = 0.25  # bases outside the profile may be a primer, which reads share, or an adapter, which they don't
GAP_MAJORITY = 0.75  # nanopores drop more bases than they add
_ZERO, _NINE, _DELETION, _INSERTION = b"09DI"  # in a CIGAR

Aligner = Callable[[ReadBatch], ProfileAlignment]


class KeptRead(NamedTuple):
    """A read that a cluster keeps for its consensus."""

    bases: str  # forward strand: the bases that align to the profile, and a flank to either side
    lead: int  # bases before the aligned ones
    tail: int  # bases after them
    start: int  # in the profile
    end: int
    error: float


@dataclass(frozen=True)
class Pileup:
    draft: str
    matrix: Bytes  # [read, position]: a base or GAP; MISSING outside the read's aligned bases
    votes: Floats  # [position, base or GAP]
    insertions: Floats  # [position, base]: votes for a base before that position

    @classmethod
    def of(cls, reads: Sequence[KeptRead], draft: str) -> Self:
        found = [_cigar(read.bases, draft) for read in reads]
        layout = [(start, len(read.bases), read.lead, read.tail) for read, (start, _) in zip(reads, found, strict=True)]
        matrix = np.full((len(reads), len(draft)), MISSING, np.uint8)
        votes, insertions = np.zeros((len(draft), 5)), np.zeros((len(draft) + 1, 4))
        cigars = np.frombuffer("".join(cigar for _, cigar in found).encode(), np.uint8)
        _stack(encode("".join(read.bases for read in reads)), cigars, np.array(layout), matrix, votes, insertions)
        insertions[0] = 0  # what overhangs the draft
        return cls(draft, matrix, votes, insertions[:-1])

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
        weak: Bools = lead < np.maximum(2, 0.25 * self.depth)
        return weak

    def indel_shares(self) -> tuple[Floats, Floats]:
        """The share of reads that lack each base, and that have one more before it."""
        depth = np.maximum(self.depth, 1)
        return self.votes[:, GAP] / depth, _top(self.insertions) / depth

    def rival_votes(self) -> Floats:
        """[base, position]: the votes for other bases than the draft's."""
        return np.ascontiguousarray((self.votes[:, :GAP] * ~ONE_HOT[encode(self.draft)]).T)


@lru_cache(maxsize=4096)
def _cigar(bases: str, draft: str) -> tuple[int, str]:
    """The read's start in the draft, and its CIGAR. A draft seldom changes as its first reads are joined by more."""
    alignment = edlib.align(bases.encode(), draft.encode(), "HW", "path")
    return alignment["locations"][0][0] or 0, alignment["cigar"]


def _top(votes: Floats) -> Floats:
    """The most votes at each position. NumPy takes ten times as long over a short last axis."""
    top: Floats = np.ascontiguousarray(votes.T).max(axis=0)
    return top


@kernel
def _stack(bases: Bytes, cigars: Bytes, layout: Ints, matrix: Bytes, votes: Floats, insertions: Floats) -> None:
    """Walk each read's CIGAR. A row of the layout is its start in the draft, its length, its lead and its tail."""
    first = cursor = 0
    for read in range(len(layout)):
        position, length, lead, tail = layout[read]
        done = 0
        while done < length:
            count = 0
            while cigars[cursor] <= _NINE:
                count = 10 * count + cigars[cursor] - _ZERO
                cursor += 1
            operation = cigars[cursor]
            cursor += 1
            for step in range(count):
                aligned = lead <= done < length - tail
                weight = 1.0 if aligned else FLANK_WEIGHT
                base = GAP if operation == _DELETION else bases[first + done]
                if operation == _INSERTION:
                    if step == 0 and base != MISSING:
                        insertions[position, base] += weight
                else:
                    if base != MISSING:
                        votes[position, base] += weight
                        matrix[read, position] = base if aligned else MISSING
                    position += 1
                done += operation != _DELETION
        first += length
