"""How well the surprise tells real barcodes from simulated pseudogenes of them, beside the stop-codon check.

usage: python tests/benchmarks/pseudogenes.py [--set tune|test] [--limits BITS...]
"""

import argparse
import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from taxastream.forecast.model import Forecaster

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.barcodes import batch_of, default_classifier
from support.needs import SHARED
from support.pseudogenes import KINDS
from support.references import read_sintax
from taxastream.cluster.consensus import Consensus
from taxastream.cluster.frameshifts import stretches
from taxastream.forecast.surprise import surprises
from taxastream.references.formats import Record, read_fasta
from taxastream.sequence.taxonomy import RANKS
from taxastream.survey import checks
from taxastream_training.forecaster.corpus import TEST, TRAINING, VALIDATION, family_part

SURPRISE, STOP, STOP_OR_SHIFT = range(3)  # the columns that `judged` gives
LEAST_SPECIES = 30  # of a phylum that has a row of its own


def judged(records, sequences):
    """For each sequence: its surprise, whether it has a stop, and whether it has a stop or a frameshift."""
    alignment, rows = default_classifier().align(batch_of(sequences)), []
    for row, (record, sequence, found) in enumerate(
        zip(records, sequences, surprises(Forecaster(), sequences, alignment), strict=True)
    ):
        own = alignment.only(np.array([row]))
        consensus = Consensus(sequence, sequence, sequence, own.codes[0], 0, (), stretches(sequence, own), 0)
        stop = not checks.stop_codons(consensus, record.lineage).passed
        rows.append((found.bits if found else np.nan, stop, stop or not checks.frameshift(consensus).passed))
    rows = np.array(rows)
    return rows[~np.isnan(rows[:, SURPRISE])]  # what is not aligned raises no alert


def compare(title, records, limits, part=slice(None)):
    rng = np.random.default_rng(0)
    real = judged(records, [record.sequence[part] for record in records])
    sound = real[real[:, STOP_OR_SHIFT] == 0]
    print(f"\n{title}: {len(real)}, of which {len(sound)} have no stop or frameshift")
    print(
        "", "copies", "AUC: surprise", "stop codons", "stop or frameshift", *(f"% over {at}" for at in limits), sep="\t"
    )
    print("real, no stop or frameshift", len(sound), "", "", "", *_over(sound, limits), sep="\t")
    for kind, make in KINDS.items():
        copies = judged(records, [make(record.sequence[part], rng) for record in records])
        for name, one, other in (
            (kind, real, copies),
            ("  with no stop or frameshift", sound, copies[copies[:, STOP_OR_SHIFT] == 0]),
        ):
            both, truth = np.vstack([one, other]), [0] * len(one) + [1] * len(other)
            areas = [f"{roc_auc_score(truth, column):.3f}" for column in both.T]
            print(name, len(other), *areas, *_over(other, limits), sep="\t")


def by_group(records, limits):
    """Real barcodes that pass the other checks, and that a limit would keep from being confirmed."""
    groups = defaultdict(list)
    for record in records:
        phylum, kind, *_ = record.lineage
        groups[kind if kind in ("Insecta", "Arachnida") else phylum].append(record)
    for name in [name for name, own in groups.items() if len(own) < LEAST_SPECIES]:
        groups["other phyla"] += groups.pop(name)
    print(
        "\nA barcode of each species of held-out families",
        "species",
        "median",
        *(f"% over {at}" for at in limits),
        sep="\t",
    )
    sound = {}
    for name, own in sorted(groups.items()):
        rows = judged(own, [record.sequence for record in own])
        sound[name] = rows[rows[:, STOP_OR_SHIFT] == 0]
    for name, rows in {**sound, "all": np.vstack(list(sound.values()))}.items():
        print(name, len(rows), f"{np.median(rows[:, SURPRISE]):.0f}", *_over(rows, limits), sep="\t")


def _over(rows, limits):
    return [f"{100 * np.mean(rows[:, SURPRISE] > limit):.2f}" for limit in limits]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", default="tune", choices=["tune", "test"])
    parser.add_argument("--limits", type=float, nargs="+", default=[checks.MOST_SURPRISE])
    given = parser.parse_args()
    folder = SHARED / "data/benchmark" / given.set
    sequences = dict(read_fasta(folder / "clean.fasta.gz"))
    with (folder / "truth.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    records = [Record(row["kind"], tuple(row[rank] for rank in RANKS), sequences[row["read_id"]]) for row in rows]
    new_genera = [record for record in records if record.name == "new_genus"]
    compare("Unseen genera", new_genera, given.limits)
    compare("Their last 313 bases", new_genera, given.limits, slice(-313, None))
    held_out = [record for record in records if family_part(record) != TRAINING]
    compare("Families that training lacked", held_out, given.limits)
    part = VALIDATION if given.set == "tune" else TEST
    references = (each for name in ("coi", "world") for each in read_sintax(SHARED / f"data/reference/{name}.fasta.gz"))
    by_group({record.lineage: record for record in references if family_part(record) == part}.values(), given.limits)


if __name__ == "__main__":
    main()
