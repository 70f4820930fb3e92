"""The reads of a batch as the clusters take them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from Bio.Seq import reverse_complement

from taxastream.align.alignment import ProfileAlignment
from taxastream.base.arrays import Bools, Floats, Ints, Words
from taxastream.classify.calls import Calls, Reason
from taxastream.cluster.pileup import KeptRead
from taxastream.sequence.alphabet import CODE, letters
from taxastream.sequence.batch import ReadBatch
from taxastream.sequence.planes import pack

FLANK = 40  # holds a primer
CLEAN = letters(CODE).encode()  # a table from any letter to A, C, G, T or N


@dataclass(frozen=True)
class AlignedReads:
    """An array per field, a row per read. It holds no more than clustering needs, since it may go to a process."""

    batch: ReadBatch  # without ids and qualities
    numbers: Ints  # of the reads in their batch, which orders the changes of several shards
    is_coi: Bools
    planes: Words
    reverse: Bools
    read_spans: Ints
    profile_spans: Ints
    errors: Floats

    @classmethod
    def of(cls, batch: ReadBatch, alignment: ProfileAlignment, calls: Calls) -> Self:
        """COI of other kingdoms is clustered too: its consensus says what the noisiest of its reads can't."""
        return cls(
            replace(batch, ids=(), qualities=np.empty(0, np.uint8)),
            numbers=np.arange(len(batch)),
            is_coi=alignment.aligned & np.isin(calls.reason, (Reason.NONE, Reason.NOT_ANIMAL)),
            planes=pack(alignment.codes),
            reverse=alignment.reverse,
            read_spans=alignment.read_span,
            profile_spans=np.array(alignment.profile_span, np.int32, order="C"),  # one layout for the kernel
            errors=alignment.error.astype(np.float64),
        )

    def only(self, kept: Bools) -> Self:
        if kept.all():
            return self
        arrays = {name: values[kept] for name, values in vars(self).items() if name != "batch"}
        return type(self)(self.batch.only(kept), **arrays)

    def samples(self) -> list[str]:
        """Those that have COI reads."""
        return [self.batch.samples[at] for at in np.unique(self.batch.sample_of[self.is_coi]).tolist()]

    def by_sample(self) -> list[tuple[str, Ints]]:
        """Each of those samples, with the rows of its COI reads."""
        rows, batch = np.flatnonzero(self.is_coi), self.batch
        rows = rows[np.argsort(batch.sample_of[rows], kind="stable")]
        parts = np.split(rows, np.flatnonzero(np.diff(batch.sample_of[rows])) + 1)
        return [(batch.samples[batch.sample_of[part[0]]], part) for part in parts if len(part)]

    def kept(self, row: int) -> KeptRead:
        read = self.batch.bases[self.batch.offsets[row] : self.batch.offsets[row + 1]]
        start, end = self.read_spans[row].tolist()
        first, last = max(start - FLANK, 0), min(end + FLANK, len(read))
        if self.reverse[row]:
            bases = reverse_complement(read[len(read) - last : len(read) - first].tobytes().translate(CLEAN).decode())
        else:
            bases = read[first:last].tobytes().translate(CLEAN).decode()
        profile_start, profile_end = self.profile_spans[row].tolist()
        return KeptRead(bases, start - first, last - end, profile_start, profile_end, float(self.errors[row]))
