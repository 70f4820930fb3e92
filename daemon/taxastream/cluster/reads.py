"""A batch of reads as the clusters take it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from Bio.Seq import reverse_complement

from taxastream.align.alignment import ProfileAlignment
from taxastream.base.arrays import Floats, Ints, Words
from taxastream.cluster.pileup import KeptRead
from taxastream.sequence.alphabet import CODE, letters
from taxastream.sequence.batch import ReadBatch
from taxastream.sequence.planes import pack

FLANK = 40  # holds a primer
CLEAN = letters(CODE).encode()  # a table from any letter to A, C, G, T or N


@dataclass(frozen=True)
class PlacedReads:
    batch: ReadBatch
    alignment: ProfileAlignment
    planes: Words
    spans: Ints  # in the frame
    errors: Floats

    @classmethod
    def of(cls, batch: ReadBatch, alignment: ProfileAlignment) -> Self:
        """Copies give the kernel one layout to compile for, wherever the placement came from."""
        spans, errors = np.array(alignment.profile_span, np.int32, order="C"), alignment.error.astype(np.float64)
        return cls(batch, alignment, pack(alignment.codes), spans, errors)

    def kept(self, row: int) -> KeptRead:
        batch, alignment = self.batch, self.alignment
        read = batch.bases[batch.offsets[row] : batch.offsets[row + 1]]
        start, end = alignment.read_span[row].tolist()
        first, last = max(start - FLANK, 0), min(end + FLANK, len(read))
        if alignment.reverse[row]:
            bases = reverse_complement(read[len(read) - last : len(read) - first].tobytes().translate(CLEAN).decode())
        else:
            bases = read[first:last].tobytes().translate(CLEAN).decode()
        frame_start, frame_end = self.spans[row].tolist()
        return KeptRead(bases, start - first, last - end, frame_start, frame_end, float(alignment.error[row]))
