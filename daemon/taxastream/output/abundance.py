"""Which taxa are in which samples, read back from OUT. The page, the exports and the terminal all show this."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from taxastream.base.tsv import as_read_back, read_table
from taxastream.sequence.taxonomy import RANKS, Lineage

ANIMALS = ("known", "ambiguous", "novel")
COLUMNS = ("reads", "sample", "taxon_id", "status", "animal", "identity", "similarity", "nearest", "flags", *RANKS)


class Group(NamedTuple):
    """One taxon across samples: a species, or an animal without a species name."""

    id: str  # the taxon_id of its most abundant finding
    name: str
    status: str
    lineage: Lineage


class Row(NamedTuple):
    """A row of taxa.tsv."""

    sample: int
    taxon: int  # its group
    taxon_id: str
    reads: int
    identity: float | None
    similarity: float | None
    nearest: str
    flags: str


@dataclass(frozen=True)
class Census:
    samples: list[dict[str, Any]]  # as in summary.json, with `name`
    taxa: list[Group]
    rows: list[Row]  # with most reads first

    @classmethod
    def read(cls, folder: Path, summary: Mapping[str, Any]) -> Self:
        samples = [{"name": name, **facts} for name, facts in summary.get("samples", {}).items()]
        # taxa.tsv is replaced before summary.json, so for a moment it may have a sample more.
        numbers = {as_read_back(sample["name"]): number for number, sample in enumerate(samples)}
        groups: dict[tuple[str, ...], int] = {}
        taxa: list[Group] = []
        rows = []
        for reads, sample, taxon_id, status, animal, identity, similarity, nearest, flags, *names in sorted(
            read_table(folder / "taxa.tsv", COLUMNS), key=lambda row: -int(row[0])
        ):
            if (number := numbers.get(sample)) is None:
                continue
            group = groups.setdefault((status, "" if status == "known" else animal, *names), len(taxa))
            if group == len(taxa):
                lineage = tuple(names)
                taxa.append(Group(taxon_id, _name(lineage, status, animal), status, lineage))
            figures = float(identity) if identity else None, float(similarity) if similarity else None
            rows.append(Row(number, group, taxon_id, int(reads), *figures, nearest, flags))
        return cls(samples, taxa, rows)

    def animals(self) -> list[Row]:
        """Without artefacts and what is off target."""
        return [row for row in self.rows if self.taxa[row.taxon].status in ANIMALS]

    def counts(self) -> dict[int, Counter[int]]:
        """The reads of each animal taxon by sample, with the most abundant taxon first."""
        counts: dict[int, Counter[int]] = {}
        for row in self.animals():
            if row.taxon not in counts:
                counts[row.taxon] = Counter()
            counts[row.taxon][row.sample] += row.reads
        return dict(sorted(counts.items(), key=lambda each: -each[1].total()))


def _name(lineage: Lineage, status: str, animal: str) -> str:
    if status == "off_target":
        return "Not animal COI"
    if lineage[-1]:
        return lineage[-1]
    return f"{next((name for name in reversed(lineage) if name), 'Animalia')} sp. {animal[1:7]}"
