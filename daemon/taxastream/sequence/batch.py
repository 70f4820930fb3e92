"""A batch of reads, the unit of work: some hundreds of reads as a few arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from taxastream.base.arrays import Bools, Bytes, Ints

NO_SAMPLE = ""
UNCLASSIFIED = "unclassified"  # the sample of reads in which the sequencer found no barcode


@dataclass(frozen=True)
class ReadBatch:
    ids: Sequence[str]
    samples: Sequence[str]  # the names that sample_of points into; NO_SAMPLE makes a read unusable
    sample_of: Ints  # [read], int32
    offsets: Ints  # [read + 1], int64: read i is bases[offsets[i]:offsets[i + 1]]
    bases: Bytes  # ASCII, in any case; read-only
    qualities: Bytes  # ASCII, Phred + 33, laid out like bases; read-only; empty for FASTA

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def of(cls, sample: str, ids: Sequence[str], sequences: Sequence[str], qualities: Sequence[str] = ()) -> Self:
        offsets = np.zeros(len(ids) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, sequences), np.int64, len(ids)), out=offsets[1:])
        return cls(ids, (sample,), np.zeros(len(ids), np.int32), offsets, _ascii(sequences), _ascii(qualities))

    def only(self, kept: Bools) -> Self:
        stretches = self.offsets[np.diff(kept, prepend=False, append=False)].reshape(-1, 2).tolist()
        bases, qualities = (
            np.frombuffer(b"".join([text[start:stop] for start, stop in stretches]), np.uint8)
            for text in (self.bases.data, self.qualities.data)
        )
        ids, offsets = list(compress(self.ids, kept.tolist())), np.append(0, np.diff(self.offsets)[kept].cumsum())
        return type(self)(ids, self.samples, self.sample_of[kept], offsets, bases, qualities)


def batch_of(sequences: Sequence[str]) -> ReadBatch:
    """A batch of sequences that have no ids, sample or qualities, such as references or consensus sequences."""
    return ReadBatch.of("sequences", [""] * len(sequences), sequences)


def _ascii(texts: Sequence[str]) -> Bytes:
    return np.frombuffer("".join(texts).encode("ascii", "replace"), np.uint8)


def joined(batches: Sequence[ReadBatch]) -> ReadBatch:
    """The batches as one. All of them must have qualities, or none."""
    if len(batches) == 1:
        return batches[0]
    samples: dict[str, int] = {}
    numbers = [
        np.array([samples.setdefault(name, len(samples)) for name in each.samples], np.int32) for each in batches
    ]
    return ReadBatch(
        [name for batch in batches for name in batch.ids],
        list(samples),
        np.concatenate([number[batch.sample_of] for number, batch in zip(numbers, batches, strict=True)]),
        np.concatenate([[0], *(np.diff(batch.offsets) for batch in batches)]).cumsum(),
        np.frombuffer(b"".join(batch.bases.data for batch in batches), np.uint8),
        np.frombuffer(b"".join(batch.qualities.data for batch in batches), np.uint8),
    )
