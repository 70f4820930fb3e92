"""A release's messages, and its worker's OUT, on a real broker."""

import sqlite3
import time
from contextlib import closing

import pytest

from support.kafka import BrokerSettings, Topics
from support.released import OPTIONS, PARTITIONS, PREFIX, RUN, results, stored_messages
from support.runs import summary, table


def replay(topics, folder, *names):
    with topics.producer() as producer:
        for name in names:
            for each in stored_messages(folder, name):
                topic = topics.name(name.removeprefix("late_"))
                producer.send(topic, each.value, each.key, list(each.headers), each.partition).get(60)


def test_a_killed_worker_goes_on_from_its_out(kafka, released):
    settings = BrokerSettings(broker=kafka.address, prefix=PREFIX, partitions=PARTITIONS)
    topics = Topics(kafka, settings, released)
    with closing(sqlite3.connect(f"worker/clusters/runs/{RUN}/run.sqlite")) as store, store:
        store.execute("UPDATE early SET produced = ?", (time.time(),))  # or their wait would be long over
    replay(topics, released, "calls", "samples", "late_reads")
    topics.work("-o", "worker", *OPTIONS)
    assert results(released / "worker/runs" / RUN) == results(released / "worker_resumed")
    assert not (released / "worker/runs" / f"{RUN}+2").exists()


@pytest.mark.parametrize(
    "names", [("reads", "late_reads"), ("calls", "samples", "late_calls", "late_samples")], ids=["reads", "calls"]
)
def test_a_new_worker_replays_the_topics(kafka, released, names):
    with kafka.topics(released, PARTITIONS) as topics:
        replay(topics, released, *names)
        topics.work("-o", "new", *OPTIONS)
        found, expected = results(released / "new/runs" / RUN), results(released / "worker_resumed")
        assert found == expected
        assert topics.alerts().keys() == expected["alerts"].keys()
    assert "rejected" in summary(released / "new/runs/spoilt")["problems"][0]["problem"]
    assert not table(released / "new/runs/spoilt/reads.tsv")
