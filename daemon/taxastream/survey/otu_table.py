"""The OTU table: the OTUs of all samples, and the checks of each against the others."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from taxastream.base.arrays import Ints
from taxastream.cluster.assign import FIRST_REVIEW, PLANES, distances
from taxastream.cluster.clusters import one_taxon
from taxastream.sequence.alphabet import encode
from taxastream.sequence.batch import UNCLASSIFIED
from taxastream.sequence.planes import pack
from taxastream.survey import checks
from taxastream.survey.barcodes import Otu
from taxastream.survey.checks import Check
from taxastream.survey.chimeras import MOST_PARENTS, PARENT_SKEW, chimera, pack_ends, share_an_end
from taxastream.survey.watchlist import Hit, Watchlist

MOST_LINKS = 20
COPY = 0.01  # mismatches a base between two consensus sequences of one barcode
COLUMNS = np.dtype(
    [("id", "<i8"), ("sample", "<i8"), ("reads", "<i8"), ("control", "?"), ("unclassified", "?")], align=True
)
WHOLE, ENDS = 0, (1, 2)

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
        flags = [flag for check in failed for flag in FLAGS.get(check.name, ())]
        flags += ["few_reads"] * (self.otu.reads < FIRST_REVIEW) + ["watched"] * bool(self.hit)
        return list(dict.fromkeys(flags))


class OtuTable:
    """A run may have tens of thousands of OTUs, so what compares them is held in arrays, a slot for each."""

    def __init__(self, watchlist: Watchlist | None, controls: Collection[str]) -> None:
        self._watchlist, self._controls = watchlist, controls
        self._otus: list[Otu] = []
        self._slots: dict[str, int] = {}  # by taxon id
        self._samples: dict[str, int] = {}
        self._columns = np.zeros(0, COLUMNS)  # longer than the OTUs, like the planes
        self._planes = np.zeros((3, 0, *PLANES), np.uint64)  # [WHOLE or one of the ENDS, slot, plane, word]

    def __iter__(self) -> Iterator[Otu]:
        return iter(self._otus)

    def get(self, taxon_id: str) -> Otu | None:
        return self._otus[self._slots[taxon_id]] if taxon_id in self._slots else None

    def of_sample(self, sample: str) -> list[Otu]:
        return [self._otus[slot] for slot in self._of_sample(self._samples.get(sample, -1))]

    def put(self, otu: Otu) -> None:
        slot, sample = self._slots.setdefault(otu.taxon_id, len(self._otus)), otu.sample
        if slot == len(self._columns):
            self._columns = np.concatenate([self._columns, np.zeros(slot + 16, COLUMNS)], dtype=COLUMNS)
            self._planes = np.concatenate([self._planes, np.zeros((3, slot + 16, *PLANES), np.uint64)], axis=1)
        if slot == len(self._otus) or otu.barcode is not self._otus[slot].barcode:
            codes = encode(otu.barcode.aligned)
            self._planes[:, slot] = np.concatenate([pack(codes[None]), pack_ends(codes)])
        self._otus[slot : slot + 1] = [otu]
        number, rank = self._samples.setdefault(sample, len(self._samples)), int(otu.taxon_id[1:], 16)
        self._columns[slot] = rank, number, otu.reads, sample in self._controls, sample == UNCLASSIFIED

    def remove(self, otu: Otu) -> None:
        slot, last = self._slots[otu.taxon_id], len(self._otus) - 1
        self._slots[self._otus[last].taxon_id], self._otus[slot] = slot, self._otus[last]
        self._columns[slot], self._planes[:, slot] = self._columns[last], self._planes[:, last]
        del self._slots[otu.taxon_id], self._otus[last]

    def hit(self, otu: Otu) -> Hit | None:
        return self._watchlist.hit(otu.barcode) if self._watchlist else None

    def affected_by(self, taxon_ids: Collection[str]) -> list[Otu]:
        """The OTUs that these could show up as chimeras, cross-talk or contamination."""
        affected: set[int] = set()
        for slot in (self._slots[taxon_id] for taxon_id in taxon_ids if taxon_id in self._slots):
            own, matches = self._columns[slot], self._matches(slot)
            outnumbered = self._columns["reads"][matches] <= checks.most_jumps(own["reads"])
            affected.update(matches[own["control"] | outnumbered | self._columns["unclassified"][matches]].tolist())
            mates = self._of_sample(own["sample"])
            rarer = mates[PARENT_SKEW * self._columns["reads"][mates] <= own["reads"]]
            for end in ENDS:
                affected.update(share_an_end(self._planes[WHOLE, slot : slot + 1], self._planes[end], rarer).tolist())
        return [self._otus[slot] for slot in self._by_abundance(np.fromiter(affected, np.intp))]

    def review(self, otu: Otu) -> CheckedOtu:
        """The OTU with its checks for chimeras, cross-talk and contamination, as the table stands."""
        slot, columns, planes = self._slots[otu.taxon_id], self._columns, self._planes[WHOLE]
        matches, parents = self._by_abundance(self._matches(slot)), self._possible_parents(slot)
        real = matches[~columns["unclassified"][matches]]
        differing, compared = distances(planes[slot : slot + 1], planes, real)
        shared = (
            chimera(planes[slot], planes[parents], [self._otus[parent].taxon_id for parent in parents]),
            # A tag jump brings the very same barcode, not another of the species.
            checks.cross_talk(otu.reads, self._first(real[differing <= COPY * compared])),
            checks.controls(otu.reads, self._first(real[columns["control"][real]]), bool(self._controls)),
        )
        same = np.append(matches, slot)
        return CheckedOtu(
            otu,
            (*otu.barcode.checks, *shared),
            otu_id=self._otus[same[columns["id"][same].argmin()]].taxon_id,
            links=tuple(self._otus[match] for match in matches[:MOST_LINKS]),
            hit=self.hit(otu),
            silent=otu.sample in self._controls or (otu.sample == UNCLASSIFIED and len(real) > 0),
        )

    def _of_sample(self, number: int) -> Ints:
        return np.flatnonzero(self._columns["sample"][: len(self._otus)] == number)

    def _by_abundance(self, slots: Ints) -> Ints:
        return slots[np.lexsort((self._columns["id"][slots], -self._columns["reads"][slots]))]

    def _first(self, slots: Ints) -> tuple[str, int] | None:
        return next(((self._otus[slot].sample, self._otus[slot].reads) for slot in slots), None)

    def _matches(self, slot: int) -> Ints:
        """The slots of the same animal in other samples."""
        samples, planes = self._columns["sample"][: len(self._otus)], self._planes[WHOLE]
        return one_taxon(planes[slot : slot + 1], planes, np.flatnonzero(samples != samples[slot]))[0]

    def _possible_parents(self, slot: int) -> Ints:
        """More abundant OTUs of the sample that match either end; of many, the nearest."""
        mates, planes = self._of_sample(self._columns["sample"][slot]), self._planes[WHOLE]
        larger = mates[self._columns["reads"][mates] >= PARENT_SKEW * self._columns["reads"][slot]]
        parents: set[int] = set()
        for end in ENDS:
            matching = self._by_abundance(share_an_end(self._planes[end, slot : slot + 1], planes, larger))
            differing, _ = distances(planes[slot : slot + 1], planes, matching)
            parents.update(matching[differing.argsort(kind="stable")[:MOST_PARENTS]].tolist())
        return self._by_abundance(np.fromiter(parents, np.intp))
