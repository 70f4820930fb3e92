"""One sample's clusters: they take in reads, get a consensus, split and merge.

What happens depends on the order of the sample's reads alone, never on how they were batched or saved.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Floats, Ints, Words
from taxastream.cluster import assign
from taxastream.cluster.assign import BIN, CLOCK, EVICTED, FIRST_DEPTH, FIRST_REVIEW, KEPT_BY, NONE
from taxastream.cluster.chimeras import is_chimeric_read
from taxastream.cluster.consensus import LEAST_READS, MOST_WEAKNESS, SAME_TAXON, Consensus, distinct, resolve, tile
from taxastream.cluster.pileup import Aligner, KeptRead
from taxastream.cluster.reads import AlignedReads
from taxastream.cluster.storage import ClusterStorage, Draft, EditedSample, Edits
from taxastream.cluster.table import ClusterTable
from taxastream.sequence.alphabet import MISSING
from taxastream.sequence.planes import pack

SECOND_REVIEW, REVIEW_STEP = 25, 1.25
REFRESH_STEP, LAST_REFRESH_STEP = 1.9, 1.15  # growth in kept reads that earns a new consensus
FULL_DEPTH = 100  # for a consensus on which the first reads disagree
TOLERANCE_STEP = 0.003
LEAST_OVERLAP = 90  # bases that two barcodes must share to be taken for one taxon
WEAK_ERRORS = 0.3  # wrong bases that a consensus may have among its firm ones, for each that is not firm
# The worst reads of abundant taxa form small clusters, whose consensus is further off the noisier they are.
HALO_ERRORS, HALO_SKEW = 5.0, 10
RARE = 0.001  # of the reads since it started: a chimera that has fewer is dropped before it costs a consensus


class Change(NamedTuple):
    """News of a consensus cluster, for the survey."""

    taxon_id: str
    reads: int  # 0 where the cluster has merged into another
    consensus: Consensus | None = None  # where it is new
    merged_into: str = ""


def one_taxon(planes: Words, centres: Words, slots: Ints, allowance: Floats | float = 0.0) -> tuple[Ints, Floats]:
    """Which of these centres are of the same taxon as one packed barcode, and how far each of those is."""
    differing, compared = assign.distances(planes, centres, slots)
    same = np.flatnonzero((compared >= LEAST_OVERLAP) & (differing <= (SAME_TAXON + allowance) * compared))
    return slots[same], differing[same] / compared[same]


class Clusters:
    def __init__(self, storage: ClusterStorage, sample: str, align: Aligner) -> None:
        self._store, self._align = EditedSample(storage, sample), align
        self._table = ClusterTable(*storage.clusters(sample))

    def add(self, reads: AlignedReads, rows: Ints) -> Iterator[tuple[int, Change]]:
        """Take in the reads at these rows. Yields each change with the row that brought it about."""
        table, fates = self._table, np.empty((2, len(rows)), np.int64)
        while len(rows):
            table.make_room()
            taken, slot = assign.assign(
                table.rows, table.centres, table.counters, reads.planes, reads.profile_spans, reads.errors, rows, fates
            )
            if len(kept := np.flatnonzero(fates[KEPT_BY, :taken] != NONE)):
                self._store.add_reads(zip(fates[KEPT_BY, kept].tolist(), map(reads.kept, rows[kept]), strict=True))
                for serial in set(fates[EVICTED, kept].tolist()) - {NONE}:
                    self._store.drop_cluster(serial)
            if slot != NONE:
                yield from ((int(rows[taken - 1]), change) for change in self._review(slot))
            rows = rows[taken:]

    def finish(self) -> list[Change]:
        """Give every cluster with enough reads a consensus of all that it has kept, and count the strays in.

        This uses the clusters up, so they must not be flushed afterwards.
        """
        changes = []
        for split in (True, False):  # the second round takes in what merges have brought
            table = self._table.all
            grown = table["kept"] >= np.maximum(LAST_REFRESH_STEP * table["used"], LEAST_READS)
            due = table[grown & (split | (table["used"] > 0))]
            for serial in due["serial"][np.lexsort((due["serial"], -due["reads"]))].tolist():
                if (slot := self._table.slot(serial)) != NONE:
                    changes += self._refresh(slot, split)
        small = np.sort(self._table.with_consensus[["serial", "reads", "noise", "error"]]).tolist()
        for serial, reads, weakness, error in small:
            if reads < SECOND_REVIEW and weakness:
                changes += self._merge(serial, HALO_ERRORS * weakness * error)
        self._adopt_strays()
        final = np.sort(self._table.with_consensus[["serial", "reads"]]).tolist()
        return _net(changes + [Change(self._store.draft(serial).taxon_id, reads) for serial, reads in final])

    def flush(self) -> Edits:
        return self._store.flush(self._table.take_changed())

    def _review(self, slot: int) -> list[Change]:
        """A new consensus if the cluster has kept many more reads, and otherwise only its new count."""
        cluster = self._table.rows[slot]
        if cluster["kept"] >= REFRESH_STEP * cluster["used"]:
            return self._refresh(slot, split=True)
        cluster["review_at"] = _next_review(cluster["reads"])
        return [Change(self._store.draft(int(cluster["serial"])).taxon_id, int(cluster["reads"]))]

    def _refresh(self, slot: int, split: bool) -> list[Change]:
        """Give the cluster a consensus, split off the other animals in it, and merge each with its like."""
        if self._drop_if_rare_chimera(slot):
            return []
        cluster = self._table.rows[slot]
        serial, total = int(cluster["serial"]), int(cluster["reads"])
        reads, (taxon_id, draft) = distinct(self._store.reads(serial, int(cluster["kept"]))), self._store.draft(serial)
        deep = np.flatnonzero(cluster["depth"] >= LEAST_READS) * BIN
        if len(deep) and (deep[0] < cluster["start"] - BIN or deep[-1] > cluster["end"]):
            draft = ""  # its reads have grown past it
        resolved = resolve(reads, draft, self._align, split) if taxon_id or len(reads) >= LEAST_READS else []
        parts = [(part, consensus) for part, consensus in resolved if _shows(part, consensus)]
        if not (parts := parts or resolved[: bool(taxon_id)]):
            cluster["review_at"], cluster["wanted"] = _next_review(total), FULL_DEPTH
            return []
        shares = [total * len(part) // len(reads) for part, _ in parts]
        shares[0] += total - sum(shares)
        changes, serials = [], []
        for index, ((part, consensus), share) in enumerate(zip(parts, shares, strict=True)):
            slot = self._table.start() if index else slot
            cluster = self._table.rows[slot]
            cluster["reads"] = share
            if len(resolved) > 1:
                cluster["mismatches"] = cluster["errors"] = 0
                self._keep(slot, part, anew=True)
            serials.append(int(cluster["serial"]))
            changes.append(self._set_consensus(slot, consensus, "" if index else taxon_id, part[0]))
        for serial in serials:
            changes += self._merge(serial)
        return _net(changes)

    def _set_consensus(self, slot: int, consensus: Consensus, taxon_id: str, first: KeptRead) -> Change:
        slot = self._table.promote(slot)
        self._table.touch(slot)
        cluster, covered = self._table.rows[slot], np.flatnonzero(consensus.codes != MISSING)
        self._table.centres[slot] = pack(consensus.codes[None])[0]
        cluster["start"], cluster["end"] = (covered[0], covered[-1] + 1) if len(covered) else (0, 0)
        cluster["noise"], cluster["error"] = consensus.weakness, consensus.error
        cluster["used"], cluster["review_at"] = cluster["kept"], _next_review(cluster["reads"])
        if cluster["kept"] >= FIRST_DEPTH and not consensus.settled:
            cluster["wanted"] = FULL_DEPTH
        origin = f"{self._store.sample}\n{cluster['serial']}\n{first.bases}"
        taxon_id = taxon_id or "t" + hashlib.sha256(origin.encode()).hexdigest()[:11]
        self._store.put_draft(int(cluster["serial"]), Draft(taxon_id, consensus.draft))
        return Change(taxon_id, int(cluster["reads"]), consensus)

    def _merge(self, serial: int, allowance: float = 0) -> list[Change]:
        """Join the cluster with every other of its taxon. The one with most reads goes on."""
        changes = []
        while (slot := self._table.slot(serial)) != NONE:
            table, centres = self._table.with_consensus, self._table.centres
            doubt = WEAK_ERRORS * (table["noise"] + table["noise"][slot])
            doubt += allowance * (table["reads"] >= HALO_SKEW * table["reads"][slot])
            same, apart = one_taxon(centres[slot : slot + 1], centres, np.arange(len(table)), doubt)
            others = [other for other in same[np.lexsort((table["serial"][same], apart))].tolist() if other != slot]
            if not others:
                break
            winner, loser = sorted((slot, others[0]), key=lambda at: (-table[at]["reads"], table[at]["serial"]))
            serial, lost = int(table[winner]["serial"]), int(table[loser]["serial"])
            table[winner]["reads"] += table[loser]["reads"]
            # Reads of its own taxon have missed it, so it takes in more from now on.
            table[winner]["tolerance"] = min(table[winner]["tolerance"] + TOLERANCE_STEP, SAME_TAXON)
            self._keep(winner, self._store.reads(lost, int(table[loser]["kept"])), anew=False)
            taxon_id = self._store.draft(serial).taxon_id
            changes += [
                Change(self._store.draft(lost).taxon_id, 0, None, taxon_id),
                Change(taxon_id, int(table[winner]["reads"])),
            ]
            self._drop(loser)
            allowance = 0
        return changes

    def _drop_if_rare_chimera(self, slot: int) -> bool:
        """Whether it was dropped. A long run makes chimeras of every two taxa, which would fill taxa.tsv."""
        table = self._table
        cluster = table.rows[slot]
        if cluster["used"] or cluster["reads"] >= RARE * (table.counters[CLOCK] - cluster["serial"]):
            return False
        parents = np.flatnonzero(table.with_consensus["reads"] >= HALO_SKEW * cluster["reads"])
        if not is_chimeric_read(table.centres[slot], table.centres[parents]):
            return False
        table.touch(parents[table.rows["serial"][parents].argmin()])  # the clock must outlive the cluster
        self._drop(slot)
        return True

    def _drop(self, slot: int) -> None:
        self._store.drop_cluster(int(self._table.rows[slot]["serial"]))
        self._table.drop(slot)

    def _adopt_strays(self) -> None:
        """Count in the seed clusters that started before their taxon had a consensus, or from its worst reads."""
        table, centres, wide = self._table, self._table.centres, self._table.with_consensus.copy()
        wide["tolerance"] = SAME_TAXON
        for slot in range(len(wide), len(table.all)):
            stray = table.rows[slot]
            home, _, _ = assign.nearest(
                wide, centres, 0, len(wide), centres, slot, stray["start"], stray["end"], stray["noise"]
            )
            if home != NONE:
                table.rows[home]["reads"] += stray["reads"]

    def _keep(self, slot: int, reads: Sequence[KeptRead], anew: bool) -> None:
        """Keep those of the reads that the cluster wants; with `anew`, in place of its own."""
        cluster = self._table.rows[slot]
        serial = int(cluster["serial"])
        if anew:
            self._store.drop_reads(serial)
            cluster["depth"], cluster["kept"] = 0, 0
        kept = tile(reads, cluster["depth"], int(cluster["wanted"]))
        self._store.add_reads((serial, read) for read in kept)
        cluster["kept"] += len(kept)
        self._table.touch(slot)


def _shows(reads: Sequence[KeptRead], consensus: Consensus) -> bool:
    """Whether they show a taxon, which a few reads that disagree don't."""
    return len(reads) >= LEAST_READS and consensus.weakness <= MOST_WEAKNESS


def _next_review(reads: int) -> int:
    if reads < SECOND_REVIEW:
        return FIRST_REVIEW if reads < FIRST_REVIEW else SECOND_REVIEW
    return int(reads * REVIEW_STEP)


def _net(changes: list[Change]) -> list[Change]:
    """One change for each cluster, so that one which merges as soon as it has a consensus never shows."""
    net: dict[str, Change] = {}
    for change in changes:
        net[change.taxon_id] = change._replace(consensus=change.consensus or net.get(change.taxon_id, change).consensus)
    return list(net.values())
