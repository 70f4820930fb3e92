"""What a released commit stored, and that commit's own command line."""

import io
import json
import os
import pickle
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from types import SimpleNamespace

import pytest

from support.needs import PROJECT
from support.runs import final_alerts, summary, table

RELEASES = {1: "4b918fc"}  # the commit that released each format
ARCHIVES = PROJECT / "tests/released"
TOPICS = ("reads", "calls", "samples", "alerts", "rejected")
PREFIX, PARTITIONS, RUN = "released", 2, "may"  # of the archive's topics and its run on them
WEBHOOK = "http://127.0.0.1:18321/alerts"  # took the alerts of the archive's runs
OPTIONS = ["--library", "built.lib", "--samples", "inputs/sheet.csv", "--watchlist", "inputs/watchlist.txt"]


def archive_of(version):
    return ARCHIVES / f"format-{version}.tar.xz"


def release_environment(version, folder):
    """Variables under which `python -m taxastream` is the released commit, whose files go into the folder."""
    command = ["git", "-C", PROJECT, "archive", RELEASES[version], "daemon", "onnx_models"]
    if (archived := subprocess.run(command, capture_output=True)).returncode:
        pytest.skip(f"this checkout lacks commit {RELEASES[version]}")
    with tarfile.open(fileobj=io.BytesIO(archived.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return {"PYTHONPATH": os.pathsep.join(str(folder / part) for part in ("daemon", "onnx_models"))}


def unpack(version, folder):
    """Unpack the archive that released/make.py describes. Its runs then take `folder/reads` as their input."""
    with tarfile.open(archive_of(version)) as archive:
        archive.extractall(folder, filter="data")
    for name in ("finished", "killed"):
        with closing(sqlite3.connect(folder / name / "run.sqlite")) as store, store:
            moved = json.dumps([str(folder.resolve() / "reads")])
            store.execute("""UPDATE run SET value = ? WHERE shelf = 'identity' AND key = '"input"'""", (moved,))
    return folder


def stored_messages(folder, topic):
    """With the fields of aiokafka's records."""
    fields = ("partition", "timestamp", "key", "value", "headers")
    messages = pickle.loads((folder / "messages" / f"{topic}.pickle").read_bytes())
    return [SimpleNamespace(offset=at, **dict(zip(fields, each, strict=True))) for at, each in enumerate(messages)]


def results(out):
    """What a run found, without its times, and without the surprise, which rests on the release's forecaster."""
    return {
        "reads": sorted((out / "reads.tsv").read_text("utf-8").splitlines()),
        "taxa": [row | {"surprise": None} for row in table(out / "taxa.tsv")],
        "consensus": (out / "consensus.fasta").read_text(),
        "alerts": {
            name: [alert[field] for field in ("level", "reads", "summary", "lineage", "consensus", "links")]
            for name, alert in final_alerts(out).items()
        },
        "summary": {name: summary(out)[name] for name in ("complete", "by_status", "problems", "samples")},
    }
