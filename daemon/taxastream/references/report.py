"""The report of a library's build: a summary to read, and tables to go through."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from taxastream.base.files import replace_file
from taxastream.base.tsv import cell
from taxastream.references.build import Built
from taxastream.references.lookalikes import lookalikes, mislabelled
from taxastream.sequence.coi import WINDOWS
from taxastream.sequence.taxonomy import deepest_name

FEW_RECORDS = 20  # a figure from fewer is not worth a place in the summary


def write_report(built: Built, output: Path) -> str:
    """Write the folder LIB.report, and give its summary."""
    library, log, names = built.library, built.log, built.library.taxonomy.names
    folder = output.with_name(output.name + ".report")
    folder.mkdir(exist_ok=True)
    suspects = sorted(_suspects(built))
    groups = np.arange(len(library.taxa))
    alike = {
        name: {species: others for species, others in lookalikes(library, groups, window).items() if others}
        for name, window in WINDOWS.items()
    }
    left_out = ((log.sources[number], log.names[number], why) for number, why in sorted(log.left_out.items()))
    sharing = (
        (names[species], window, "; ".join(sorted(names[other] for other in others)))
        for window, found in alike.items()
        for species, others in found.items()
    )
    figures = ((row.window, row.case, row.records, f"{row.right:.1f}", f"{row.wrong:.1f}") for row in built.accuracy)
    _table(folder / "left_out.tsv", ("file", "record", "reason"), left_out)
    _table(folder / "mislabelled.tsv", ("file", "record", "name", "barcode_of", "records_of_that"), suspects)
    _table(folder / "lookalikes.tsv", ("species", "window", "same_barcode_as"), sorted(sharing))
    _table(folder / "accuracy.tsv", ("window", "case", "records", "right", "wrong"), figures)
    summary = "\n".join(
        [
            *count_lines(built),
            f"Probably mislabelled, but kept: {len(suspects):,} records",
            "Species that share their barcode with another: "
            + ", ".join(f"{name} {len(found):,}" for name, found in alike.items()),
            *_accuracy_lines(built),
            f"Each record and species is listed in {folder}",
        ]
    )
    replace_file(folder / "summary.txt", summary + "\n")
    return summary


def count_lines(built: Built) -> Iterator[str]:
    yield f"The library has {built.library.describe()}"
    kept = Counter(built.log.sources[number] for number in built.references.numbers.tolist())
    for source, count in Counter(built.log.sources).items():
        yield f"Kept from {source}: {kept[source]:,} of {count:,} records"
    for reason, count in Counter(built.log.left_out.values()).most_common():
        yield f"Left out, {reason}: {count:,}"


def _suspects(built: Built) -> Iterator[tuple[str, str, str, str, int]]:
    """The rows of mislabelled.tsv."""
    for row, taxon, records in mislabelled(built.library, built.references):
        number, name = built.references.numbers[row], deepest_name(built.references.lineages[row])
        yield built.log.sources[number], built.log.names[number], name, built.library.taxonomy.names[taxon], records


def _accuracy_lines(built: Built) -> Iterator[str]:
    figures = {(each.case, each.window): each for each in built.accuracy if each.records >= FEW_RECORDS}
    if not figures:
        yield "Accuracy to expect: too few records to tell"
        return
    yield "Accuracy to expect, in percent right / wrong, from simulated reads of records that were left out:"
    yield f"  {'':<37}" + "".join(f"{window:>10}" for window in WINDOWS)
    for case in dict.fromkeys(case for case, _ in figures):
        found = (figures.get((case, window)) for window in WINDOWS)
        cells = (f"{each.right:.0f} /{each.wrong:3.0f}" if each else "" for each in found)
        yield f"  {case:<37}" + "".join(f"{text:>10}" for text in cells)


def _table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    replace_file(path, "".join("\t".join(cell(str(value)) for value in row) + "\n" for row in [columns, *rows]))
