"""Reads by taxon and sample: as a plain table, and as BIOM 1.0."""

import json
import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from taxastream.base.files import replace_file, replacing
from taxastream.base.tsv import cell
from taxastream.output.abundance import Census
from taxastream.sequence.taxonomy import RANKS

MOST_CELLS = 25_000_000  # the plain table grows as taxa times samples; BIOM's sparse one doesn't
SAMPLE_FACTS = ("place", "latitude", "longitude", "date")

Counts = Mapping[int, Mapping[int, int]]  # by taxon, then sample

log = logging.getLogger(__name__)


def write_counts(path: Path, census: Census, counts: Counts) -> None:
    columns = _columns(census)
    if len(counts) * len(columns) > MOST_CELLS:
        path.unlink(missing_ok=True)
        log.warning("%s is left out: it would have over %s cells. counts.biom has them", path.name, f"{MOST_CELLS:,}")
        return
    names = (cell(census.samples[sample]["name"]) for sample in columns)
    with replacing(path) as file:
        file.write("\t".join(("taxon_id", "name", "status", *RANKS, *names)).encode(errors="replace") + b"\n")
        for taxon, of_samples in counts.items():
            group, cells = census.taxa[taxon], ["0"] * len(columns)
            for sample, reads in of_samples.items():
                cells[columns[sample]] = str(reads)
            described = [group.id, cell(group.name), group.status, *map(cell, group.lineage)]
            file.write("\t".join(described + cells).encode() + b"\n")


def write_biom(path: Path, census: Census, counts: Counts, version: str) -> None:
    columns, rows = _columns(census), []
    for taxon in counts:
        group = census.taxa[taxon]
        taxonomy = ["k__Animalia", *(f"{rank[0]}__{name}" for rank, name in zip(RANKS, group.lineage, strict=True))]
        rows.append({"id": group.id, "metadata": {"taxonomy": taxonomy, "name": group.name, "status": group.status}})
    table = {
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
                | {fact: str(sample.get(fact, "")) for fact in SAMPLE_FACTS},
            }
            for sample in map(census.samples.__getitem__, columns)
        ],
        "data": [
            (row, columns[sample], reads)
            for row, of_samples in enumerate(counts.values())
            for sample, reads in of_samples.items()
        ],
    }
    replace_file(path, json.dumps(table, separators=(",", ":")))


def _columns(census: Census) -> dict[int, int]:
    """By sample. The reads of no sample have none."""
    named = (number for number, sample in enumerate(census.samples) if sample["name"])
    return {number: column for column, number in enumerate(named)}
