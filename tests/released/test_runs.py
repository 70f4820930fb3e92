"""Runs that a release stored open whole, and go on as they would have under that release."""

import json
import shutil
import zipfile

import pytest

import taxastream
from support.released import OPTIONS, results
from support.runs import final_alerts, table
from taxastream.cli.main import main


def classify(out, *halves):
    for half in halves:
        shutil.copytree(f"inputs/{half}", "reads", dirs_exist_ok=True)
    assert main(["classify", "reads", "-o", out, *OPTIONS]) == 0


@pytest.mark.parametrize("name", ["finished", "killed", "worker", "worker/runs/may"])
def test_a_run_opens_in_python(released, name):
    run, rows = taxastream.read_run(name), table(released / name / "taxa.tsv")
    assert [(taxon.id, taxon.sample, str(taxon.reads), len(taxon.consensus)) for taxon in run.taxa] == [
        (row["taxon_id"], row["sample"], row["reads"], 658) for row in rows
    ]
    assert {alert.id: vars(alert) | {"time": None} for alert in run.alerts} == final_alerts(released / name) != {}
    assert len(list(run.reads())) == run.summary["reads"] > 90


def test_the_same_command_leaves_a_finished_run_as_it_is(released):
    names = ("reads.tsv", "taxa.tsv", "consensus.fasta", "alerts.jsonl", "marks.json", "exports/counts.tsv")
    before = [(released / "finished" / name).read_bytes() for name in names]
    classify("finished", "early")
    assert [(released / "finished" / name).read_bytes() for name in names] == before


def test_a_killed_run_ends_as_a_finished_one(released):
    classify("killed", "early")
    assert results(released / "killed") == results(released / "finished")


@pytest.mark.parametrize("name", ["finished", "killed"])
def test_a_run_goes_on_with_more_reads(released, name):
    out = released / name
    events = (out / "alerts.jsonl").read_bytes()
    classify(name, "early", "late")
    assert results(out) == results(released / "resumed")
    assert (out / "alerts.jsonl").read_bytes().startswith(events)
    [(alert, mark)] = json.loads((released / "resumed/marks.json").read_bytes())["marks"].items()
    assert f'"{alert}":"{mark}"' in (out / "report.html").read_text("utf-8")


def test_a_new_run_writes_what_the_release_wrote(released):
    classify("new", "early")
    new, old = released / "new", released / "finished"
    assert results(new) == results(old)
    for path in [old / "exports/counts.tsv", *(old / "exports/kraken").iterdir()]:
        assert (new / path.relative_to(old)).read_bytes() == path.read_bytes()
    biom, dwc = "exports/counts.biom", "exports/darwin-core.zip"
    for part in ("rows", "columns", "data"):
        assert json.loads((new / biom).read_bytes())[part] == json.loads((old / biom).read_bytes())[part]
    for part in ("meta.xml", "occurrence.txt"):
        assert zipfile.Path(new / dwc, part).read_bytes() == zipfile.Path(old / dwc, part).read_bytes()
