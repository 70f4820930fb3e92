"""Each codec reads what a release stored, and writes it again to the byte."""

import json
from contextlib import closing

import numpy as np
import pytest

from support.barcodes import default_classifier
from support.released import WEBHOOK, stored_messages
from taxastream.kafka import calls_format, reads_format
from taxastream.kafka.updates_format import encode_update
from taxastream.library.library import Library
from taxastream.notify.receivers import receivers
from taxastream.store.alerts import ALERT, AlertStore, alert_json
from taxastream.store.database import KeyValues, Store, open_store
from taxastream.store.worker import PROGRESS, RUN_ENTRY, Queues


def rows(store, table):
    return sorted(store.execute(f"SELECT * FROM {table}"))


def as_released(consensus):
    return {name: value for name, value in consensus.items() if name not in ("open_ends", "reads", "others")}


@pytest.fixture
def copy():
    with closing(Store.connect(":memory:")) as store:
        store.begin()
        yield store


def test_alerts_and_deliveries(released, copy):
    with open_store(released / "finished") as store:
        old, new = AlertStore(store), AlertStore(copy)
        for alert in old.events():
            new.add_event(alert)
        assert rows(copy, "alerts") == rows(store, "alerts") != []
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
            lines = (json.loads(encode_update(update), object_hook=as_released) for update in message.updates)
            again = calls_format.encode_updates(message.run, message.made_with, list(map(json.dumps, lines)))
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
