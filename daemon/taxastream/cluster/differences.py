"""A cluster's reads, held as their differences from its barcode: some tens of bytes a read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from taxastream.align.alignment import END, START
from taxastream.align.pairwise import (
    DELETION,
    EDITS,
    KIND,
    POSITION_SHIFT,
    UNKNOWN_INSERTION,
    Texts,
    align_pairs,
    is_insertion,
    rebuilt,
)
from taxastream.base.arrays import Bools, Bytes, Ints, Words
from taxastream.base.jit import i64, kernel, u64
from taxastream.sequence.alphabet import DOUBT, MISSING, encode

READ = np.dtype(
    [
        ("start", "<u2"),  # in the barcode
        ("end", "<u2"),
        ("edits", "<u2"),
        ("reverse", "?"),
        ("summed", "?"),  # it stands for the earlier reads of a haplotype, and has that one's edits alone
        ("copies", "<i8"),
    ]
)
Reads = NDArray[Any]  # of READ


@dataclass(frozen=True)
class Differences:
    reads: Reads
    edits: Words  # of all the reads in their order, as align/pairwise.py has them

    def __len__(self) -> int:
        return len(self.reads)

    @classmethod
    def of(cls, texts: Texts, leads: Ints, reverse: Bools, barcodes: Texts) -> Self:
        """Each read is aligned to the barcode of its own row."""
        alignments, edits = align_pairs(texts, leads, barcodes, clip=True)
        reads = np.zeros(len(leads), READ)
        reads["start"], reads["end"] = alignments[:, START], alignments[:, END]
        reads["edits"], reads["reverse"], reads["copies"] = alignments[:, EDITS], reverse, 1
        return cls(reads, edits)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        reads, edits = (b"".join(getattr(part, name).data for part in parts) for name in ("reads", "edits"))
        return cls(np.frombuffer(bytearray(reads), READ), np.frombuffer(bytearray(edits), np.uint16))

    @property
    def owners(self) -> Ints:
        """[edit]: its read."""
        return np.repeat(np.arange(len(self)), self.reads["edits"])

    def only(self, kept: Bools) -> Self:
        return type(self)(self.reads[kept], self.edits[np.repeat(kept, self.reads["edits"])])

    def cut(self, ends: Sequence[int]) -> list[Self]:
        """The parts that end before these reads."""
        starts, offsets = [0, *ends], [0, *self.reads["edits"].cumsum().tolist()]
        return [
            type(self)(self.reads[start:end], self.edits[offsets[start] : offsets[end]])
            for start, end in zip(starts, ends, strict=False)
        ]

    def texts(self, barcode: str) -> Texts:
        spans = np.stack([self.reads["start"], self.reads["end"]], axis=1, dtype=np.int64)
        return rebuilt(barcode, spans, self.reads["edits"].astype(np.int64), self.edits)

    def moved(self, barcode: str, other: str) -> Self:
        """The same reads, as differences from another barcode."""
        if barcode == other:
            return self
        leads = np.zeros(len(self), np.int64)
        moved = self.of(self.texts(barcode), leads, self.reads["reverse"], Texts.repeated(other, len(self)))
        moved.reads["summed"], moved.reads["copies"] = self.reads["summed"], self.reads["copies"]
        return moved

    def misfit(self) -> Ints:
        """[read]: its edits, less a little for each base that is aligned. The least tells the nearest barcode."""
        misfit: Ints = 4 * self.reads["edits"].astype(np.int64) + self.reads["start"] - self.reads["end"]
        return misfit

    def repeats(self) -> Bools:
        """[read]: it has just the edits of an earlier one, with two indels or more, as from a file given twice."""
        digests = _digests(self.reads, self.edits)
        repeats: Bools = digests != 0
        repeats[np.unique(digests, return_index=True)[1]] = False
        return repeats

    def matrix(self, barcode: str) -> Bytes:
        """[read, position]: its base code; 4 or more where it is doubtful, deleted or not covered.

        A base beside an indel is doubtful, and so is a homopolymer that has lost one: the read may align otherwise.
        """
        matrix = np.full((len(self), len(barcode)), MISSING, np.uint8)
        _fill(self.reads, self.edits, encode(barcode), matrix)
        return matrix


@kernel
def _digests(reads: Reads, edits: Words) -> Ints:
    """A digest of each read's edits, or 0 where it has indels at fewer than two places."""
    digests, first = np.zeros(len(reads), np.int64), 0
    for read in range(len(reads)):
        digest, places, last = 0, 0, -2
        for edit in edits[first : first + reads[read].edits]:
            places += edit & KIND >= UNKNOWN_INSERTION and edit >> POSITION_SHIFT > last + 1
            digest, last = digest * 1_000_003 + i64(edit), i64(edit >> POSITION_SHIFT)
        digests[read], first = digest * (places >= 2), first + reads[read].edits
    return digests


@kernel
def _fill(reads: Reads, edits: Words, barcode: Bytes, matrix: Bytes) -> None:
    first = 0
    for read in range(len(reads)):
        row = matrix[read]
        for at in range(reads[read].start, reads[read].end):
            row[u64(at)] = barcode[u64(at)]
        for edit in edits[first : first + reads[read].edits]:
            if not is_insertion(edit):
                row[edit >> POSITION_SHIFT] = edit & KIND
        for edit in edits[first : first + reads[read].edits * (not reads[read].summed)]:
            if edit & KIND >= UNKNOWN_INSERTION:
                start = end = i64(edit >> POSITION_SHIFT)
                while edit & KIND == DELETION and start > 0 and barcode[start - 1] == barcode[end]:
                    start -= 1
                for at in range(max(start - 1, 0), min(end + 1 + (edit & KIND == DELETION), len(row))):
                    row[at] = max(row[at], DOUBT)
        first += reads[read].edits
