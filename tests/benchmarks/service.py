"""A worker under faults and under a steady stream, through a real broker, on reads simulated from real barcodes.

usage: service.py faults LIBRARY [READS [FAULTS]]    counts and alerts, beside those of a service that is left alone
       service.py live LIBRARY [SECONDS [RATE [READS_A_MESSAGE]]]    latency, and over a long time memory and lag
       service.py rate LIBRARY [READS_A_MESSAGE]     how fast one worker with one thread clears a backlog
       service.py roles LIBRARY                      what a read costs each role and the broker's disk
"""

import json
import os
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import dnaio
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.faults import FAULTS, Service
from support.kafka import LocalKafka
from support.needs import SHARED
from support.runs import FORWARD, REVERSE, final_alerts, put, summary, table, turned
from taxastream.kafka import calls_format, reads_format
from taxastream.references.simulate import Noise, sequence_reads
from taxastream.sequence.batch import ReadBatch
from taxastream.survey.alerts import CONFIRMED_READS

SAMPLES, KNOWN, NOVEL = 8, 40, 5  # and the animals in each
ROLES = ("classify", "survey")


class Sequencer:
    """Reads with 2% error and their primers, on either strand."""

    def __init__(self):
        folder = SHARED / "data/benchmark/tune"
        with dnaio.open(folder / "clean.fasta.gz") as file:
            barcodes = {record.id: FORWARD + record.sequence + turned(REVERSE) for record in file}
        rows, self.random, self.count = table(folder / "truth.tsv"), random.Random(1), 0
        known = [barcodes[row["read_id"]] for row in rows if float(row["nearest_identity"]) > 99]
        self.novel = [barcodes[row["read_id"]] for row in rows if float(row["nearest_identity"]) < 90]
        self.animals = {
            f"sample{number}": self.random.sample(known, KNOWN) + [self.novel.pop() for _ in range(NOVEL)]
            for number in range(SAMPLES)
        }

    def messages(self, animals, reads, size):
        templates = [self.random.choice((str, turned))(each) for each in self.random.choices(animals, k=reads)]
        ids, self.count = [f"r{self.count + at}" for at in range(reads)], self.count + reads
        noise, rng = Noise.even(reads, 0.02), np.random.default_rng(self.count)
        lines = b"".join(
            value
            for value, _ in reads_format.encode(
                sequence_reads(ReadBatch.of("", ids, templates), noise, rng), range(reads)
            )
        ).splitlines(keepends=True)
        return [b"".join(lines[at : at + 4 * size]) for at in range(0, len(lines), 4 * size)]

    def mixed(self, reads, size):
        """Messages of all samples, as keys and values."""
        each = (
            (name.encode(), self.messages(animals, reads // SAMPLES, size)) for name, animals in self.animals.items()
        )
        messages = [(key, value) for key, values in each for value in values]
        self.random.shuffle(messages)
        return messages


def faults(kafka, scratch, library, reads=1_000_000, count=50):
    sequencer, rounds = Sequencer(), [scratch / f"round{number}" for number in range(count)]
    for folder in rounds:
        for key, value in sequencer.mixed(reads // count, reads):
            put(folder / f"{key.decode()}.fastq", value)
    struck = [FAULTS[number % len(FAULTS)] for number in range(count)]
    random.Random(2).shuffle(struck)
    print(dict(Counter(struck)), flush=True)

    findings = []
    for name, plan in {"left alone": [[]] * count, "with faults": [[fault] for fault in struck]}.items():
        (scratch / name).mkdir()
        with kafka.topics(scratch / name, partitions=12) as topics:
            service = Service(topics, library, seed=3)
            for folder, some in zip(rounds, plan, strict=True):
                service.feed(folder, *some)
                print(time.strftime("%X"), folder.name, *some, file=sys.stderr)
            service.stop()
            with (service.out / "reads.tsv").open() as file:
                ids = Counter(line.partition("\t")[0] for line in file)
            times = Counter(ids[f"r{number}"] for number in range(sequencer.count))
            alerts, sent = final_alerts(service.out), topics.alerts()
        standing = {key: alert for key, alert in alerts.items() if alert["level"] != "withdrawn"}
        findings.append(standing)
        counted, twice = summary(service.out)["reads"], times.total() - times[0] - times[1]
        print(f"{name}: {counted:,} reads counted of {sequencer.count:,}, {times[0]} lost, {twice} twice")
        print(f"{len(standing)} of {len(alerts)} alerts stand; the topic agrees with alerts.jsonl: {sent == alerts}")
        assert times[1] == counted == sequencer.count
    calm, hurt = findings
    differing = Counter(
        field for key in calm.keys() & hurt for field in calm[key] if calm[key][field] != hurt[key][field]
    )
    same = sum(hurt.get(key) == alert for key, alert in calm.items())
    print(f"Of {len(calm)} alerts, {len(calm.keys() & hurt)} have the same id, and {same} all fields but the time")
    assert calm == hurt, differing


def live(kafka, scratch, library, seconds=60, rate=1500, size=1):
    """Times are taken outside the worker: from `send` here, to a consumer here that has the call or the alert."""
    sequencer, sent, waits, decided, alerted = Sequencer(), {}, [], {}, {}

    def listen(topic, heard):
        with topics.consumer(topic) as consumer:
            while not ended.is_set():
                for messages in consumer.poll(100).values():
                    for message in messages:
                        heard(message.value, time.time())

    def called(value, now):
        if reads := calls_format.decode(value).called:
            waits.extend(now - start for name in reads.batch.ids if (start := sent.pop(name, None)))

    def alert(value, now):
        if (event := json.loads(value))["level"] == "confirmed":
            alerted.setdefault(event["sample"], now)

    def send(key, value):
        sent[value[1 : value.index(b"\n")].decode()] = time.time()
        producer.send(topics.name("reads"), value, key)

    with kafka.topics(scratch, partitions=12) as topics, topics.producer() as producer:
        worker, ended = topics.worker("-o", scratch / "out", "--library", library), threading.Event()
        for key, value in sequencer.mixed(40_000, 500):  # so that all is compiled, here and in the worker
            producer.send(topics.name("reads"), value, key)
        worker.counted(40_000, 600).idle()
        threads = [threading.Thread(target=listen, args=each) for each in (("calls", called), ("alerts", alert))]
        for thread in threads:
            thread.start()
        time.sleep(5)
        start, cpu = time.monotonic(), worker.metric("process_cpu_seconds_total")
        for second in range(seconds):
            messages = sequencer.mixed(rate + SAMPLES - 1, size)
            if second % 5 == 0 and second < seconds - 5:  # a new animal, whose last read is the one that confirms it
                (value,) = sequencer.messages([sequencer.novel.pop()], CONFIRMED_READS, CONFIRMED_READS)
                send(f"new{second}".encode(), value)
                decided[f"new{second}"] = time.time()
            for at, message in enumerate(messages):
                time.sleep(max(0, start + second + at / len(messages) - time.monotonic()))
                send(*message)
            if (second + 1) % max(10, seconds // 10) == 0:
                memory, lag = worker.metric("process_resident_memory_bytes") / 1e6, worker.metric("consumer_lag")
                print(f"{time.monotonic() - start:5.0f} s: {memory:,.0f} MB, {lag:,.0f} messages of lag", flush=True)
        elapsed, cpu = time.monotonic() - start, worker.metric("process_cpu_seconds_total") - cpu
        worker.counted(sequencer.count)
        time.sleep(3)
        ended.set()
        for thread in threads:
            thread.join()
    assert not sent
    print(
        "From produce to call: p50 {:.0f} ms, p99 {:.0f} ms, most {:.0f} ms".format(
            *np.percentile(waits, [50, 99, 100]) * 1e3
        )
    )
    delays = [alerted[sample] - decided[sample] for sample in decided.keys() & alerted.keys()]
    print(f"From the deciding read to its alert: most {max(delays):.2f} s, in {len(delays)} of {len(decided)} alerts")
    print(f"{(sequencer.count - 40_000) / elapsed:,.0f} reads a second were sent")
    print(f"The worker used {cpu / elapsed:.0%} of a core, under a load average of {os.getloadavg()[0]:.1f}")


def rate(kafka, scratch, library, size=1):
    with kafka.topics(scratch, partitions=12) as topics:
        sequencer = Sequencer()
        with topics.producer(linger_ms=20) as producer:
            for _ in range(5):
                for key, value in sequencer.mixed(40_000, size):
                    producer.send(topics.name("reads"), value, key)
                producer.flush()
        worker, marks = topics.worker("-o", scratch / "out", "--library", library), []
        for reads in (40_000, sequencer.count):  # the first are not timed, since kernels load meanwhile
            worker.counted(reads, 600)
            if marks:
                worker.idle()
            marks.append([time.monotonic(), *map(worker.metric, ("process_cpu_seconds_total", "reads_total"))])
    seconds, cpu, reads = np.subtract(marks[1], marks[0])
    print(f"{size} a message, with the survey: {reads / seconds:,.0f} reads a second, {reads / cpu:,.0f} a CPU second")


def roles(kafka, scratch, library):
    with kafka.topics(scratch, partitions=12) as topics, topics.producer() as producer:
        sequencer, marks = Sequencer(), []
        workers = [topics.worker("--role", role, "-o", scratch / role, "--library", library) for role in ROLES]
        for reads in (40_000, 200_000):  # the first are not timed
            for key, value in sequencer.mixed(reads, 500):
                producer.send(topics.name("reads"), value, key)
            workers[-1].counted(sequencer.count, 600).idle()
            marks.append([worker.metric("process_cpu_seconds_total") for worker in workers])
    for role, cpu in zip(ROLES, np.subtract(marks[1], marks[0]), strict=True):
        print(f"{role}: {reads / cpu:,.0f} reads a CPU second")
    for topic in ("reads", "samples", "calls"):
        size = sum(log.stat().st_size for log in scratch.glob(f"data/topics/{topics.name(topic)}-*/*.log"))
        print(f"{topic}: {size / sequencer.count:,.0f} bytes a read")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, LocalKafka(Path(scratch)) as kafka:
        benchmark = {"faults": faults, "live": live, "rate": rate, "roles": roles}[sys.argv[1]]
        benchmark(kafka, Path(scratch), Path(sys.argv[2]), *map(int, sys.argv[3:]))
