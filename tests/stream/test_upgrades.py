"""Workers whose models differ, and a worker that is upgraded in the middle of a run."""

import json

import pytest

from support.released import results
from support.runs import final_alerts, put, summary, table, taxastream
from support.survey import fastq_of, fly, mixed, reads_of, stranger
from support.upgrades import copy_of_models, swap_calibrator, teach
from taxastream.store.database import KeyValues, open_store
from taxastream.store.worker import RUN_ENTRY

BUG = ("Arthropoda", "Insecta", "Hemiptera", "Pentatomidae", "Novus", "Novus cimex")


@pytest.fixture
def files(tmp_path):
    pond = put(tmp_path / "reads/pond.fastq", fastq_of(mixed(reads_of(stranger(), 30), reads_of(fly(), 12))))
    return pond, put(tmp_path / "reads/ditch.fastq", fastq_of(reads_of(stranger(1), 30)))


def test_the_calls_of_a_worker_with_another_calibrator_are_made_again(topics, files, out, tmp_path):
    swap_calibrator(model := copy_of_models(tmp_path / "models"))
    topics.feed(*files)
    topics.work("--role", "classify", "--model", model)
    topics.work("--role", "survey", "-o", out)
    for name, options in {"own": [], "other": ["--model", model]}.items():
        assert taxastream("classify", *files, "-o", tmp_path / name, *options).returncode == 0
    assert results(out)["reads"] == results(tmp_path / "own")["reads"] != results(tmp_path / "other")["reads"]
    assert summary(out)["complete"]


def test_after_an_upgrade_a_run_is_called_again_and_keeps_its_marks(topics, files, out, tmp_path):
    topics.send((b"old", files[0].read_bytes(), {"run": b"last year"}))
    topics.feed(*files)
    topics.work("-o", out)
    for folder in (out, out / "clusters"):
        with open_store(folder) as store:
            entries = KeyValues(store, "runs", RUN_ENTRY)
            entries.put("last year", entries["last year"]._replace(produced=0))
            store.commit()
    run, old = out / "runs/default", next((out / "runs").glob("last*"))
    alerts, old_reads = {each["sample"]: name for name, each in final_alerts(run).items()}, table(old / "reads.tsv")
    marks = put(run / "marks.json", json.dumps({"format": 1, "marks": {alerts["ditch"]: "seen"}})).read_bytes()

    teach(copy_of_models(tmp_path / "models"), BUG, stranger())
    upgraded = {"PYTHONPATH": str(tmp_path / "models")}
    topics.feed(later := put(tmp_path / "reads/later.fastq", fastq_of(reads_of(fly(), 15))))
    assert "an upgrade has changed the library" in topics.work("-o", out, env=upgraded)
    assert taxastream("classify", *files, later, "-o", tmp_path / "fresh", env=upgraded).returncode == 0

    found = results(run)
    assert found["alerts"].pop(alerts["pond"])[:1] == ["withdrawn"]
    assert found == results(tmp_path / "fresh")
    assert topics.alerts()[alerts["pond"]]["level"] == "withdrawn"
    assert (run / "marks.json").read_bytes() == marks
    assert (set((out / "runs").iterdir()), table(old / "reads.tsv")) == ({run, old}, old_reads)
    assert "upgrade" not in topics.work("-o", out, env=upgraded)
