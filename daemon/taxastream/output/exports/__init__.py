"""OUT/exports: the survey in the formats that other tools open."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from taxastream.output.abundance import AbundanceTable
from taxastream.output.exports.counts import write_biom, write_counts
from taxastream.output.exports.darwin_core import write_archive
from taxastream.output.exports.kraken import write_reports


def write_exports(out: Path, table: AbundanceTable, sequences: Mapping[str, str], summary: Mapping[str, Any]) -> None:
    """`sequences` are the barcodes, by taxon id."""
    folder, counts = out / "exports", table.counts()
    folder.mkdir(exist_ok=True)
    write_reports(folder / "kraken", table)
    write_counts(folder / "counts.tsv", table, counts)
    write_biom(folder / "counts.biom", table, counts, summary["versions"]["taxastream"])
    write_archive(folder / "darwin-core.zip", table, sequences, summary)
