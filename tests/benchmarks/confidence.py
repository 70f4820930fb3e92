"""Stated confidence beside how often the name is right, by kind of animal and by primer window.

The Folmer window has the benchmark's r10 reads; the others are cut from its barcodes, with 0.3% error. Species that the
library has and animals that it lacks weigh the same, as the calibrator assumes. Bars are 95% intervals.

usage: python tests/benchmarks/confidence.py LIBRARY PLOT.png [tune|test]
"""

import random
import runpy
import sys
from pathlib import Path
from typing import NamedTuple

import dnaio
import numpy as np
from matplotlib.figure import Figure
from scipy.stats import binomtest

sys.path.insert(0, str(Path(__file__).parents[1]))

import taxastream
from support.needs import SHARED
from support.runs import table
from taxastream.align.alignment import START
from taxastream.align.profile import Profile, align_reads
from taxastream.classify.model import PROFILE
from taxastream.sequence.batch import ReadBatch
from taxastream.sequence.coi import WINDOWS
from taxastream_models import CLASSIFIER

ANIMALS = {
    "Insects": {"Insecta"},
    "Vertebrates": {"Actinopterygii", "Amphibia", "Aves", "Elasmobranchii", "Holocephali", "Mammalia", "Reptilia"},
    "Molluscs": {"Mollusca"},
    "Crustaceans": {"Branchiopoda", "Copepoda", "Ichthyostraca", "Malacostraca", "Ostracoda", "Thecostraca"},
}
EDGES = [0.5, 0.8, 0.9, 0.97, 1.01]
LEAST_READS = 10  # of a point in the plot


class Named(NamedTuple):
    """A read that got a name."""

    truth: dict[str, str]
    confidence: float
    right: bool
    weight: float


def reads_by_window(folder):
    """The name of each window, and the ids, sequences and qualities of its reads."""
    with dnaio.open(folder / "r10.fastq.gz") as file:
        yield "Folmer", *zip(*((read.id, read.sequence, read.qualities) for read in file), strict=True)
    with dnaio.open(folder / "clean.fasta.gz") as file:
        ids, barcodes = zip(*((record.id, record.sequence) for record in file), strict=True)
    alignment = align_reads(ReadBatch.of("", ids, barcodes), Profile.load(CLASSIFIER / PROFILE))
    leads, rng = alignment.read_span[:, START] - alignment.profile_span[:, START], random.Random(0)
    add_errors = runpy.run_path(SHARED / "tools/simulate.py")["add_errors"]
    for name, window in list(WINDOWS.items())[1:]:
        cuts = np.maximum(leads[:, None] + window, 0)
        reads = [
            add_errors(barcode[slice(*cut)], 0.003, False, rng) for barcode, cut in zip(barcodes, cuts, strict=True)
        ]
        yield name, ids, reads, [chr(33 + 25) * len(read) for read in reads]


def named(library, truth, ids, sequences, qualities):
    known = np.mean([truth[read]["kind"] == "known" for read in ids])
    for read, call in zip(ids, library.classify(sequences, qualities), strict=True):
        if call.name:
            right = all(name in ("", truth[read][rank]) for rank, name in call.lineage.items())
            weight = 0.5 / (known if truth[read]["kind"] == "known" else 1 - known)
            yield Named(truth[read], call.confidence, right, weight)


def point(stated, right, weights):
    """The mean stated confidence, the share of names that are right, and that share's interval."""
    found, count = np.average(right, weights=weights), round(weights.sum() ** 2 / np.square(weights).sum())
    return np.average(stated, weights=weights), found, *binomtest(round(found * count), count).proportion_ci()


def draw(axes, title, rows):
    stated, right, weights = np.array([(row.confidence, row.right, row.weight) for row in rows]).T
    bins = np.digitize(stated, EDGES)
    full = [bins == number for number in np.flatnonzero(np.bincount(bins) >= LEAST_READS)]
    x, y, low, high = 100 * np.array([point(stated[some], right[some], weights[some]) for some in full]).T
    axes.axline((100, 100), slope=1, color="0.7", linewidth=1)
    axes.errorbar(x, y, [np.maximum(y - low, 0), np.maximum(high - y, 0)], fmt="o", markersize=4)
    axes.set(title=f"{title}, {len(rows):,} reads", xlim=(55, 102), ylim=(35, 102))
    print(title, len(rows), *(f"{100 * each:.1f}" for each in point(stated, right, weights)), sep="\t")


def main(library, plot, benchmark="tune"):
    folder, library = SHARED / "data/benchmark" / benchmark, taxastream.open_library(library)
    truth = {row["read_id"]: row for row in table(folder / "truth.tsv")}
    windows = {name: list(named(library, truth, *reads)) for name, *reads in reads_by_window(folder)}
    figure = Figure((12, 5.2), layout="constrained")
    top, bottom = figure.subplots(2, len(windows), sharex=True, sharey=True)
    print("of", "reads", "stated", "right", "low", "high", sep="\t")
    rest = windows["Folmer"]
    for axes, (name, taxa) in zip(top, ANIMALS.items(), strict=False):
        draw(axes, name, [row for row in rest if taxa & set(row.truth.values())])
        rest = [row for row in rest if not taxa & set(row.truth.values())]
    draw(top[-1], "Other animals", rest)
    for axes, (name, rows) in zip(bottom, windows.items(), strict=True):
        draw(axes, name, rows)
    figure.supxlabel("Stated confidence, %")
    figure.supylabel("Names that are right, %")
    figure.savefig(plot, dpi=80)


if __name__ == "__main__":
    main(*sys.argv[1:])
