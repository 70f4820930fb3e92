"""A batch of reads as the clusters take it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from Bio.Seq import reverse_complement

from taxastream.arrays import Floats, Ints, Words
from taxastream.classify.bits import pack
from taxastream.classify.frame import CODE
from taxastream.classify.placement import Placement
from taxastream.reads.batch import ReadBatch
from taxastream.survey.pile import KeptRead, letters

FLANK = 40  # holds a primer
CLEAN = letters(CODE).encode()  # a table from any letter to A, C, G, T or N


@dataclass(frozen=True)
class PlacedReads:
    batch: ReadBatch
    placement: Placement
    planes: Words
    spans: Ints  # in the frame
    errors: Floats

    @classmethod
    def of(cls, batch: ReadBatch, placement: Placement) -> Self:
        """Copies give the kernel one layout to compile for, wherever the placement came from."""
        spans, errors = np.array(placement.frame_span, np.int32, order="C"), placement.error.astype(np.float64)
        return cls(batch, placement, pack(placement.frames), spans, errors)

    def kept(self, row: int) -> KeptRead:
        batch, placement = self.batch, self.placement
        read = batch.bases[batch.offsets[row] : batch.offsets[row + 1]]
        start, end = placement.read_span[row].tolist()
        first, last = max(start - FLANK, 0), min(end + FLANK, len(read))
        if placement.reverse[row]:
            bases = reverse_complement(read[len(read) - last : len(read) - first].tobytes().translate(CLEAN).decode())
        else:
            bases = read[first:last].tobytes().translate(CLEAN).decode()
        frame_start, frame_end = self.spans[row].tolist()
        return KeptRead(bases, start - first, last - end, frame_start, frame_end, float(placement.error[row]))
