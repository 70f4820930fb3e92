"""Where a sample's clusters are kept. Clustering only reads there, and hands its edits to whoever owns the store.

So it runs the same in any thread or process, and ahead of the commits.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from taxastream.base.arrays import Words
from taxastream.cluster.assign import Table
from taxastream.cluster.consensus import Consensus
from taxastream.cluster.differences import Differences
from taxastream.cluster.pileup import KeptRead
from taxastream.cluster.primers import AmpliconEnd


class Named(NamedTuple):
    """A consensus cluster's id and its last consensus."""

    taxon_id: str
    consensus: Consensus


class ClusterStorage(Protocol):
    def clusters(self, sample: str) -> tuple[Table, Words]:
        """The rows of a sample's clusters, and their centres."""

    def ends(self, sample: str) -> list[AmpliconEnd]: ...

    def named(self, sample: str, serial: int) -> Named: ...

    def kept_reads(self, sample: str, serial: int) -> list[KeptRead]:
        """In the order in which they were added."""

    def differences(self, sample: str, serial: int) -> Differences:
        """In the order in which they were added."""


@dataclass
class Edits:
    """What has changed in a sample's clusters, by serial. A store first removes, then adds."""

    sample: str
    dropped: set[int] = field(default_factory=set)  # clusters that are gone
    emptied: set[int] = field(default_factory=set)  # clusters whose stored reads are gone
    replaced: set[int] = field(default_factory=set)  # clusters whose stored differences are gone
    reads: dict[int, list[KeptRead]] = field(default_factory=dict)
    differences: dict[int, list[Differences]] = field(default_factory=dict)
    named: dict[int, Named] = field(default_factory=dict)
    ends: list[AmpliconEnd] = field(default_factory=list)  # all of the sample's, if any has changed
    clusters: tuple[Table, Words] = field(init=False)  # the rows that changed, and their centres


class EditedSample:
    """One sample's stored clusters, as they are with its edits. Older reads stay on disk, to bound memory."""

    def __init__(self, storage: ClusterStorage, sample: str) -> None:
        self.storage, self.sample, self.ends = storage, sample, storage.ends(sample)
        self._edits = Edits(sample)
        self._flushed = Edits(sample)  # which the storage may or may not show yet
        self._barcodes: dict[int, str] = {}  # which every read needs

    def flush(self, clusters: tuple[Table, Words]) -> Edits:
        """The edits since the last call. The storage must show them before the next."""
        self._flushed, self._edits = self._edits, Edits(self.sample)
        self._flushed.clusters = clusters
        self._flushed.differences = {
            serial: [Differences.joined(parts)] for serial, parts in self._flushed.differences.items()
        }
        return self._flushed

    def put_ends(self, ends: list[AmpliconEnd]) -> None:
        self.ends = self._edits.ends = ends

    def named(self, serial: int) -> Named:
        edited = self._edits.named.get(serial) or self._flushed.named.get(serial)
        return edited or self.storage.named(self.sample, serial)

    def put_named(self, serial: int, named: Named) -> None:
        self._edits.named[serial], self._barcodes[serial] = named, named.consensus.sequence

    def barcode(self, serial: int) -> str:
        if serial not in self._barcodes:
            self._barcodes[serial] = self.named(serial).consensus.sequence
        return self._barcodes[serial]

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

    def differences(self, serial: int, count: int) -> Differences:
        """Like `reads`."""
        flushed = [] if serial in self._edits.replaced else self._flushed.differences.get(serial, [])
        newest = Differences.joined(flushed + self._edits.differences.get(serial, []))
        older = count - len(newest)
        return (
            Differences.joined([*self.storage.differences(self.sample, serial).cut([older]), newest])
            if older
            else newest
        )

    def add_differences(self, serial: int, differences: Differences) -> None:
        self._edits.differences.setdefault(serial, []).append(differences)

    def drop_differences(self, serial: int) -> None:
        self._edits.replaced.add(serial)
        self._edits.differences.pop(serial, None)

    def drop_cluster(self, serial: int) -> None:
        self.drop_reads(serial)
        self.drop_differences(serial)
        self._edits.dropped.add(serial)
        self._edits.named.pop(serial, None)
        self._barcodes.pop(serial, None)
