"""All the reads of a sample's consensus clusters, as differences from each one's barcode."""

from collections.abc import Sequence

import numpy as np

from taxastream.align.pairwise import Texts
from taxastream.base.arrays import Ints
from taxastream.cluster.assign import NONE
from taxastream.cluster.differences import Differences
from taxastream.cluster.pileup import KeptRead
from taxastream.cluster.reads import AlignedReads
from taxastream.cluster.storage import EditedSample


class AllReads:
    """A batch's reads wait to be aligned together, unless their cluster's are asked for first."""

    def __init__(self, store: EditedSample) -> None:
        self._store = store
        self._waiting: tuple[AlignedReads, Ints, Ints] | None = None

    def expect(self, reads: AlignedReads, rows: Ints, homes: Ints) -> None:
        """`homes` is filled in as the reads at these rows are assigned: each one's cluster, or NONE."""
        self._waiting = reads, rows, homes

    def settle(self) -> None:
        """Store all that wait."""
        self._align(None)
        self._waiting = None

    def of(self, serial: int, count: int) -> Differences:
        self._align(serial)
        return self._store.differences(serial, count)

    def add(self, serial: int, differences: Differences, anew: bool) -> None:
        """With `anew`, in place of those that the cluster has."""
        self._align(serial)
        if anew:
            self._store.drop_differences(serial)
        self._store.add_differences(serial, differences)

    def _align(self, only: int | None) -> None:
        if not self._waiting:
            return
        reads, rows, homes = self._waiting
        if not len(due := np.flatnonzero(homes != NONE if only is None else homes == only)):
            return
        due = due[homes[due].argsort(kind="stable")]
        lasts = np.diff(homes[due], append=NONE) != 0
        serials, rows = homes[due[lasts]].tolist(), rows[due]
        barcodes = Texts.of(list(map(self._store.barcode, serials))).only(lasts.cumsum() - lasts)
        differences = Differences.of(reads.texts.only(rows), reads.flanks[rows, 0], reads.reverse[rows], barcodes)
        for serial, part in zip(serials, differences.cut((np.flatnonzero(lasts) + 1).tolist()), strict=True):
            self._store.add_differences(serial, part)
        homes[due] = NONE


def differences_of(reads: Sequence[KeptRead], barcode: str) -> Differences:
    texts, barcodes = Texts.of([read.bases for read in reads]), Texts.repeated(barcode, len(reads))
    return Differences.of(
        texts, np.array([read.lead for read in reads]), np.array([read.reverse for read in reads]), barcodes
    )


def shared_out(differences: Differences, barcode: str, others: Sequence[str]) -> list[Differences]:
    """For each of the other barcodes, the reads that are nearest to it."""
    moved = [differences.moved(barcode, other) for other in others]
    if len(others) == 1:
        return moved
    nearest = np.argmin([each.misfit() for each in moved], axis=0)
    return [each.only(nearest == number) for number, each in enumerate(moved)]
