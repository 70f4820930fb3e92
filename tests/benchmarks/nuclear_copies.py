"""Real nuclear copies of COI in a simulated run: which of the checks flag them, and which flag real relatives.

usage: python tests/benchmarks/nuclear_copies.py [SEED]

Each copy is in four samples with its species' most typical barcode, at a fiftieth of its reads.
For the control, a real barcode 2 to 12% from another takes the copy's place, and comes and goes by itself.
"""

import random
import sys
from collections import Counter, defaultdict
from pathlib import Path

import edlib

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.barcodes import batch_of, default_classifier
from support.needs import SHARED
from support.references import read_sintax
from support.runs import table
from support.survey import FORECASTER, mixed, sequenced, survey
from taxastream.forecast.surprise import surprises
from taxastream.references.formats import read_fasta
from taxastream.survey.checks import MOST_SURPRISE

FOLDER, DEPTHS, CONTROLS = SHARED / "data/reference", (600, 900, 1500, 2500), 40
CHECKS = {"decay": {"decay"}, "stop or frameshift": {"stop_codons", "frameshift"}, "company": {"nuclear_copy"}}


def apart(one, other):
    short, long = sorted((one, other), key=len)
    return edlib.align(short, long, "HW")["editDistance"] / len(short)


def folmer_part(sequence):
    start, end = default_classifier().align(batch_of([sequence])).read_span[0]
    return sequence[start:end]


def failed_checks(rare, abundant, counts):
    """The checks that the rare sequence fails where it has most reads, or None if it has no row."""
    options = {"error": 0.003, "indel_share": 0}
    templates = ([abundant] * depth + [rare] * count for depth, count in zip(DEPTHS, counts, strict=True))
    result = survey(mixed(*(sequenced(each, sample=f"s{at}", seed=at, **options) for at, each in enumerate(templates))))
    own = [each for each in result.taxa if apart(each.otu.barcode.sequence, rare) < 0.005]
    return {check.name for check in max(own, key=lambda each: each.otu.reads).failed} if own else None


def report(title, outcomes):
    counts = Counter(name for failed in outcomes if failed for name, own in CHECKS.items() if failed & own)
    counts["any"] = sum(bool(failed & set.union(*CHECKS.values())) for failed in outcomes if failed)
    print(
        title,
        len(outcomes),
        f"no row {outcomes.count(None)}",
        *(f"{name} {counts[name]}" for name in (*CHECKS, "any")),
        sep="\t",
    )


def main(seed=0):
    rng, genera = random.Random(int(seed)), defaultdict(list)
    for record in (each for name in ("coi", "world") for each in read_sintax(FOLDER / f"{name}.fasta.gz")):
        if set(record.sequence) <= set("ACGT") and len(record.sequence) > 600:
            genera[record.lineage[-2]].append(record)
    real = {row["id"] for row in table(FOLDER / "numts.tsv") if row["kind"] == "numt"}
    outcomes = []
    for record in (each for each in read_sintax(FOLDER / "numts.fasta.gz") if each.name in real):
        copy, kin = folmer_part(record.sequence), genera[record.lineage[-2]]
        own = [each for each in kin if each.lineage[-1] == record.lineage[-1]] or kin
        source = min((each.sequence for each in own), key=lambda one: sum(apart(one, each.sequence) for each in own))
        outcomes.append(failed_checks(copy, folmer_part(source), [depth // 50 for depth in DEPTHS]))
        print(record.name, f"{apart(copy, source):.1%}", outcomes[-1], file=sys.stderr)
    report("Nuclear copies", outcomes)
    for kind in ("numt", "coi_like"):
        names = {row["id"] for row in table(FOLDER / "numts.tsv") if row["kind"] == kind}
        own = [each.sequence for each in read_sintax(FOLDER / "numts.fasta.gz") if each.name in names]
        scores = surprises(FORECASTER, own, default_classifier().align(batch_of(own)))
        print(
            f"The surprise alone, of {kind}",
            len(own),
            sum(each.bits > MOST_SURPRISE for each in scores if each),
            sep="\t",
        )

    folder, outcomes = SHARED / "data/benchmark/tune", []
    truth = {row["read_id"]: row for row in table(folder / "truth.tsv") if row["kind"] == "new_species"}
    for name, sequence in read_fasta(folder / "clean.fasta.gz"):
        kin = [each.sequence for each in genera[truth[name]["genus"]][:40]] if name in truth else []
        if len(outcomes) < CONTROLS and (near := [each for each in kin if 0.02 < apart(sequence, each) < 0.12]):
            counts = [25, *(rng.choice([0, round(10 ** rng.uniform(1, 2.3))]) for _ in DEPTHS[1:])]
            outcomes.append(failed_checks(sequence, near[0], rng.sample(counts, len(counts))))
    report("Real relatives", outcomes)


if __name__ == "__main__":
    main(*sys.argv[1:])
