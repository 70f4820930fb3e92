import csv
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.barcodes import ANIMALS, barcode_of, default_classifier, sintax
from support.runs import put
from taxastream.cli.main import main
from taxastream.references.formats import Record
from taxastream.references.synthetic import relative_of
from taxastream_training import features
from taxastream_training.paper import FIGURE_5
from taxastream_training.studies.classifier import experiments
from taxastream_training.studies.classifier.report import genus_distances
from taxastream_training.studies.classifier.samples import GENERA, OTHER_CLASSES, Pool

EACH = 29  # barcodes of a genus


@pytest.fixture(scope="module")
def records():
    rng = np.random.default_rng(0)
    return [
        (("Chordata", "Mammalia", "Rodentia", "Muridae", genus, f"{genus} unus"), relative_of(ancestor, 0.01, rng))
        for genus in (*GENERA, *OTHER_CLASSES, "Castor")
        for ancestor in [relative_of(barcode_of(ANIMALS[0]), 0.12, rng)] * EACH
    ]


@pytest.fixture(scope="module")
def pool(records):
    """Of each barcode, a copy and a shorter copy."""
    copies = [Record("", lineage, sequence[:end]) for lineage, sequence in records for end in (658, 658, 600)]
    return Pool.of(copies, default_classifier().model.profile)


@given(st.integers(0, 1000))
def test_a_split_has_the_papers_sizes_and_shares_no_sequence(pool, seed):
    split = pool.split(seed)
    parts = split.training, split.test, split.spare, split.other_training, split.other_test
    assert list(map(len, parts)) == [278, 118, 15 * EACH - 396, 20, 8]
    assert set(pool.genera[split.training]) == set(pool.genera[split.test]) == set(GENERA)
    for one, other in combinations([{pool.records[row].sequence[:600] for row in part} for part in parts], 2):
        assert not one & other


def test_genetic_distances_are_mean_shares_of_differing_bases(pool):
    first, second = ([pool.codes[row] for row in pool.rows([genus])] for genus in GENERA[:2])
    within = np.mean([one != other for one, other in combinations(first, 2)])
    between = np.mean([one != other for one in first for other in second])
    np.testing.assert_allclose(genus_distances(pool)[0, :2], [100 * within, 100 * between], rtol=0.02)


def test_each_row_of_table_1_goes_on_from_the_choice_above_and_ends_at_figure_5():
    cells = experiments.cells()
    assert len(cells) == 20
    assert cells["kernels", 64] == cells["kernel_size", 2] == cells["pool_size", 2]
    assert cells["pool_size", 3] == cells["convolutions", 1]
    assert cells["dropout", 0.4] == FIGURE_5


def test_one_command_writes_every_table_and_plot_and_resumes(records, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(features, "ANCHORS", 1)
    monkeypatch.setattr(
        "taxastream_training.studies.classifier.cells", lambda: dict(list(experiments.cells().items())[:1])
    )
    out, references = tmp_path / "study", put(tmp_path / "references.fasta", sintax(records))
    command = ["train", "study", str(references), "-o", str(out), "--seeds", "1", "--steps", "1"]
    assert main(command) == 0
    report = (out / "report.md").read_text()
    for plot in ("accuracy", "sweep", "cosines", "distances", "bases"):
        assert f"({plot}.png)" in report
        assert (out / f"{plot}.png").read_bytes().startswith(b"\x89PNG")
    with (out / "accuracy.tsv").open() as table:
        rows = {row["Method"]: row for row in csv.DictReader(table, delimiter="\t")}
    assert (rows["Linear SVM"]["Paper, %"], rows["Linear SVM"]["Mean, %"]) == ("43", "100.0")
    assert float(rows["CNN"]["Mean, %"]) < 90  # after one step

    caplog.clear()
    assert main(command) == 0
    assert "Running" not in caplog.text
    assert (out / "report.md").read_text() == report


def test_references_without_a_genus_are_refused_by_its_name(records, tmp_path, caplog):
    references = put(tmp_path / "references.fasta", sintax(records[EACH:]))
    assert main(["train", "study", str(references), "-o", str(tmp_path / "study")]) == 1
    assert "barcodes of each of Rattus" in caplog.text
    assert not (tmp_path / "study").exists()
