"""OUT/exports: the survey in the formats that other tools open."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from taxastream.output.abundance import AbundanceTable
from taxastream.output.exports.counts import haplotype_rows, taxon_rows, write_biom, write_counts
from taxastream.output.exports.darwin_core import write_archive
from taxastream.output.exports.kraken import write_reports
from taxastream.survey.otu_table import CheckedOtu


def write_exports(
    out: Path,
    table: AbundanceTable,
    sequences: Mapping[str, str],
    summary: Mapping[str, Any],
    otus: Iterable[CheckedOtu],
) -> None:
    """`sequences` are the barcodes, by taxon id, and `otus` give the haplotypes."""
    folder = out / "exports"
    folder.mkdir(exist_ok=True)
    write_reports(folder / "kraken", table)
    for name, heading, rows in (
        ("counts", "taxon_id", taxon_rows(table)),
        ("haplotypes", "haplotype_id", haplotype_rows(table, otus)),
    ):
        write_counts(folder / f"{name}.tsv", table, rows, heading)
        write_biom(folder / f"{name}.biom", table, rows, summary["versions"]["taxastream"])
    write_archive(folder / "darwin-core.zip", table, sequences, summary)
