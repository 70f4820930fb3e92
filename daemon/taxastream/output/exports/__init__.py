"""OUT/exports: the survey in the formats that other tools open."""

from taxastream.output.exports.counts import write_biom, write_counts
from taxastream.output.exports.darwin_core import write_archive
from taxastream.output.exports.kraken import write_reports
from taxastream.store.results import Results


def write_exports(results: Results) -> None:
    folder, census, summary = results.folder / "exports", results.census(), results.summary()
    folder.mkdir(exist_ok=True)
    counts = census.counts()
    write_reports(folder / "kraken", census)
    write_counts(folder / "counts.tsv", census, counts)
    write_biom(folder / "counts.biom", census, counts, summary["versions"]["taxastream"])
    write_archive(folder / "darwin-core.zip", census, results.sequences(), summary)
