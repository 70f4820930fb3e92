"""The OTU table: the OTUs of all samples, and the checks of each against the others."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from taxastream.base.arrays import Ints
from taxastream.cluster.assign import FIRST_REVIEW
from taxastream.sequence.batch import UNCLASSIFIED
from taxastream.survey import checks
from taxastream.survey.barcodes import Barcode, Otu
from taxastream.survey.checks import Check
from taxastream.survey.chimeras import MOST_PARENTS, NEAR_SKEW, PARENT_SKEW, chimera, exact_chimera, share_an_end
from taxastream.survey.haplotype_table import ENDS, WHOLE, HaplotypeTable
from taxastream.survey.nuclear_copies import nuclear_copy
from taxastream.survey.otu_ids import OtuIds
from taxastream.survey.watchlist import Hit, Watchlist

MOST_LINKS = 20

ARTEFACTS = {
    "stop_codons": ("pseudogene", "stop_codon"),
    "frameshift": ("pseudogene", "frameshift"),
    "chimera": ("chimera",),
    "cross_talk": ("cross_talk",),
}
FLAGS = {
    **ARTEFACTS,
    "animal": ("doubtful_animal",),
    "consensus": ("weak_consensus",),
    "controls": ("in_control",),
    "decay": ("decayed",),
    "nuclear_copy": ("nuclear_copy",),
    "translation": ("untranslatable",),
}


@dataclass(frozen=True)
class CheckedOtu:
    """An OTU with all of its checks: a row of taxa.tsv."""

    otu: Otu
    checks: tuple[Check, ...]
    otu_id: str  # the same for this animal in every sample; users see it as `animal`
    links: tuple[Otu, ...]  # its most abundant matches in other samples
    hit: Hit | None
    silent: bool  # it raises no alert: it is in a control, or repeats a real sample among unclassified reads
    haplotypes: tuple[tuple[Barcode, int], ...]  # with their reads: those that are exact, and no artefacts
    may_be_copy: bool  # it is rare beside a relative, and samples that are yet to come may show it to be a nuclear copy

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def status(self) -> str:
        status = self.otu.barcode.status
        artefact = status.is_animal and any(check.name in ARTEFACTS for check in self.failed)
        return "artefact" if artefact else status.label

    @property
    def flags(self) -> list[str]:
        failed = self.failed if self.otu.barcode.status.is_animal else []
        failed = [check for check in failed if check.name != "translation" or not self.otu.barcode.is_pseudogene]
        flags = [flag for check in failed for flag in FLAGS.get(check.name, ())]
        flags += ["few_reads"] * (self.otu.reads < FIRST_REVIEW) + ["watched"] * bool(self.hit)
        return list(dict.fromkeys(flags))


class OtuTable:
    def __init__(self, watchlist: Watchlist | None, controls: Collection[str]) -> None:
        self._watchlist, self._controls = watchlist, controls
        self._table = HaplotypeTable(controls)
        self._ids = OtuIds(self._table)
        self._of_cluster: dict[str, dict[str, Otu]] = {}

    def __iter__(self) -> Iterator[Otu]:
        return (otu for otus in self._of_cluster.values() for otu in otus.values())

    def __contains__(self, taxon_id: str) -> bool:
        return taxon_id in self._table.slots

    def of_cluster(self, cluster_id: str) -> list[Otu]:
        return sorted(self._of_cluster.get(cluster_id, {}).values(), key=lambda otu: (-otu.reads, otu.taxon_id))

    def of_sample(self, sample: str) -> list[Otu]:
        return self._otus(self._table.of_sample(sample))

    def put(self, otu: Otu) -> None:
        self._table.put(otu)
        self._of_cluster.setdefault(otu.cluster_id, {})[otu.taxon_id], self._ids = otu, OtuIds(self._table)

    def remove(self, otu: Otu) -> None:
        self._table.remove(otu.taxon_id)
        del self._of_cluster[otu.cluster_id][otu.taxon_id]
        if not self._of_cluster[otu.cluster_id]:
            del self._of_cluster[otu.cluster_id]
        self._ids = OtuIds(self._table)

    def hit(self, otu: Otu) -> Hit | None:
        """The surest match to the watchlist among its haplotypes."""
        hits = filter(None, map(self._watchlist.hit, otu.barcodes)) if self._watchlist else ()
        return max(hits, key=lambda hit: hit.sure, default=None)

    def affected_by(self, taxon_ids: Collection[str]) -> list[Otu]:
        """The OTUs that these could show up as chimeras, cross-talk or contamination."""
        table, affected = self._table, set[int]()
        for slot in (slot for taxon_id in taxon_ids for slot in table.slots.get(taxon_id, ())):
            matches, reads = self._elsewhere(slot), table["reads"][slot]
            outnumbered = table["reads"][matches] <= checks.most_jumps(reads)
            affected.update(matches[table["control"][slot] | outnumbered | table["unclassified"][matches]].tolist())
            mates = table.of_sample(table.otus[slot].sample)
            rarer = mates[PARENT_SKEW * table["reads"][mates] <= reads]
            for end in ENDS:
                affected.update(share_an_end(table.planes[WHOLE, slot : slot + 1], table.planes[end], rarer).tolist())
        return self._otus(table.by_abundance(np.fromiter(affected, np.intp)))

    def review(self, otu: Otu) -> CheckedOtu:
        """The OTU with the checks that rest on other OTUs, as the table stands.

        It is an artefact only if each of its haplotypes is one.
        """
        table, slots = self._table, self._table.slots[otu.taxon_id]
        mates, matches = table.of_sample(otu.sample), [self._elsewhere(slot) for slot in slots]
        of_each = [
            (self._chimera(slot, mates), self._cross_talk(slot, near))
            for slot, near in zip(slots, matches, strict=True)
        ]
        sound = [number for number, pair in enumerate(of_each) if all(check.passed for check in pair)]
        linked = table.by_abundance(matches[0], "otu_reads")
        real = linked[~table["unclassified"][linked]]
        in_control = next(((each.sample, each.reads) for each in self._otus(real[table["control"][real]][:1])), None)
        company = nuclear_copy(table, slots[0], mates if sound else mates[:0])
        shared = (
            *of_each[sound[0] if sound else 0],
            checks.controls(otu.reads, in_control, bool(self._controls)),
            company.check,
        )
        exact = (number for number in sound if otu.barcodes[number].is_haplotype)
        return CheckedOtu(
            otu,
            (*otu.barcode.checks, *shared),
            otu_id=self._ids.of(slots[0]),
            links=tuple(self._otus(linked[: 4 * MOST_LINKS])[:MOST_LINKS]),
            hit=self.hit(otu),
            silent=otu.sample in self._controls or (otu.sample == UNCLASSIFIED and len(real) > 0),
            haplotypes=tuple((otu.barcodes[number], otu.counts[number]) for number in exact),
            may_be_copy=company.undecided,
        )

    def _otus(self, slots: Ints) -> list[Otu]:
        return list({otu.taxon_id: otu for otu in map(self._table.otus.__getitem__, slots.tolist())}.values())

    def _elsewhere(self, slot: int) -> Ints:
        """The slots of the same animal in other samples."""
        near, samples = self._table.relatives(slot), self._table["sample"]
        return near.compress(samples[near] != samples[slot])

    def _cross_talk(self, slot: int, matches: Ints) -> Check:
        """A tag jump brings the very same barcode, not another of the species."""
        table = self._table
        copies = table.by_abundance(matches[table.are_copies(slot, matches) & ~table["unclassified"][matches]])
        richest = next(((table.otus[each].sample, int(table["reads"][each])) for each in copies), None)
        return checks.cross_talk(int(table["reads"][slot]), richest)

    def _chimera(self, slot: int, mates: Ints) -> Check:
        table, planes, reads = self._table, self._table.planes[WHOLE], self._table["reads"]
        larger, parents = mates[reads[mates] >= PARENT_SKEW * reads[slot]], set[int]()
        for end in ENDS:  # those that match either end; of many, the nearest
            matching = table.by_abundance(share_an_end(table.planes[end, slot : slot + 1], planes, larger))
            differing, _ = table.distances(slot, matching)
            parents.update(matching[differing.argsort(kind="stable")[:MOST_PARENTS]].tolist())
        chosen = table.by_abundance(np.fromiter(parents, np.intp))
        check = chimera(planes[slot], planes[chosen], [table.otus[parent].taxon_id for parent in chosen])
        if check.passed and parents:
            chosen = table.by_abundance(larger[reads[larger] >= NEAR_SKEW * reads[slot]])
            return exact_chimera(planes[slot], planes[chosen], lambda at: table.otus[chosen[at]].taxon_id) or check
        return check
