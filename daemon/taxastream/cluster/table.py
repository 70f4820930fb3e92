"""A sample's clusters as the arrays that the kernels work on, kept in step with the store."""

import numpy as np

from taxastream.base.arrays import Ints, Words
from taxastream.cluster.assign import CLOCK, CLUSTER, MATURE, NONE, PLANES, SIZE, Table, clear
from taxastream.store.otus import SampleStore


class ClusterTable:
    """A cluster keeps its serial for good; its slot changes as others come and go."""

    rows: Table  # [slot]: the mature clusters, the young ones, and room for more
    centres: Words  # [slot, plane, word]
    counters: Ints

    def __init__(self, store: SampleStore) -> None:
        self._store, stored = store, store.clusters()
        rows = np.frombuffer(b"".join(state for state, _ in stored), CLUSTER)
        centres = np.frombuffer(b"".join(centre for _, centre in stored), np.uint64).reshape(-1, *PLANES)
        order = np.lexsort((rows["serial"], rows["used"] == 0))
        self.rows, self.centres = rows[order], centres[order]
        self._saved = int(rows["seen"].max(initial=0))
        self.counters = np.array([np.count_nonzero(rows["used"]), len(rows), self._saved], np.int64)

    @property
    def mature(self) -> Table:
        return self.rows[: self.counters[MATURE]]

    @property
    def all(self) -> Table:
        return self.rows[: self.counters[SIZE]]

    def slot(self, serial: int) -> int:
        slots = np.flatnonzero(self.all["serial"] == serial)
        return int(slots[0]) if len(slots) else NONE

    def touch(self, slot: int) -> None:
        """Have it saved. The clock is not stored but as the last touch."""
        self.counters[CLOCK] += 1
        self.rows[slot]["seen"] = self.counters[CLOCK]

    def save(self) -> None:
        changed = np.flatnonzero(self.all["seen"] > self._saved).tolist()
        self._store.put_clusters(
            (int(self.rows["serial"][slot]), self.rows[slot].tobytes(), self.centres[slot].tobytes())
            for slot in changed
        )
        self._saved = int(self.counters[CLOCK])

    def make_room(self) -> None:
        if self.counters[SIZE] == len(self.rows):
            more = len(self.rows) // 2 + 4
            self.rows = np.concatenate([self.rows, np.zeros(more, CLUSTER)], dtype=CLUSTER)
            self.centres = np.concatenate([self.centres, np.zeros((more, *PLANES), np.uint64)])

    def start(self) -> int:
        """The slot of a new, empty cluster."""
        self.make_room()
        slot = int(self.counters[SIZE])
        self.counters[[SIZE, CLOCK]] += 1
        clear(self.rows, slot, self.counters[CLOCK])
        return slot

    def promote(self, slot: int) -> int:
        """The cluster's slot among the mature ones."""
        if slot >= self.counters[MATURE]:
            slot = self._swap(slot, self.counters[MATURE])
            self.counters[MATURE] += 1
        return slot

    def drop(self, slot: int) -> None:
        self._store.drop_clusters([int(self.rows[slot]["serial"])])
        for counter in (MATURE, SIZE):
            if slot < self.counters[counter]:
                self.counters[counter] -= 1
                slot = self._swap(slot, self.counters[counter])

    def _swap(self, slot: int, other: int) -> int:
        for array in (self.rows, self.centres):
            array[[slot, other]] = array[[other, slot]]
        return int(other)
