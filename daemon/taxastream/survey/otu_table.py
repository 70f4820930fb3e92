"""The findings of all samples side by side, and what each is worth in the light of the others."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from taxastream.base.arrays import Ints
from taxastream.classify.calls import Status
from taxastream.cluster.assign import FIRST_MARK, PLANES, distances
from taxastream.cluster.clusters import one_taxon
from taxastream.sequence.alphabet import encode
from taxastream.sequence.batch import UNCLASSIFIED
from taxastream.sequence.planes import pack
from taxastream.survey import checks
from taxastream.survey.barcodes import Finding
from taxastream.survey.checks import Check
from taxastream.survey.chimeras import MOST_PARENTS, PARENT_SKEW, chimera, pack_ends, share_an_end
from taxastream.survey.watchlist import Hit, Watchlist

MOST_LINKS = 20
COPY = 0.01  # mismatches a base between two consensus sequences of one barcode
FACTS = np.dtype(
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
class Taxon:
    """A finding with all of its checks: a row of taxa.tsv."""

    finding: Finding
    checks: tuple[Check, ...]
    animal: str  # the same for every finding of this animal in the run
    links: tuple[Finding, ...]  # the most abundant of those in other samples
    hit: Hit | None
    silent: bool  # it raises no alert: it is in a control, or repeats a real sample among unclassified reads

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def status(self) -> str:
        status = self.finding.barcode.status
        artefact = status <= Status.NOVEL and any(check.name in ARTEFACTS for check in self.failed)
        return "artefact" if artefact else status.name.lower()

    @property
    def flags(self) -> list[str]:
        failed = self.failed if self.finding.barcode.status <= Status.NOVEL else []
        flags = [flag for check in failed for flag in FLAGS.get(check.name, ())]
        flags += ["few_reads"] * (self.finding.reads < FIRST_MARK) + ["watched"] * bool(self.hit)
        return list(dict.fromkeys(flags))


class Register:
    """A run may have tens of thousands of findings, so what compares them is held in arrays, a slot for each."""

    def __init__(self, watchlist: Watchlist | None, controls: Collection[str]) -> None:
        self._watchlist, self._controls = watchlist, controls
        self._findings: list[Finding] = []
        self._slots: dict[str, int] = {}  # by taxon id
        self._samples: dict[str, int] = {}
        self._facts = np.zeros(0, FACTS)  # longer than the findings, like the planes
        self._planes = np.zeros((3, 0, *PLANES), np.uint64)  # [WHOLE or one of the ENDS, slot, plane, word]

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._findings)

    def get(self, taxon_id: str) -> Finding | None:
        return self._findings[self._slots[taxon_id]] if taxon_id in self._slots else None

    def of_sample(self, sample: str) -> list[Finding]:
        return [self._findings[slot] for slot in self._of_sample(self._samples.get(sample, -1))]

    def put(self, finding: Finding) -> None:
        slot, sample = self._slots.setdefault(finding.taxon_id, len(self._findings)), finding.sample
        if slot == len(self._facts):
            self._facts = np.concatenate([self._facts, np.zeros(slot + 16, FACTS)], dtype=FACTS)
            self._planes = np.concatenate([self._planes, np.zeros((3, slot + 16, *PLANES), np.uint64)], axis=1)
        if slot == len(self._findings) or finding.barcode is not self._findings[slot].barcode:
            frame = encode(finding.barcode.frame)
            self._planes[:, slot] = np.concatenate([pack(frame[None]), pack_ends(frame)])
        self._findings[slot : slot + 1] = [finding]
        number, rank = self._samples.setdefault(sample, len(self._samples)), int(finding.taxon_id[1:], 16)
        self._facts[slot] = rank, number, finding.reads, sample in self._controls, sample == UNCLASSIFIED

    def remove(self, finding: Finding) -> None:
        slot, last = self._slots[finding.taxon_id], len(self._findings) - 1
        self._slots[self._findings[last].taxon_id], self._findings[slot] = slot, self._findings[last]
        self._facts[slot], self._planes[:, slot] = self._facts[last], self._planes[:, last]
        del self._slots[finding.taxon_id], self._findings[last]

    def hit(self, finding: Finding) -> Hit | None:
        return self._watchlist.hit(finding.barcode) if self._watchlist else None

    def affected_by(self, taxon_ids: Collection[str]) -> list[Finding]:
        """The findings that these could show up as chimeras, cross-talk or contamination."""
        affected: set[int] = set()
        for slot in (self._slots[taxon_id] for taxon_id in taxon_ids if taxon_id in self._slots):
            own, twins = self._facts[slot], self._twins(slot)
            outnumbered = self._facts["reads"][twins] <= checks.most_jumps(own["reads"])
            affected.update(twins[own["control"] | outnumbered | self._facts["unclassified"][twins]].tolist())
            mates = self._of_sample(own["sample"])
            rarer = mates[PARENT_SKEW * self._facts["reads"][mates] <= own["reads"]]
            for end in ENDS:
                affected.update(share_an_end(self._planes[WHOLE, slot : slot + 1], self._planes[end], rarer).tolist())
        return [self._findings[slot] for slot in self._by_abundance(np.fromiter(affected, np.intp))]

    def review(self, finding: Finding) -> Taxon:
        slot, facts, planes = self._slots[finding.taxon_id], self._facts, self._planes[WHOLE]
        twins, parents = self._by_abundance(self._twins(slot)), self._possible_parents(slot)
        real = twins[~facts["unclassified"][twins]]
        differing, compared = distances(planes[slot : slot + 1], planes, real).T
        shared = (
            chimera(planes[slot], planes[parents], [self._findings[parent].taxon_id for parent in parents]),
            # A tag jump brings the very same barcode, not another of the species.
            checks.cross_talk(finding.reads, self._first(real[differing <= COPY * compared])),
            checks.controls(finding.reads, self._first(real[facts["control"][real]]), bool(self._controls)),
        )
        animal = np.append(twins, slot)
        return Taxon(
            finding,
            (*finding.barcode.checks, *shared),
            animal=self._findings[animal[facts["id"][animal].argmin()]].taxon_id,
            links=tuple(self._findings[twin] for twin in twins[:MOST_LINKS]),
            hit=self.hit(finding),
            silent=finding.sample in self._controls or (finding.sample == UNCLASSIFIED and len(real) > 0),
        )

    def _of_sample(self, number: int) -> Ints:
        return np.flatnonzero(self._facts["sample"][: len(self._findings)] == number)

    def _by_abundance(self, slots: Ints) -> Ints:
        return slots[np.lexsort((self._facts["id"][slots], -self._facts["reads"][slots]))]

    def _first(self, slots: Ints) -> tuple[str, int] | None:
        return next(((self._findings[slot].sample, self._findings[slot].reads) for slot in slots), None)

    def _twins(self, slot: int) -> Ints:
        """The same animal in other samples."""
        samples, planes = self._facts["sample"][: len(self._findings)], self._planes[WHOLE]
        return one_taxon(planes[slot : slot + 1], planes, np.flatnonzero(samples != samples[slot]))[0]

    def _possible_parents(self, slot: int) -> Ints:
        """More abundant taxa of the sample that match either end; of many, the nearest."""
        mates, planes = self._of_sample(self._facts["sample"][slot]), self._planes[WHOLE]
        larger = mates[self._facts["reads"][mates] >= PARENT_SKEW * self._facts["reads"][slot]]
        parents: set[int] = set()
        for end in ENDS:
            matching = self._by_abundance(share_an_end(self._planes[end, slot : slot + 1], planes, larger))
            nearness = distances(planes[slot : slot + 1], planes, matching)[:, 0].argsort(kind="stable")
            parents.update(matching[nearness[:MOST_PARENTS]].tolist())
        return self._by_abundance(np.fromiter(parents, np.intp))
