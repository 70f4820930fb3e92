"""A shard: the clusters of some of a run's samples. It is the unit of work for files and for Kafka alike."""

from functools import partial
from typing import NamedTuple

from taxastream.align.profile import Profile, align_reads
from taxastream.cluster.clusters import Change, Clusters
from taxastream.cluster.reads import AlignedReads
from taxastream.cluster.storage import ClusterStorage, Edits


class ReadChange(NamedTuple):
    """A change in a sample's clusters, with the number of the read that brought it about."""

    read: int
    sample: str
    change: Change


def in_read_order(changes: list[ReadChange]) -> list[ReadChange]:
    """In this order, what one sample knows of another depends neither on the batches nor on the shards."""
    return sorted(changes, key=lambda each: each.read)


class Shard:
    """For one thread at a time. A sample belongs to one shard, but any may take it over once its edits are stored."""

    def __init__(self, storage: ClusterStorage, profile: Profile) -> None:
        self._storage, self._align = storage, partial(align_reads, profile=profile)
        self._open: dict[str, Clusters] = {}
        self._edited: set[str] = set()
        self._flushed: set[str] = set()  # whose last edits are still in memory

    def add(self, reads: AlignedReads) -> list[ReadChange]:
        changes = []
        for sample, rows in reads.by_sample():
            self._edited.add(sample)
            added = self._clusters(sample).add(reads, rows)
            changes += [ReadChange(int(reads.numbers[row]), sample, change) for row, change in added]
        return in_read_order(changes)

    def flush(self) -> list[Edits]:
        """The edits since the last call. The storage must show them before the next, and before `finish`."""
        edits = {sample: self._open[sample].flush() for sample in (self._edited | self._flushed) & self._open.keys()}
        self._flushed, self._edited = self._edited, set()
        return [edits[sample] for sample in self._flushed]

    def finish(self, sample: str) -> list[Change]:
        """What changes if no more reads come. Nothing is stored, so any that do come go on as if this had not been."""
        changes = self._clusters(sample).finish()
        del self._open[sample]
        return changes

    def _clusters(self, sample: str) -> Clusters:
        if sample not in self._open:
            self._open[sample] = Clusters(self._storage, sample, self._align)
        return self._open[sample]
