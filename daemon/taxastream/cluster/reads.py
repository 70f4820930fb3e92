"""The reads of a batch as the clusters take them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from taxastream.align.alignment import END, START, ProfileAlignment
from taxastream.align.pairwise import Texts
from taxastream.base.arrays import Bools, Bytes, Floats, Ints, Words
from taxastream.base.jit import kernel, u64
from taxastream.classify.calls import Calls, Reason
from taxastream.cluster.pileup import KeptRead
from taxastream.sequence.alphabet import CODE, MISSING, letters
from taxastream.sequence.batch import ReadBatch
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream.sequence.planes import pack

FLANK = 75  # holds a primer, even one that binds before the gene starts
UNALIGNED = 80  # bases at an end of the profile that may be too unusual to align, and then lengthen the flank
DOUBTFUL = 3.0  # times its read's mean error, from which a base's stated error makes it doubtful
# [strand, ASCII]: the letter that stands for it on the forward strand
_LETTERS = np.array(
    [list(letters(codes).encode()) for codes in (CODE, np.where(CODE == MISSING, MISSING, 3 - CODE))], np.uint8
)


@dataclass(frozen=True)
class AlignedReads:
    """An array per field, a row per read. It holds no more than clustering needs, since it may go to a process."""

    names: Sequence[str]  # of the samples
    texts: Texts  # forward strand: the bases that align to the profile, and a flank to either side
    sample_of: Ints
    numbers: Ints  # of the reads in their batch, which orders the changes of several shards
    planes: Words
    reverse: Bools
    flanks: Ints  # [read, 2]: the bases before the aligned ones, and those after them
    profile_spans: Ints
    errors: Floats

    @classmethod
    def of(cls, batch: ReadBatch, alignment: ProfileAlignment, calls: Calls) -> Self:
        """The COI reads. Those of other kingdoms are clustered too: a consensus says what the noisiest can't."""
        is_coi = alignment.aligned & np.isin(calls.reason, (Reason.NONE, Reason.NOT_ANIMAL))
        numbers, alignment = np.flatnonzero(is_coi), alignment.only(is_coi)
        starts, ends = batch.offsets[numbers], batch.offsets[numbers + 1]
        (first, last), (profile_start, profile_end) = alignment.read_span.T, alignment.profile_span.T
        left_out = np.stack([profile_start, PROFILE_LENGTH - profile_end], axis=1)
        flanks = np.minimum(FLANK + left_out * (left_out <= UNALIGNED), np.stack([first, ends - starts - last], axis=1))
        first, last = first - flanks[:, START], last + flanks[:, END]
        texts, phreds = (
            Texts.blank(last - first),
            -10 * np.log10(DOUBTFUL * np.nan_to_num(alignment.stated_error, nan=1)),
        )
        sources, least = np.where(alignment.reverse, ends - last, starts + first), np.ceil(33 + phreds).astype(np.uint8)
        _orient(batch.bases, batch.qualities, sources, alignment.reverse, least * (phreds > 0), *texts)
        return cls(
            batch.samples,
            texts,
            sample_of=batch.sample_of[numbers],
            numbers=numbers,
            planes=pack(alignment.codes),
            reverse=alignment.reverse,
            flanks=flanks,
            profile_spans=np.array(alignment.profile_span, np.int32, order="C"),  # one layout for the kernel
            errors=alignment.error.astype(np.float64),
        )

    def only(self, kept: Bools) -> Self:
        arrays: dict[str, Any] = {
            name: values[kept] for name, values in vars(self).items() if isinstance(values, np.ndarray)
        }
        return replace(self, texts=self.texts.only(np.flatnonzero(kept)).compact(), **arrays)

    def samples(self) -> list[str]:
        """Those that have reads here."""
        return [self.names[at] for at in np.unique(self.sample_of).tolist()]

    def by_sample(self) -> list[tuple[str, Ints]]:
        """Each of those samples, with the rows of its reads."""
        rows = np.argsort(self.sample_of, kind="stable")
        parts = np.split(rows, np.flatnonzero(np.diff(self.sample_of[rows])) + 1)
        return [(self.names[self.sample_of[part[0]]], part) for part in parts if len(part)]

    def kept(self, rows: Ints) -> Iterator[KeptRead]:
        columns = (each[rows].tolist() for each in (self.flanks, self.profile_spans, self.errors, self.reverse))
        for row, (lead, tail), (start, end), error, reverse in zip(rows.tolist(), *columns, strict=True):
            yield KeptRead(self.texts.text(row), lead, tail, start, end, error, reverse)


@kernel
def _orient(bases: Bytes, phreds: Bytes, sources: Ints, reverse: Bools, least: Bytes, out: Bytes, spans: Ints) -> None:
    """Write each read's forward strand, from its source on, in lower case where a quality is under its `least`."""
    for read in range(len(sources)):
        text, source = out[spans[read, START] : spans[read, END]], sources[read]
        own, qualities, last, limit = bases[source:], phreds[source:], len(text) - 1, least[read]
        if reverse[read]:
            for at in range(len(text)):
                text[at] = _LETTERS[1, own[u64(last - at)]]
            for at in range(len(text) * (limit > 0)):
                text[at] |= np.uint8(32) * (qualities[u64(last - at)] < limit)
        else:
            for at in range(len(text)):
                text[at] = _LETTERS[0, own[at]]
            for at in range(len(text) * (limit > 0)):
                text[at] |= np.uint8(32) * (qualities[at] < limit)
