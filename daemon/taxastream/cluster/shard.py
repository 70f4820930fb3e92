"""The clusters of many samples. No sample needs another's, so they may be shared out between processes."""

import sqlite3

import numpy as np

from taxastream.align.alignment import ProfileAlignment
from taxastream.classify.calls import Calls, Reason, Status
from taxastream.cluster.clusters import Change, Clusters
from taxastream.cluster.pileup import Aligner
from taxastream.cluster.reads import PlacedReads
from taxastream.sequence.batch import ReadBatch
from taxastream.store import otus as store


class Samples:
    def __init__(self, connection: sqlite3.Connection, align: Aligner) -> None:
        store.prepare(connection)
        self._connection, self._align = connection, align
        self._open: dict[str, Clusters] = {}
        self.unsaved: set[str] = set()

    def add(self, batch: ReadBatch, alignment: ProfileAlignment, calls: Calls) -> list[tuple[str, Change]]:
        """Gives the changes in the order of the reads, so that what one sample knows of another doesn't depend on
        the batch."""
        # COI of other kingdoms is taken too: its consensus says what the noisiest of its reads can't.
        rows = np.flatnonzero(
            alignment.aligned & ((calls.status <= Status.NOVEL) | (calls.reason == Reason.NOT_ANIMAL))
        )
        if not len(rows):
            return []
        rows = rows[np.argsort(batch.sample_of[rows], kind="stable")]
        reads = PlacedReads.of(batch, alignment)
        changes = []
        for of_sample in np.split(rows, np.flatnonzero(np.diff(batch.sample_of[rows])) + 1):
            sample = batch.samples[batch.sample_of[of_sample[0]]]
            if sample not in self._open:
                self._open[sample] = self._load(sample)
            self.unsaved.add(sample)
            changes += [(row, sample, change) for row, change in self._open[sample].add(reads, of_sample)]
        return [(sample, change) for _, sample, change in sorted(changes, key=lambda each: each[0])]

    def save(self) -> None:
        while self.unsaved:
            self._open[self.unsaved.pop()].save()

    def finish(self, sample: str) -> list[Change]:
        """What changes if no more reads come. If some do, they go on as if this had not been."""
        self.save()
        self._open.pop(sample, None)
        with store.undone(self._connection):
            return self._load(sample).finish()

    def _load(self, sample: str) -> Clusters:
        return Clusters(store.SampleStore(self._connection, sample), self._align)
