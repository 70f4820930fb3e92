import runpy

import dnaio
import numpy as np
import pytest

from support.barcodes import batch_of, calls_of, default_classifier
from support.needs import SHARED
from support.runs import table
from taxastream.classify.calls import ANIMAL_STATUSES, Status
from taxastream.classify.classifier import Classifier
from taxastream.sequence.taxonomy import RANKS


@pytest.fixture(scope="module", params=["built", "default"])
def classifier(request):
    return Classifier.open(request.getfixturevalue("library")) if request.param == "built" else default_classifier()


def called(classifier, *paths):
    """The calls, and each read's names by rank."""
    records = [record for path in paths for record in dnaio.open(path)]
    qualities = [record.qualities for record in records] if records[0].qualities else ()
    calls = calls_of(batch_of([record.sequence for record in records], qualities), classifier)
    lineages = (dict(zip(RANKS, classifier.taxonomy.lineage(taxon), strict=True)) for taxon in calls.taxon)
    return calls, dict(zip((record.id for record in records), lineages, strict=True))


@pytest.mark.parametrize(("platform", "most_error"), [("r10", 18), ("r9", 20), ("leray", 18.5)])
def test_accuracy_on_the_tuning_set(data, classifier, platform, most_error):
    scoring = runpy.run_path(SHARED / "tools/score.py")
    calls, names = called(classifier, data / f"benchmark/tune/{platform}.fastq.gz")
    truth = scoring["load"](data / "benchmark/tune/truth.tsv")
    figures = scoring["score"](truth, names)
    assert figures["species_error"] <= most_error
    assert figures["new_species_genus_right"] >= 62
    assert figures["new_species_genus_wrong"] <= 3

    # Of the reads that are named above the species, as many are right as their confidence says.
    higher = np.flatnonzero((calls.status != Status.KNOWN) & ~np.isnan(calls.confidence))
    right = [all(name in ("", truth[read][rank]) for rank, name in ranks.items()) for read, ranks in names.items()]
    assert np.mean(np.array(right)[higher]) == pytest.approx(calls.confidence[higher].mean(), abs=0.04)


def test_fish_reads_with_14_percent_error(data, classifier):
    folder = data / "reads/r9_fish_3species_trimmed"
    _, names = called(classifier, *folder.glob("*.fastq.gz"))
    pairs = [(names[row["read_id"]], row["expected_species"]) for row in table(folder / "truth.tsv")]
    assert np.mean([ranks["family"] == "Gadidae" for ranks, _ in pairs]) >= 0.85
    assert np.mean([ranks["genus"] == species.split()[0] for ranks, species in pairs]) >= 0.7
    wrong = [ranks["genus"] not in ("", true.split()[0]) or ranks["species"] not in ("", true) for ranks, true in pairs]
    assert np.mean(wrong) < 0.02


def test_other_genes_are_off_target(data, classifier):
    for path in (data / "reads/offtarget").iterdir():
        calls, _ = called(classifier, path)
        assert np.isin(calls.status, ANIMAL_STATUSES).mean() < 0.01, path.name


def test_coi_of_other_kingdoms_is_off_target(data, classifier):
    decoys, _ = called(classifier, data / "reference/decoys.fasta.gz")
    assert np.isin(decoys.status, ANIMAL_STATUSES).mean() < 0.01
    # This water sample is mostly fungi and protists that no decoy is near.
    water, _ = called(classifier, data / "reads/r9_msi_leray/s1.fastq.gz")
    assert (water.status == Status.NOVEL).mean() < 0.02
