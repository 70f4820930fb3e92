"""A sample's clusters as the arrays that the kernels work on."""

import numpy as np

from taxastream.base.arrays import Ints, Words
from taxastream.cluster.assign import CLOCK, CLUSTER, NONE, PLANES, SIZE, WITH_CONSENSUS, Table, clear


class ClusterTable:
    """A cluster keeps its serial for good; its slot changes as others come and go."""

    rows: Table  # [slot]: the consensus clusters, the seed clusters, and room for more
    centres: Words  # [slot, plane, word]
    counters: Ints

    def __init__(self, rows: Table, centres: Words) -> None:
        order = np.lexsort((rows["serial"], rows["used"] == 0))
        self.rows, self.centres = rows[order], centres[order]
        self._saved = int(rows["seen"].max(initial=0))
        self.counters = np.array([np.count_nonzero(rows["used"]), len(rows), self._saved], np.int64)

    @property
    def with_consensus(self) -> Table:
        return self.rows[: self.counters[WITH_CONSENSUS]]

    @property
    def all(self) -> Table:
        return self.rows[: self.counters[SIZE]]

    def slot(self, serial: int) -> int:
        slots = np.flatnonzero(self.all["serial"] == serial)
        return int(slots[0]) if len(slots) else NONE

    def touch(self, slot: int) -> None:
        """Note that the cluster has changed. The clock is stored only as the last such time."""
        self.counters[CLOCK] += 1
        self.rows[slot]["seen"] = self.counters[CLOCK]

    def take_changed(self) -> tuple[Table, Words]:
        """The rows that have changed since the last call, and their centres."""
        changed = np.flatnonzero(self.all["seen"] > self._saved)
        self._saved = int(self.counters[CLOCK])
        return self.rows[changed], self.centres[changed]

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
        """Make it a consensus cluster, and give its new slot."""
        if slot >= self.counters[WITH_CONSENSUS]:
            slot = self._swap(slot, self.counters[WITH_CONSENSUS])
            self.counters[WITH_CONSENSUS] += 1
        return slot

    def drop(self, slot: int) -> None:
        for counter in (WITH_CONSENSUS, SIZE):
            if slot < self.counters[counter]:
                self.counters[counter] -= 1
                slot = self._swap(slot, self.counters[counter])

    def _swap(self, slot: int, other: int) -> int:
        for array in (self.rows, self.centres):
            array[[slot, other]] = array[[other, slot]]
        return int(other)
