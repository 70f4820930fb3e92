"""One sample's clusters: they take in reads, get a consensus, split and merge.

What happens depends on the order of the sample's reads alone, never on how they were batched or saved.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Floats, Ints, Words
from taxastream.base.digests import digest
from taxastream.base.shares import apportioned
from taxastream.cluster import assign
from taxastream.cluster.all_reads import AllReads, differences_of, shared_out
from taxastream.cluster.assign import BIN, CLOCK, EVICTED, FIRST_DEPTH, FIRST_REVIEW, HELD_BY, KEPT_BY, MOST_HELD, NONE
from taxastream.cluster.chimeras import is_chimeric_read
from taxastream.cluster.consensus import LEAST_READS, MOST_WEAKNESS, SAME_TAXON, Consensus, distinct, resolve, tile
from taxastream.cluster.differences import Differences
from taxastream.cluster.ends import Ends
from taxastream.cluster.haplotypes import Haplotype, call_haplotypes
from taxastream.cluster.pileup import Aligner, KeptRead
from taxastream.cluster.reads import AlignedReads
from taxastream.cluster.storage import ClusterStorage, EditedSample, Edits, Named
from taxastream.cluster.table import ClusterTable
from taxastream.sequence.planes import pack

SECOND_REVIEW, REVIEW_STEP = 25, 1.25
REFRESH_STEP, LAST_REFRESH_STEP = 1.9, 1.15  # growth in kept reads that earns a new consensus
CALL_STEP = 1.9  # growth in reads after which its haplotypes are called again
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
    haplotypes: tuple[Haplotype, ...] = ()  # where they are new; their reads are in proportion, and may add up to less
    merged_into: str = ""


def new_taxon_id(origin: str) -> str:
    return "t" + digest(origin.encode())[:11]


def one_taxon(planes: Words, centres: Words, slots: Ints, allowance: Floats | float = 0.0) -> tuple[Ints, Floats]:
    """Which of these centres are of the same taxon as one packed barcode, and how far each of those is."""
    differing, compared = assign.distances(planes, centres, slots)
    same = np.flatnonzero((compared >= LEAST_OVERLAP) & (differing <= (SAME_TAXON + allowance) * compared))
    return slots[same], differing[same] / compared[same]


class Clusters:
    def __init__(self, storage: ClusterStorage, sample: str, align: Aligner) -> None:
        self._store, self._align = EditedSample(storage, sample), align
        self._table = ClusterTable(*storage.clusters(sample))
        self._all_reads, self._ends = AllReads(self._store), Ends(self._store, self._table, align)
        self._merged: list[Change] = []
        self._renewed: set[int] = set()  # the serials of clusters with a new consensus, or with another's reads

    def add(self, reads: AlignedReads, rows: Ints) -> Iterator[tuple[int, Change]]:
        """Take in the reads at these rows. Yields each change with the row that brought it about."""
        table, fates, done = self._table, np.full((3, len(rows)), NONE), 0
        self._all_reads.expect(reads, rows, fates[HELD_BY])
        while (first := done) < len(rows):
            table.make_room()
            arrays = table.rows, table.centres, table.counters, reads.planes, reads.profile_spans, reads.errors
            done, slot = assign.assign(*arrays, rows, fates, first)
            if len(kept := first + np.flatnonzero(fates[KEPT_BY, first:done] != NONE)):
                self._store.add_reads(zip(fates[KEPT_BY, kept].tolist(), reads.kept(rows[kept]), strict=True))
                for serial in set(fates[EVICTED, kept].tolist()) - {NONE}:
                    self._store.drop_cluster(serial)
            if slot != NONE:
                yield from ((int(rows[done - 1]), change) for change in self._review(slot))
        self._all_reads.settle()

    def finish(self) -> list[Change]:
        """Give every cluster with enough reads a consensus of all that it has kept, and count the strays in.

        This uses the clusters up, so they must not be flushed afterwards.
        """
        self._ends.judge_all()
        for split in (True, False):  # the second round takes in what merges have brought
            self._retrim()
            table = self._table.all
            grown = table["kept"] >= np.maximum(LAST_REFRESH_STEP * table["used"], LEAST_READS)
            due = table[grown & (split | (table["used"] > 0))]
            for serial in due["serial"][np.lexsort((due["serial"], -due["reads"]))].tolist():
                self._refresh(serial, split)
        small = np.sort(self._table.with_consensus[["serial", "reads", "noise", "error"]]).tolist()
        for serial, reads, weakness, error in small:
            if reads < SECOND_REVIEW and weakness:
                self._merge(serial, HALO_ERRORS * weakness * error)
        self._adopt_strays()
        return self._news(self._table.with_consensus["serial"].tolist(), 1)

    def flush(self) -> Edits:
        return self._store.flush(self._table.take_changed())

    def _review(self, slot: int) -> list[Change]:
        """A new consensus if the cluster has kept many more reads, and in any case its new count."""
        cluster = self._table.rows[slot]
        serial, cluster["review_at"] = int(cluster["serial"]), _next_review(cluster["reads"])
        if cluster["kept"] >= REFRESH_STEP * cluster["used"]:
            self._refresh(serial, split=True)
            self._retrim()
        return self._news([serial], CALL_STEP)

    def _news(self, serials: list[int], growth: float) -> list[Change]:
        """The changes since the last call, and these clusters' counts; their haplotypes too after such growth."""
        changes, renewed, self._merged, self._renewed = self._merged, self._renewed, [], set()
        table = self._table.with_consensus
        wanted = renewed.union(serials)
        slots = [self._table.slot(*wanted)] if len(wanted) == 1 else np.flatnonzero(np.isin(table["serial"], [*wanted]))
        for serial, slot in sorted(
            (int(table["serial"][slot]), int(slot)) for slot in slots if NONE < slot < len(table)
        ):
            cluster, (taxon_id, consensus), haplotypes = table[slot], self._store.named(serial), []
            if serial in renewed or cluster["held"] > min(growth * cluster["called"], MOST_HELD - 1):
                haplotypes = self._call(slot, consensus)
            changes.append(Change(taxon_id, int(cluster["reads"]), tuple(haplotypes)))
        return changes

    def _call(self, slot: int, consensus: Consensus) -> list[Haplotype]:
        """The cluster's haplotypes, unless its consensus is still the only one."""
        cluster = self._table.rows[slot]
        found, summed = call_haplotypes(self._differences(slot), consensus, self._align)
        if summed:
            self._hold(slot, summed, anew=True)
        was_plain, cluster["plain"] = cluster["plain"], [each.consensus is consensus for each in found] == [True]
        cluster["called"] = cluster["held"]
        return [] if was_plain and cluster["plain"] else found

    def _refresh(self, serial: int, split: bool) -> None:
        """Give the cluster a consensus, split off the other animals in it, and merge each with its like."""
        if (slot := self._table.slot(serial)) == NONE or self._drop_if_rare_chimera(slot):
            return
        cluster = self._table.rows[slot]
        total, kept = int(cluster["reads"]), self._store.reads(serial, int(cluster["kept"]))
        reads, last = distinct(kept), self._store.named(serial) if cluster["used"] else None
        deep = np.flatnonzero(cluster["depth"] >= LEAST_READS) * BIN
        outgrown = len(deep) and (deep[0] < cluster["start"] - BIN or deep[-1] > cluster["end"])
        draft = last.consensus.draft if last and not outgrown else ""
        resolved = resolve(reads, draft, self._align, split) if last or len(reads) >= LEAST_READS else []
        resolved = [(part, self._ends.trimmed(consensus)) for part, consensus in resolved]
        if not (parts := [each for each in resolved if _shows(*each)] or resolved[: bool(last)]):
            cluster["wanted"] = FULL_DEPTH
            return
        barcodes = [consensus.sequence for _, consensus in parts]
        barcode = last.consensus.sequence if last else barcodes[0]
        held, shares, serials = [], [total], []
        if not last or barcodes != [barcode]:  # otherwise its reads stay as they are held
            held = shared_out(self._differences(slot) if last else differences_of(kept, barcode), barcode, barcodes)
            shares = apportioned(total, [int(each.reads["copies"].sum()) for each in held])
        for index, (part, consensus) in enumerate(parts):
            slot = self._table.start() if index else slot
            cluster = self._table.rows[slot]
            cluster["reads"] = shares[index]
            if len(resolved) > 1:
                cluster["mismatches"] = cluster["errors"] = 0
                self._keep(slot, part, anew=True)
            if held:
                self._hold(slot, held[index], anew=True)
            serials.append(int(cluster["serial"]))
            self._set_consensus(slot, consensus, last.taxon_id if last and not index else "", part[0])
        for serial in serials:
            self._merge(serial)

    def _retrim(self) -> None:
        for serial in self._ends.take_outdated():
            self._refresh(serial, split=False)

    def _set_consensus(self, slot: int, consensus: Consensus, taxon_id: str, first: KeptRead) -> None:
        slot = self._table.promote(slot)
        self._table.touch(slot)
        cluster, self._table.centres[slot] = self._table.rows[slot], pack(consensus.codes[None])[0]
        cluster["start"], cluster["end"] = consensus.span
        cluster["noise"], cluster["error"], cluster["plain"] = consensus.weakness, consensus.error, False
        cluster["used"], cluster["review_at"] = cluster["kept"], _next_review(cluster["reads"])
        if cluster["kept"] >= FIRST_DEPTH and not consensus.settled:
            cluster["wanted"] = FULL_DEPTH
        taxon_id = taxon_id or new_taxon_id(f"{self._store.sample}\n{cluster['serial']}\n{_origin(first)}")
        self._store.put_named(int(cluster["serial"]), Named(taxon_id, consensus))
        self._renewed.add(int(cluster["serial"]))

    def _merge(self, serial: int, allowance: float = 0) -> None:
        """Join the cluster with every other of its taxon. The one with most reads goes on."""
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
            self._hold(winner, self._differences(loser).moved(*map(self._store.barcode, (lost, serial))), anew=False)
            self._merged.append(Change(self._store.named(lost).taxon_id, 0, (), self._store.named(serial).taxon_id))
            self._renewed.add(serial)
            self._drop(loser)
            allowance = 0

    def _differences(self, slot: int) -> Differences:
        cluster = self._table.rows[slot]
        return self._all_reads.of(int(cluster["serial"]), int(cluster["held"]))

    def _hold(self, slot: int, differences: Differences, anew: bool) -> None:
        """Add to the cluster's differences; with `anew`, in place of its own."""
        cluster = self._table.rows[slot]
        self._all_reads.add(int(cluster["serial"]), differences, anew)
        cluster["held"] = len(differences) + cluster["held"] * (not anew)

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
        wide["tolerance"], strays = SAME_TAXON, dict[int, list[KeptRead]]()
        for slot in (len(wide) + table.all["serial"][len(wide) :].argsort()).tolist():
            stray = table.rows[slot]
            home, _, _ = assign.nearest(
                wide, centres, 0, len(wide), centres, slot, stray["start"], stray["end"], stray["noise"]
            )
            if home != NONE:
                table.rows[home]["reads"] += stray["reads"]
                strays.setdefault(home, []).extend(self._store.reads(int(stray["serial"]), int(stray["kept"])))
        for home, reads in strays.items():
            self._hold(home, differences_of(reads, self._store.barcode(int(wide["serial"][home]))), anew=False)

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


def _origin(read: KeptRead) -> str:
    """The bases of a cluster's first read that its id comes from. They never change, so that ids outlast upgrades."""
    return read.bases[max(read.lead - 40, 0) : len(read.bases) - max(read.tail - 40, 0)].upper()


def _shows(reads: Sequence[KeptRead], consensus: Consensus) -> bool:
    """Whether they show a taxon, which a few reads that disagree don't."""
    return len(reads) >= LEAST_READS and consensus.weakness <= MOST_WEAKNESS


def _next_review(reads: int) -> int:
    if reads < SECOND_REVIEW:
        return FIRST_REVIEW if reads < FIRST_REVIEW else SECOND_REVIEW
    return int(reads * REVIEW_STEP)
