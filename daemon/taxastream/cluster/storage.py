"""Where a sample's clusters are kept. Clustering only reads there, and hands its edits to whoever owns the store.

So it runs the same in any thread or process, and ahead of the commits.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from taxastream.base.arrays import Words
from taxastream.cluster.assign import Table
from taxastream.cluster.pileup import KeptRead


class Draft(NamedTuple):
    """What a cluster keeps of its last consensus. A seed cluster's is empty."""

    taxon_id: str = ""
    sequence: str = ""


class ClusterStorage(Protocol):
    def clusters(self, sample: str) -> tuple[Table, Words]:
        """The rows of a sample's clusters, and their centres."""

    def draft(self, sample: str, serial: int) -> Draft: ...

    def kept_reads(self, sample: str, serial: int) -> list[KeptRead]:
        """In the order in which they were added."""


@dataclass
class Edits:
    """What has changed in a sample's clusters, by serial. A store first removes, then adds."""

    sample: str
    dropped: set[int] = field(default_factory=set)  # clusters that are gone
    emptied: set[int] = field(default_factory=set)  # clusters whose stored reads are gone
    reads: dict[int, list[KeptRead]] = field(default_factory=dict)
    drafts: dict[int, Draft] = field(default_factory=dict)
    clusters: tuple[Table, Words] = field(init=False)  # the rows that changed, and their centres


class EditedSample:
    """One sample's stored clusters, as they are with its edits. Older kept reads stay on disk, to bound memory."""

    def __init__(self, storage: ClusterStorage, sample: str) -> None:
        self.storage, self.sample = storage, sample
        self._edits = Edits(sample)
        self._flushed = Edits(sample)  # which the storage may or may not show yet

    def flush(self, clusters: tuple[Table, Words]) -> Edits:
        """The edits since the last call. The storage must show them before the next."""
        self._flushed, self._edits = self._edits, Edits(self.sample)
        self._flushed.clusters = clusters
        return self._flushed

    def draft(self, serial: int) -> Draft:
        edited = self._edits.drafts.get(serial) or self._flushed.drafts.get(serial)
        return edited or self.storage.draft(self.sample, serial)

    def put_draft(self, serial: int, draft: Draft) -> None:
        self._edits.drafts[serial] = draft

    def reads(self, serial: int, count: int) -> list[KeptRead]:
        """A cluster's kept reads. Their `count` tells how many to take from the storage."""
        flushed = [] if serial in self._edits.emptied else self._flushed.reads.get(serial, [])
        newest = flushed + self._edits.reads.get(serial, [])
        older = count - len(newest)
        return self.storage.kept_reads(self.sample, serial)[:older] + newest if older else newest

    def add_reads(self, reads: Iterable[tuple[int, KeptRead]]) -> None:
        for serial, read in reads:
            self._edits.reads.setdefault(serial, []).append(read)

    def drop_reads(self, serial: int) -> None:
        self._edits.emptied.add(serial)
        self._edits.reads.pop(serial, None)

    def drop_cluster(self, serial: int) -> None:
        self.drop_reads(serial)
        self._edits.dropped.add(serial)
        self._edits.drafts.pop(serial, None)
