"""A run never mixes the calls of two models, and starts over where an upgrade has changed its own."""

import json
import shutil

import pytest

import taxastream
from support.released import OPTIONS, results
from support.runs import final_alerts, put, summary, table
from support.survey import fastq_of, fly, mixed, reads_of, stranger
from support.upgrades import change_odds, copy_of_models, swap_calibrator, teach
from taxastream.base.digests import digest
from taxastream.classify import classifier
from taxastream.cli.main import main
from taxastream.cluster import clusters
from taxastream.run.run import Run

BUG = ("Arthropoda", "Insecta", "Hemiptera", "Pentatomidae", "Novus", "Novus cimex")


def classify(*options, out="out"):
    return main(["classify", "reads", "-o", out, *map(str, options)])


def stop_early(monkeypatch, *options):
    """As a kill does that comes after the last commit of reads."""
    with monkeypatch.context() as patch:
        patch.setattr(Run, "finish", lambda run: run.write())
        classify(*options)


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(tmp_path / "reads/pond.fastq", fastq_of(mixed(reads_of(stranger(), 30), reads_of(fly(), 12))))
    put(tmp_path / "reads/ditch.fastq", fastq_of(reads_of(stranger(1), 30)))
    return tmp_path / "out"


@pytest.fixture
def model(tmp_path):
    return copy_of_models(tmp_path / "models")


@pytest.fixture
def upgrade(model, monkeypatch):
    """Makes the copy the model that ships."""
    return lambda: monkeypatch.setattr(classifier, "CLASSIFIER", model)


@pytest.mark.parametrize("change", [change_odds, swap_calibrator])
def test_a_model_of_the_user_that_has_changed_is_refused(out, model, monkeypatch, caplog, change):
    stop_early(monkeypatch, "--model", model)
    before = (out / "reads.tsv").read_bytes()
    change(model)
    assert classify("--model", model) == 2
    assert "holds a run with other weights" in caplog.text
    assert (out / "reads.tsv").read_bytes() == before
    assert classify("--model", model, out="other") == 0  # its library is still good
    assert summary(out.with_name("other"))["versions"]["model"] == summary(out)["versions"]["model"]


def test_leaving_out_the_library_option_is_no_upgrade(out, released, monkeypatch, caplog):
    monkeypatch.chdir(out.parent)
    stop_early(monkeypatch, "--library", released / "built.lib")
    assert classify() == 2
    assert "Repeat its command" in caplog.text


def test_after_an_upgrade_an_unfinished_run_is_called_again_and_keeps_its_marks(
    out, model, upgrade, monkeypatch, caplog
):
    stop_early(monkeypatch)
    alerts, events = (
        {alert["sample"]: name for name, alert in final_alerts(out).items()},
        (out / "alerts.jsonl").read_bytes(),
    )
    marks = put(out / "marks.json", json.dumps({"format": 1, "marks": {alerts["ditch"]: "seen"}})).read_bytes()
    teach(model, BUG, stranger())
    upgrade()
    assert classify() == classify(out="fresh") == 0
    assert "an upgrade has changed the library, so its reads are called again" in caplog.text

    found, fresh = results(out), results(out.with_name("fresh"))
    assert found["alerts"].pop(alerts["pond"])[:1] == ["withdrawn"]
    assert (found, list(found["alerts"])) == (fresh, [alerts["ditch"]])
    assert BUG[-1] in {row["species"] for row in table(out / "reads.tsv")}
    assert (out / "alerts.jsonl").read_bytes().startswith(events)
    assert (out / "marks.json").read_bytes() == marks
    [note] = summary(out)["notes"]
    earlier = taxastream.read_run(out / note["source"])
    assert [taxon.status for taxon in earlier.taxa] == ["novel", "novel", "known"]
    assert len(list(earlier.reads())) == 72


def test_reads_that_are_gone_by_the_upgrade_are_missed(out, model, upgrade, monkeypatch):
    stop_early(monkeypatch)
    change_odds(model)
    upgrade()
    moved = shutil.move("reads/pond.fastq", "pond.fastq")
    put(out.with_name("reads") / "later.fastq", fastq_of(reads_of(fly(), 50)))
    assert classify() == 1
    assert [each["source"] for each in summary(out)["problems"]] == ["upgrade"]
    shutil.move(moved, "reads")
    assert (classify(), summary(out)["reads"]) == (0, 122)


def test_after_an_upgrade_a_finished_run_is_left_alone_until_it_has_new_reads(out, model, upgrade, caplog):
    caplog.set_level("INFO")
    assert classify() == 0
    before = {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()}
    change_odds(model)
    upgrade()
    assert classify() == 0
    assert "has no new reads, so it stays" in caplog.text
    assert {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()} == before

    put(out.with_name("reads") / "later.fastq", fastq_of(reads_of(fly(), 50)))
    assert classify() == classify(out="fresh") == 0
    assert results(out) == results(out.with_name("fresh"))
    assert taxastream.read_run(out / summary(out)["notes"][0]["source"]).summary["reads"] == 72


def test_alerts_keep_their_ids_where_an_upgrade_gives_clusters_others(out, monkeypatch):
    stop_early(monkeypatch)
    before = final_alerts(out)
    monkeypatch.setattr(classifier, "METHOD", "another")
    monkeypatch.setattr(clusters, "new_taxon_id", lambda origin: "t" + digest(origin.encode())[1:])
    assert classify() == classify(out="fresh") == 0
    assert {name: alert["level"] for name, alert in final_alerts(out).items()} == dict.fromkeys(before, "confirmed")
    assert len(before) == 2
    assert before.keys().isdisjoint(final_alerts(out.with_name("fresh")))


@pytest.mark.parametrize("part", ["weights", "method"])
def test_a_release_s_killed_run_notices_what_that_release_did_not_record(released, model, upgrade, monkeypatch, part):
    shutil.copytree("inputs/early", "reads")
    if part == "weights":
        change_odds(model)
        upgrade()
    else:
        monkeypatch.setattr(classifier, "METHOD", "another")
    assert classify(*OPTIONS, out="killed") == 0
    [note] = summary(released / "killed")["notes"]
    assert f"the {part}" in note["note"]
    assert results(released / "killed") == results(released / "finished")
