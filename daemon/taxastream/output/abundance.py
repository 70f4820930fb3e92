"""The abundance table: the reads of each taxon in each sample. The page, the exports and the terminal show it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from taxastream.base.tsv import as_read_back
from taxastream.classify.calls import ANIMAL_STATUSES
from taxastream.sequence.taxonomy import SPECIES, Lineage, deepest_name
from taxastream.store.results import TaxonRow

ANIMALS = {status.label for status in ANIMAL_STATUSES}


class Taxon(NamedTuple):
    """One taxon across samples: a species, or an animal without a species name."""

    id: str  # the taxon_id of its most abundant OTU
    name: str
    status: str
    lineage: Lineage


class Entry(NamedTuple):
    """An OTU, with the numbers of its sample and its taxon in the table."""

    sample: int
    taxon: int
    otu: TaxonRow


class AbundanceTable:
    def __init__(self, otus: Iterable[TaxonRow], summary: Mapping[str, Any]) -> None:
        self.samples = [{"name": name, **metadata} for name, metadata in summary.get("samples", {}).items()]
        self.taxa: list[Taxon] = []
        self.entries: list[Entry] = []  # with most reads first
        numbers = {sample["name"]: number for number, sample in enumerate(self.samples)}
        numbers = {as_read_back(name): number for name, number in numbers.items()} | numbers
        taxa: dict[tuple[str, str, Lineage], int] = {}
        for otu in sorted(otus, key=lambda otu: -otu.reads):
            if otu.sample in numbers:  # taxa.tsv is replaced before summary.json, so it may have a sample more
                taxon = taxa.setdefault((otu.status, otu.otu_id * (otu.status != "known"), otu.lineage), len(taxa))
                if taxon == len(self.taxa):
                    self.taxa.append(Taxon(otu.taxon_id, _name(otu), otu.status, otu.lineage))
                self.entries.append(Entry(numbers[otu.sample], taxon, otu))

    def animals(self) -> list[Entry]:
        """The entries that are neither artefacts nor off target."""
        return [entry for entry in self.entries if entry.otu.status in ANIMALS]

    def counts(self) -> dict[int, Counter[int]]:
        """The reads of each animal taxon by sample, with the most abundant taxon first."""
        counts: dict[int, Counter[int]] = {}
        for entry in self.animals():
            if entry.taxon not in counts:
                counts[entry.taxon] = Counter()
            counts[entry.taxon][entry.sample] += entry.otu.reads
        return dict(sorted(counts.items(), key=lambda each: -each[1].total()))


def _name(otu: TaxonRow) -> str:
    if otu.status == "off_target":
        return "Not animal COI"
    return otu.lineage[SPECIES] or f"{deepest_name(otu.lineage, 'Animalia')} sp. {otu.otu_id[1:7]}"
