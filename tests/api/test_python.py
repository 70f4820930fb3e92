import doctest
import json
import subprocess
import sys

import dnaio
import pytest

import taxastream
from support.barcodes import barcode_of
from support.needs import PROJECT
from support.runs import fastq, put
from taxastream.cli.main import main


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("api") / "taxastream-demo"
    assert main(["demo", "--exit", "-o", str(out)]) == 0
    return out


@pytest.fixture(scope="module")
def default():
    return taxastream.open_library(device="cpu")


def test_the_examples_in_the_manual(demo, monkeypatch):
    monkeypatch.chdir(demo.parent)
    result = doctest.testfile(str(PROJECT / "docs/python.md"), module_relative=False)
    assert result.attempted > 10
    assert not result.failed


def test_calls_are_those_of_the_command(demo, default):
    records = [record for path in sorted(demo.glob("*/*.fastq")) for record in dnaio.open(path)]
    calls = default.classify((each.sequence for each in records), (each.qualities for each in records))
    rows = {read.id: read for read in taxastream.read_run(demo).reads()}
    assert len(calls) == len(rows) > 2000
    for record, call in zip(records, calls, strict=True):
        row = rows[record.id]
        assert (call.status, call.lineage, call.nearest, call.reason) == (
            row.status,
            row.lineage,
            row.nearest,
            row.reason,
        )
        assert call.similarity == pytest.approx(row.similarity, abs=6e-4)


def test_untidy_and_empty_sequences(default):
    bee = barcode_of("Apis mellifera")
    clean, wrapped, empty = default.classify([bee, f" {bee[:60]}\r\n{bee[60:].lower()}\n", ""])
    assert clean == wrapped
    assert (empty.status, empty.reason, empty.name, empty.similarity) == ("unusable", "too_short", "", None)
    assert default.classify([]) == []


def test_wrong_calls_are_refused(default, tmp_path):
    with pytest.raises(TypeError, match="list of sequences"):
        default.classify("ACGT")
    with pytest.raises(ValueError, match="index 1 and its qualities"):
        default.classify(["AC", "ACGT"], ["II", "II"])
    with pytest.raises(ValueError, match="shorter"):
        default.classify(["AC", "AC"], ["II"])
    with pytest.raises(taxastream.TaxastreamError, match="no library"):
        taxastream.open_library(tmp_path / "none.lib")
    with pytest.raises(taxastream.TaxastreamError, match="not the OUT of a run"):
        taxastream.read_run(tmp_path)
    put(tmp_path / "summary.json", json.dumps({"format": 2}))
    with pytest.raises(taxastream.TaxastreamError, match="format 2"):
        taxastream.read_run(tmp_path)


def test_names_come_back_as_they_went_in_from_a_run_of_calls_only(tmp_path):
    ids = ["=1+1", '"quoted"', "it's", "é"]
    reads = put(tmp_path / "-pond.fastq", fastq((name, "ACGT") for name in ids))
    assert main(["classify", str(reads), "-o", str(tmp_path / "out"), "--calls-only"]) == 0
    run = taxastream.read_run(str(tmp_path / "out"))
    assert [(read.id, read.sample) for read in run.reads()] == [(name, "-pond") for name in ids]
    assert run.taxa == run.alerts == []


def test_help_imports_nothing_heavy():
    code = "import sys, taxastream.cli.main, taxastream.cli.classify; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
