"""Reads by sample, of each taxon and of each haplotype: as a plain table, and as BIOM 1.0."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from taxastream.base.files import replace_file, replacing
from taxastream.base.tsv import cell
from taxastream.output.abundance import AbundanceTable
from taxastream.sequence.taxonomy import RANKS, Lineage, deepest_name
from taxastream.survey.otu_table import CheckedOtu

MOST_CELLS = 25_000_000  # the plain table grows as taxa times samples; BIOM's sparse one doesn't
METADATA = ("place", "latitude", "longitude", "date")

log = logging.getLogger(__name__)


class Row(NamedTuple):
    id: str
    name: str
    status: str
    lineage: Lineage
    counts: Counter[int]  # by the number of the sample
    sequence: str = ""  # of a haplotype


def taxon_rows(table: AbundanceTable) -> list[Row]:
    return [Row(*table.taxa[number], counts) for number, counts in table.counts().items()]


def haplotype_rows(table: AbundanceTable, otus: Iterable[CheckedOtu]) -> list[Row]:
    numbers, rows = {sample["name"]: number for number, sample in enumerate(table.samples)}, dict[str, Row]()
    for checked in (each for each in otus if each.otu.sample in numbers):
        for barcode, reads in checked.haplotypes:
            described = deepest_name(barcode.lineage, "Animalia"), barcode.status.label, barcode.lineage
            row = rows.setdefault(barcode.sequence, Row(barcode.haplotype_id, *described, Counter(), barcode.sequence))
            row.counts[numbers[checked.otu.sample]] += reads
    return sorted(rows.values(), key=lambda row: (-row.counts.total(), row.id))


def write_counts(path: Path, table: AbundanceTable, rows: Sequence[Row], heading: str) -> None:
    """`heading` is that of the ids."""
    columns = _columns(table)
    if len(rows) * len(columns) > MOST_CELLS:
        path.unlink(missing_ok=True)
        log.warning(
            "%s is left out: it would have over %s cells. %s.biom has them", path.name, f"{MOST_CELLS:,}", path.stem
        )
        return
    names = (cell(table.samples[sample]["name"]) for sample in columns)
    with replacing(path) as file:
        file.write("\t".join((heading, "name", "status", *RANKS, *names)).encode(errors="replace") + b"\n")
        for row in rows:
            cells = ["0"] * len(columns)
            for sample, reads in row.counts.items():
                cells[columns[sample]] = str(reads)
            described = [row.id, cell(row.name), row.status, *map(cell, row.lineage)]
            file.write("\t".join(described + cells).encode() + b"\n")


def write_biom(path: Path, table: AbundanceTable, rows: Sequence[Row], version: str) -> None:
    columns, described = _columns(table), []
    for row in rows:
        taxonomy = ["k__Animalia", *(f"{rank[0]}__{name}" for rank, name in zip(RANKS, row.lineage, strict=True))]
        metadata = {"taxonomy": taxonomy, "name": row.name, "status": row.status}
        described.append({"id": row.id, "metadata": metadata | ({"sequence": row.sequence} if row.sequence else {})})
    biom = {
        "id": None,
        "format": "Biological Observation Matrix 1.0.0",
        "format_url": "http://biom-format.org",
        "type": "OTU table",
        "generated_by": f"taxastream {version}",
        "date": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S"),
        "matrix_type": "sparse",
        "matrix_element_type": "int",
        "shape": [len(rows), len(columns)],
        "rows": described,
        "columns": [
            {
                "id": sample["name"],
                "metadata": {"control": str(sample.get("control", False)).lower()}
                | {field: str(sample.get(field, "")) for field in METADATA},
            }
            for sample in map(table.samples.__getitem__, columns)
        ],
        "data": [
            (number, columns[sample], reads) for number, row in enumerate(rows) for sample, reads in row.counts.items()
        ],
    }
    replace_file(path, json.dumps(biom, separators=(",", ":")))


def _columns(table: AbundanceTable) -> dict[int, int]:
    """The column of each sample. The reads of no sample have none."""
    named = (number for number, sample in enumerate(table.samples) if sample["name"])
    return {number: column for column, number in enumerate(named)}
