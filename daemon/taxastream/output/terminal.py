"""What a command leaves on the terminal at its end: the top taxa, the alerts, and where the files are."""

import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from taxastream.output.abundance import AbundanceTable
from taxastream.store.results import Results

TOP_TAXA, TOP_ALERTS = 10, 5
FILES = {
    "report.html": "all of this and the evidence, to open in a browser or to send",
    "taxa.tsv": "the taxa of each sample; consensus.fasta has their barcodes",
    "haplotypes.tsv": "the exact sequences of each taxon, also in haplotypes.fasta",
    "reads.tsv": "the call of each read",
    "exports": "for MultiQC, spreadsheets, BIOM and GBIF",
}


def show_summary(out: Path) -> None:
    """Print the summary, but only to a person: a pipe or a log gets nothing."""
    if sys.stdout.isatty() and (out / "summary.json").exists():
        print(summary_text(out))


def summary_text(out: Path) -> str:
    results = Results(out)
    lines = [*_taxa(results), "", *_alerts(results), ""] if (out / "taxa.tsv").exists() else []
    lines += ["Files", *_aligned([(str(out / name), use) for name, use in FILES.items() if (out / name).exists()])]
    # A name must not steer the terminal, nor fail in one that lacks its letters.
    text = "\n".join("".join(char if char.isprintable() else " " for char in line) for line in ["", *lines])
    return text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding)


def _taxa(results: Results) -> list[str]:
    table = AbundanceTable(results.taxon_rows(), results.summary())
    if not (counts := table.counts()):
        return ["No animal has enough reads for a consensus."]
    width = max(5, len(f"{next(iter(counts.values())).total():,}"))
    rows = [("reads".rjust(width), "taxon", "status", "in")]
    for taxon, samples in islice(counts.items(), TOP_TAXA):
        where = table.samples[next(iter(samples))]["name"] if len(samples) == 1 else f"{len(samples):,} samples"
        rows.append((f"{samples.total():{width},}", table.taxa[taxon].name, table.taxa[taxon].status, where))
    return [f"Top {TOP_TAXA} of {len(counts):,} taxa" if len(counts) > TOP_TAXA else "Taxa", *_aligned(rows)]


def _alerts(results: Results) -> list[str]:
    marks = results.marks()
    alerts = [
        (alert["level"], alert["summary"])
        for alert in results.events()
        if alert["level"] != "withdrawn" and marks.get(alert["id"]) != "dismissed"
    ]
    heading = f"Top {TOP_ALERTS} of {len(alerts):,} alerts" if len(alerts) > TOP_ALERTS else "Alerts"
    return [heading, *_aligned(alerts[:TOP_ALERTS])] if alerts else ["No alerts."]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
