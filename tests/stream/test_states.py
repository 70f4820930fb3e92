"""From clusters in one place to tables in another, without a broker."""

import random
from contextlib import closing
from dataclasses import replace

import pytest

from support.runs import final_alerts, summary, table
from support.survey import fly, mixed, reads_of, stranger
from taxastream.base.settings import ClassifierSettings, SurveySettings
from taxastream.kafka.broker import TOPICS, Topic
from taxastream.kafka.calls_format import Called, CallsMessage, decode
from taxastream.kafka.cluster_state import TURN_SECONDS, ClusterState
from taxastream.kafka.deduplicator import Span
from taxastream.kafka.reloader import Reloader
from taxastream.kafka.routes import Routes
from taxastream.kafka.runs import Runs
from taxastream.kafka.state import Setup
from taxastream.kafka.table_state import TableState
from taxastream.metrics import Metrics
from taxastream.reads.samples import SampleSheet
from taxastream.sequence.batch import ReadBatch
from taxastream.store.database import open_store
from taxastream.store.worker import RunEntry
from taxastream.web.answers import Answers

SIZE, MESSAGES = 12, 8


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    routes, out = Routes({name: Topic(name, name, 1) for name in TOPICS}, SampleSheet()), tmp_path_factory.mktemp("out")
    return Setup(Reloader(ClassifierSettings(), Metrics()), routes, SurveySettings(), {}, Metrics(), Answers(out))


@pytest.fixture(scope="module")
def fed(setup):
    """One file's messages, as `feed` numbers them."""
    reads, classifier = mixed(reads_of(stranger(), 64), reads_of(fly(), 32)), setup.reloader.classifier
    messages = []
    for start in range(0, SIZE * MESSAGES, SIZE):
        _, bases, qualities = zip(*reads[start : start + SIZE], strict=True)
        batch = ReadBatch.of("pond", [f"r{start + at}" for at in range(SIZE)], bases, qualities)
        alignment = classifier.align(batch)
        span = Span("file", start, start + SIZE, SIZE, ("file", start - 1) if start else None)
        calls = classifier.call(batch, alignment)
        called = Called(batch, calls, alignment.stated_error, [span], classifier.versions, sequences=True)
        messages.append(CallsMessage("run", called, {}, [], {}))
    return messages


@pytest.fixture
def clustered(setup, fed, tmp_path_factory):
    def clustered(times, finished=True):
        """The updates of a new worker that gets the messages with these numbers at these times."""
        with closing(ClusterState(setup, tmp_path_factory.mktemp("clusters"), "run", RunEntry(), 0, False)) as state:
            for number, produced in times:
                assert not state.add(fed[number], 0, produced)
            state.conclude(finished)
            return [decode(message.value) for message in state.results()]

    return clustered


@pytest.fixture
def tabled(setup, fed, tmp_path_factory):
    def tabled(updates):
        out = tmp_path_factory.mktemp("out")
        with closing(
            TableState(replace(setup, out=Answers(out)), out / "runs/run", "run", RunEntry(), 0, False)
        ) as state:
            for message in [*(replace(each, called=replace(each.called, sequences=False)) for each in fed), *updates]:
                state.add(message, 0, 0)
            state.conclude(finished=True)
        standing = {name: alert for name, alert in final_alerts(out).items() if alert["level"] != "withdrawn"}
        return summary(out)["complete"], table(out / "taxa.tsv"), standing

    return tabled


IN_ORDER = [(number, number) for number in range(MESSAGES)]


@pytest.mark.parametrize("seed", range(3))
def test_neither_order_nor_repeats_of_fed_messages_change_an_otu(clustered, tabled, seed):
    numbers = [*range(MESSAGES), 0, 3, 3]
    random.Random(seed).shuffle(numbers)
    complete, taxa, alerts = tabled(clustered(IN_ORDER))
    assert (complete, [row["reads"] for row in taxa], len(alerts)) == (True, ["64", "32"], 1)
    assert tabled(clustered(zip(numbers, range(99), strict=False))) == (complete, taxa, alerts)


def test_workers_that_replay_part_of_a_sample_or_all_of_it_change_nothing(clustered, tabled):
    whole, start, end = clustered(IN_ORDER), clustered(IN_ORDER[:4]), clustered(IN_ORDER[4:])
    for updates in ([*start, *whole], [*whole, *start, *whole], [*whole, *end], [*end, *whole]):
        assert tabled(updates) == tabled(whole)


def test_reads_whose_forerunners_are_lost_still_raise_their_alert_and_the_run_is_not_whole(clustered, tabled):
    assert not clustered(IN_ORDER[1:], finished=False)
    assert clustered([*IN_ORDER[1:], (MESSAGES - 1, TURN_SECONDS + 2)], finished=False)
    complete, taxa, alerts = tabled(clustered(IN_ORDER[1:]))
    assert (complete, sum(int(row["reads"]) for row in taxa), len(alerts)) == (False, SIZE * (MESSAGES - 1), 1)


def test_a_replay_sends_no_alert_until_it_is_over(setup, clustered, tmp_path):
    with open_store(tmp_path) as store:
        runs = Runs(
            tmp_path,
            store,
            setup.routes.topics["calls"],
            TableState,
            replace(setup, out=Answers(tmp_path)),
            close_after=600,
        )
        for message in clustered(IN_ORDER, finished=False):
            runs.add(message, 0, 0)
        assert not runs.commit({0: False}, current=set(), closing=True)
        runs.move_on({})
        sent = runs.commit({0: True}, current={0}, closing=True)
    assert [message.value for message in sent] == (tmp_path / "alerts.jsonl").read_bytes().splitlines() != []
