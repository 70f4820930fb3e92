"""taxa.tsv, consensus.fasta and alerts.jsonl."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from taxastream.base.files import replace_file
from taxastream.base.tsv import cell
from taxastream.sequence.taxonomy import RANKS
from taxastream.survey.alerts import events
from taxastream.survey.otu_table import Taxon

TAXON_COLUMNS = (
    "sample",
    "taxon_id",
    "status",
    "reads",
    *RANKS,
    "identity",
    "nearest",
    "flags",
    "similarity",
    "animal",
    "surprise",
)


def write_taxa(out: Path, taxa: Sequence[Taxon]) -> None:
    records = (f">{taxon.finding.taxon_id}\n{taxon.finding.barcode.sequence}\n" for taxon in taxa)
    replace_file(out / "consensus.fasta", "".join(records))
    replace_file(out / "taxa.tsv", "".join("\t".join(row) + "\n" for row in (TAXON_COLUMNS, *map(_row, taxa))))


def _row(taxon: Taxon) -> list[str]:
    finding = taxon.finding
    near = finding.barcode.nearest[0] if finding.barcode.nearest else None
    return [
        cell(finding.sample),
        finding.taxon_id,
        taxon.status,
        str(finding.reads),
        *map(cell, finding.barcode.lineage),
        f"{near.identity:.1f}" if near and near.identity is not None else "",
        cell(near.name) if near else "",
        ",".join(taxon.flags),
        f"{near.similarity:.3f}" if near and near.similarity is not None else "",
        taxon.animal,
        f"{finding.barcode.surprise.bits:.1f}" if finding.barcode.surprise else "",
    ]


class AlertFile:
    """alerts.jsonl only grows, so that users can follow it. The store is the truth, and mends it after a crash."""

    def __init__(self, out: Path, connection: sqlite3.Connection) -> None:
        self._path, self._connection = out / "alerts.jsonl", connection
        stored = events(connection)
        self._written, text = len(stored), "".join(alert.json() + "\n" for alert in stored).encode()
        with self._path.open("a+b") as file:
            file.seek(0)
            found = file.read()
            whole = len(found) if text.startswith(found) else 0
            file.truncate(whole)
            file.write(text[whole:])

    def sync(self) -> None:
        """Call after each commit."""
        if new := events(self._connection, self._written):
            with self._path.open("ab") as file:
                file.write("".join(alert.json() + "\n" for alert in new).encode())
            self._written += len(new)
