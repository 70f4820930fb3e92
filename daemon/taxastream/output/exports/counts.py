"""Reads by taxon and sample: as a plain table, and as BIOM 1.0."""

import json
import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from taxastream.base.files import replace_file, replacing
from taxastream.base.tsv import cell
from taxastream.output.abundance import AbundanceTable
from taxastream.sequence.taxonomy import RANKS

MOST_CELLS = 25_000_000  # the plain table grows as taxa times samples; BIOM's sparse one doesn't
METADATA = ("place", "latitude", "longitude", "date")

Counts = Mapping[int, Mapping[int, int]]  # by taxon, then sample

log = logging.getLogger(__name__)


def write_counts(path: Path, table: AbundanceTable, counts: Counts) -> None:
    columns = _columns(table)
    if len(counts) * len(columns) > MOST_CELLS:
        path.unlink(missing_ok=True)
        log.warning("%s is left out: it would have over %s cells. counts.biom has them", path.name, f"{MOST_CELLS:,}")
        return
    names = (cell(table.samples[sample]["name"]) for sample in columns)
    with replacing(path) as file:
        file.write("\t".join(("taxon_id", "name", "status", *RANKS, *names)).encode(errors="replace") + b"\n")
        for number, of_samples in counts.items():
            taxon, cells = table.taxa[number], ["0"] * len(columns)
            for sample, reads in of_samples.items():
                cells[columns[sample]] = str(reads)
            described = [taxon.id, cell(taxon.name), taxon.status, *map(cell, taxon.lineage)]
            file.write("\t".join(described + cells).encode() + b"\n")


def write_biom(path: Path, table: AbundanceTable, counts: Counts, version: str) -> None:
    columns, rows = _columns(table), []
    for number in counts:
        taxon = table.taxa[number]
        taxonomy = ["k__Animalia", *(f"{rank[0]}__{name}" for rank, name in zip(RANKS, taxon.lineage, strict=True))]
        rows.append({"id": taxon.id, "metadata": {"taxonomy": taxonomy, "name": taxon.name, "status": taxon.status}})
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
        "rows": rows,
        "columns": [
            {
                "id": sample["name"],
                "metadata": {"control": str(sample.get("control", False)).lower()}
                | {field: str(sample.get(field, "")) for field in METADATA},
            }
            for sample in map(table.samples.__getitem__, columns)
        ],
        "data": [
            (row, columns[sample], reads)
            for row, of_samples in enumerate(counts.values())
            for sample, reads in of_samples.items()
        ],
    }
    replace_file(path, json.dumps(biom, separators=(",", ":")))


def _columns(table: AbundanceTable) -> dict[int, int]:
    """The column of each sample. The reads of no sample have none."""
    named = (number for number, sample in enumerate(table.samples) if sample["name"])
    return {number: column for column, number in enumerate(named)}
