"""Each codec reads what a release stored, and writes it again to the byte."""

import json
import shutil
from contextlib import closing

import numpy as np
import pytest

from support.barcodes import default_classifier
from support.released import OPTIONS, WEBHOOK, stored_messages
from taxastream.cli.main import main
from taxastream.cluster.storage import Edits
from taxastream.kafka import calls_format, reads_format
from taxastream.kafka.updates_format import encode_update
from taxastream.library.library import Library
from taxastream.notify.receivers import receivers
from taxastream.store.alerts import ALERT, AlertStore, alert_json
from taxastream.store.clusters import ClusterStore
from taxastream.store.database import KeyValues, Store, open_store
from taxastream.store.otus import SurveyStore
from taxastream.store.worker import PROGRESS, RUN_ENTRY, Queues


def rows(store, table):
    return sorted(store.execute(f"SELECT * FROM {table}"))


def states(store):
    """Without the padding, which the release left as it was in memory."""
    return [(*key, state[:154], centre) for *key, state, centre in rows(store, "survey_clusters")]


@pytest.fixture
def copy():
    with closing(Store.connect(":memory:")) as store:
        store.begin()
        yield store


@pytest.mark.parametrize("out", ["killed", "worker/clusters/runs/may"])
def test_clusters(released, copy, out):
    with open_store(released / out) as store:
        clusters = ClusterStore(store)
        for sample in clusters.samples():
            edits = Edits(sample)
            edits.clusters = clusters.clusters(sample)
            for row in edits.clusters[0]:
                serial = int(row["serial"])
                edits.reads[serial] = clusters.kept_reads(sample, serial)
                assert 0 < len(edits.reads[serial]) == row["kept"] <= row["reads"] < row["review_at"]
                if row["used"]:
                    edits.drafts[serial] = clusters.draft(sample, serial)
            ClusterStore(copy).apply([edits])
        assert states(copy) == states(store) != []
        for table in ("survey_drafts", "survey_reads"):
            assert rows(copy, table) == rows(store, table) != []


def test_a_new_run_stores_the_clusters_that_the_release_did(released):
    shutil.copytree("inputs/early", "reads")
    assert main(["classify", "reads", "-o", "new", *OPTIONS]) == 0
    with open_store(released / "new") as new, open_store(released / "finished") as old:
        assert states(new) == states(old)
        assert rows(new, "survey_reads") == rows(old, "survey_reads")


def test_otus_alerts_and_deliveries(released, copy):
    with open_store(released / "finished") as store:
        old, new = SurveyStore(store), SurveyStore(copy)
        for sample in old.samples():
            for final in (False, True):
                for otu in old.otus(sample, final):
                    new.put_otu(otu, final)
        for alert in old.events():
            new.add_event(alert)
        for table in ("survey_findings", "alerts"):
            assert rows(copy, table) == rows(store, table) != []
        [webhook] = receivers(WEBHOOK, None, None)
        assert AlertStore(store).delivered() == {webhook.key: len(old.events())}
        lines = (released / "finished/alerts.jsonl").read_text().splitlines()
        assert [json.dumps(webhook.body(alert)) for alert in old.events()] == lines


@pytest.mark.parametrize(
    ("out", "table", "codec"),
    [
        ("worker", "runs", RUN_ENTRY),
        ("worker/runs/may", "updates", PROGRESS),
        ("worker/clusters/runs/may", "counts", PROGRESS),
    ],
)
def test_a_workers_records(released, copy, out, table, codec):
    with open_store(released / out) as store:
        for key, value in KeyValues(store, table, codec).items():
            KeyValues(copy, table, codec).put(key, value)
        assert rows(copy, "run") == [row for row in rows(store, "run") if row[0] == table] != []


def test_messages_of_calls_samples_and_alerts(released):
    encoder = calls_format.Encoder(Library.load(released / "built.lib", default_classifier().model.version).taxonomy)
    with open_store(released / "worker/clusters/runs/may") as store:
        waiting = [Queues(store).take_waiting(each) for each in Queues(store).waiting("Ditch")]
    values = [each.value for topic in ("calls", "late_calls", "samples") for each in stored_messages(released, topic)]
    kinds = set()
    for value in values + waiting:
        message = calls_format.decode(value)
        if message.called:
            again = encoder.calls(message.run, message.called)
        elif message.updates:
            again = calls_format.encode_updates(
                message.run, message.made_with, list(map(encode_update, message.updates))
            )
        else:
            again = calls_format.encode_problem(message.run, *next(iter(message.problems.items())))
        kinds.add((bool(message.called), bool(message.updates)))
        assert again == value
    assert (len(kinds), len(waiting)) == (3, 1)
    for message in stored_messages(released, "alerts"):
        assert alert_json(ALERT.decode(json.loads(message.value))).encode() == message.value


def test_messages_of_reads_get_the_numbers_under_which_the_release_counted_them(released):
    [rejected], spans = stored_messages(released, "rejected"), set()
    for message in stored_messages(released, "reads"):
        if message.value != rejected.value:
            spans.update(reads_format.decode(message, "any topic").spans)
    calls = (calls_format.decode(each.value).called for each in stored_messages(released, "calls"))
    assert spans == {span for called in calls if called for span in called.spans}
    assert np.sum([span.reads for span in spans]) == 105
