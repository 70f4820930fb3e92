"""taxa.tsv, consensus.fasta and alerts.jsonl."""

from collections.abc import Sequence
from pathlib import Path

from taxastream.base.files import replace_file
from taxastream.base.tsv import cell
from taxastream.sequence.taxonomy import RANKS
from taxastream.store.alerts import AlertStore, alert_json
from taxastream.store.results import TaxonRow
from taxastream.survey.otu_table import CheckedOtu

TAXON_COLUMNS = (
    *("sample", "taxon_id", "status", "reads", *RANKS),
    *("identity", "nearest", "flags", "similarity", "animal", "surprise"),
)


def write_taxa(out: Path, otus: Sequence[CheckedOtu]) -> list[TaxonRow]:
    """Gives the rows that it wrote."""
    rows, lines, records = list(map(_row, otus)), ["\t".join(TAXON_COLUMNS) + "\n"], []
    for row, barcode in zip(rows, (each.otu.barcode for each in otus), strict=True):
        named = (cell(row.sample), row.taxon_id, row.status, str(row.reads), *map(cell, row.lineage))
        nearest = (_figure(row.identity, 1), cell(row.nearest), row.flags, _figure(row.similarity, 3))
        surprise = _figure(barcode.surprise.bits if barcode.surprise else None, 1)
        lines.append("\t".join((*named, *nearest, row.otu_id, surprise)) + "\n")
        records.append(f">{row.taxon_id}\n{barcode.sequence}\n")
    replace_file(out / "consensus.fasta", "".join(records))
    replace_file(out / "taxa.tsv", "".join(lines))
    return rows


def _row(checked: CheckedOtu) -> TaxonRow:
    otu, near = checked.otu, next(iter(checked.otu.barcode.nearest), None)
    return TaxonRow(
        sample=otu.sample,
        taxon_id=otu.taxon_id,
        status=checked.status,
        reads=otu.reads,
        lineage=otu.barcode.lineage,
        identity=near.identity if near else None,
        nearest=near.name if near else "",
        flags=",".join(checked.flags),
        similarity=near.similarity if near else None,
        otu_id=checked.otu_id,
    )


def _figure(value: float | None, decimals: int) -> str:
    return "" if value is None else f"{value:.{decimals}f}"


class AlertFile:
    """alerts.jsonl only grows, so that users can follow it. The store is the truth, and mends it after a crash."""

    def __init__(self, out: Path, alerts: AlertStore) -> None:
        self._path, self._alerts = out / "alerts.jsonl", alerts
        stored = alerts.events()
        self._written, text = len(stored), "".join(alert_json(alert) + "\n" for alert in stored).encode()
        with self._path.open("a+b") as file:
            file.seek(0)
            found = file.read()
            whole = len(found) if text.startswith(found) else 0
            file.truncate(whole)
            file.write(text[whole:])

    def sync(self) -> None:
        """Append the new events. Call after each commit."""
        if new := self._alerts.events(self._written):
            with self._path.open("ab") as file:
                file.write("".join(alert_json(alert) + "\n" for alert in new).encode())
            self._written += len(new)
