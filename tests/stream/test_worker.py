"""Reads through the real broker, as users send them."""

import json
import shutil
import subprocess
from collections import Counter

import pytest

from support.needs import require
from support.runs import fastq, final_alerts, put, some_reads, summary, table, taxastream
from taxastream.kafka import calls_format

SPECIES = {"sample_c1": "Gadus morhua", "sample_h1": "Melanogrammus aeglefinus", "sample_w1": "Merlangius merlangus"}


def rows(out):
    return sorted(tuple(row.values()) for row in table(out / "reads.tsv"))


def named(out):
    return sorted((row["sample"], row["read_id"]) for row in table(out / "reads.tsv"))


def test_real_reads_get_their_names_as_from_files(topics, fish, library, out, tmp_path):
    topics.feed(*fish)
    log = topics.work("-o", out, "--library", library, "--device", "cpu")

    assert "Classifying on the CPU" in log
    reads = [(row, SPECIES[row["sample"]]) for row in table(out / "reads.tsv")]
    assert len(reads) == summary(out)["reads"] == 1157
    assert sum(row["family"] == "Gadidae" for row, _ in reads) >= 0.85 * len(reads)
    assert sum(row["genus"] == truth.split()[0] for row, truth in reads) >= 0.70 * len(reads)
    wrong = [row["genus"] not in ("", truth.split()[0]) or row["species"] not in ("", truth) for row, truth in reads]
    assert sum(wrong) < 0.02 * len(reads)
    assert not final_alerts(out)
    assert not topics.alerts()
    assert summary(out)["complete"]

    assert taxastream("classify", *fish, "-o", tmp_path / "files", "--library", library).returncode == 0
    assert rows(out) == rows(tmp_path / "files")
    assert table(out / "taxa.tsv") == table(tmp_path / "files/taxa.tsv")


def test_each_sample_of_a_family_that_the_library_lacks_raises_one_alert(topics, fish, library_without_gadidae, out):
    worker = topics.worker("-o", out, "--library", library_without_gadidae)
    topics.feed(*fish)
    worker.counted(1157).until(lambda: sum(each["level"] == "confirmed" for each in topics.alerts().values()) == 3)
    assert worker.metric("alerts_total", kind="novel", level="confirmed") >= 3
    worker.stop()

    alerts = topics.alerts()
    assert sorted((each["sample"], each["kind"], each["level"]) for each in alerts.values()) == [
        (sample, "novel", "confirmed") for sample in SPECIES
    ]
    assert alerts == final_alerts(out)
    assert sorted(each.value for each in topics.messages("alerts")) == sorted(
        (out / "alerts.jsonl").read_bytes().splitlines()
    )


def test_kcat_will_do_with_one_read_a_message_or_many(topics, out, tmp_path):
    require(shutil.which("kcat"), "kcat is missing")

    def kcat(*arguments, text=b""):
        command = ["kcat", "-P", "-b", topics.kafka.address, "-t", topics.name("reads"), *arguments]
        subprocess.run(command, input=text, check=True, timeout=60)

    expected = []
    for codec in ("none", "gzip", "snappy", "lz4", "zstd"):
        kcat("-k", codec, "-z", codec, "-D", "|", text=b"|".join(fastq([read]) for read in some_reads(50)))
        expected += [(codec, name) for name, _ in some_reads(50)]
    kcat("-k", "Mühle <2>", put(tmp_path / "whole.fastq", fastq(some_reads(30))))
    kcat("-k", "fasta", put(tmp_path / "whole.fasta", ">a\r\nacgt\r\nACGT\r\n>b\r\nAC"))
    kcat(put(tmp_path / "keyless.fastq", fastq([("c", "ACGT")])))
    kcat(put(tmp_path / "tagged.fastq", fastq([("d barcode=barcode07", "ACGT"), ("e barcode=barcode08", "ACGT")])))
    expected += [("Mühle <2>", name) for name, _ in some_reads(30)]
    expected += [("fasta", "a"), ("fasta", "b"), ("reads", "c"), ("barcode07", "d"), ("barcode08", "e")]

    topics.work("-o", out, "--calls-only")
    assert named(out) == sorted(expected)
    assert not topics.messages("rejected")


def test_only_committed_transactions_count_and_their_markers_are_no_loss(topics, out):
    with topics.producer(transactional_id=topics.name("reads")) as producer:
        producer.init_transactions()
        for name, keep in (("a", True), ("b", False), ("c", True), ("d", False)):
            producer.begin_transaction()
            producer.send(topics.name("reads"), fastq([(name, "ACGT")]), b"s", partition=0).get(60)
            producer.commit_transaction() if keep else producer.abort_transaction()
    topics.work("-o", out, "--calls-only")
    assert named(out) == [("s", "a"), ("s", "c")]
    assert summary(out)["complete"]


def test_a_malformed_message_is_rejected_unchanged_and_the_worker_goes_on(topics, out):
    bad = [b"not reads", fastq(some_reads(2))[:-20], b"\x1f\x8b\x08\xff", b"", None, b">x\n" * 100_001]
    topics.send((b"s", fastq([("a", "ACGT")])), *[(b"s", value, {"from": b"bench 3"}) for value in bad])
    topics.send((b"s" * 1001, fastq([("b", "ACGT")])), (b"\xff", fastq([("c", "ACGT")])))
    topics.send((b"default", b"not calls"), topic="calls")
    worker = topics.worker("-o", out).until(lambda: len(topics.messages("rejected")) == 8).counted(2)
    worker.until(lambda: worker.metric("rejected_messages_total") == 8).stop()

    rejected = [each for each in topics.messages("rejected") if ("from", b"bench 3") in each.headers]
    assert [(each.key, each.value) for each in rejected] == [(b"s", value) for value in bad]
    assert dict(rejected[1].headers) == {
        "from": b"bench 3",
        "cause": b"record 2: " + dict(rejected[1].headers)["cause"].removeprefix(b"record 2: "),
        "origin_topic": topics.name("reads").encode(),
        "origin_partition": b"0",
        "origin_offset": b"2",
    }
    assert named(out) == [("\\xff", "c"), ("s", "a")]
    assert len(summary(out)["problems"]) == 7
    assert not summary(out)["complete"]


def test_calls_of_a_later_version_stop_the_worker_and_are_not_passed_over(topics, out):
    topics.send(
        (b"default", calls_format.encode_problem("a", "b", "c").replace(b'"version": 1', b'"version": 2')),
        topic="calls",
    )
    assert "version 2 of taxastream.calls: upgrade" in topics.work("-o", out, "--role", "survey", status=1)
    assert not topics.messages("rejected")


def test_runs_are_kept_apart_leave_memory_and_come_back(topics, out):
    reads = some_reads(6)
    worker = topics.worker("-o", out, "--close-after", 1)
    for run in (b"monday", b"../../tuesday"):
        topics.send((b"barcode01", fastq(reads[:4]), {"run": run, "batch_id": b"1"}))
    worker.counted(8).until(lambda: summary(out)["finished"] and worker.metric("open_runs") == 0)

    # The first comes again. The second has the same id, but other reads.
    topics.send(*[(b"barcode01", fastq(part), {"run": b"monday", "batch_id": b"1"}) for part in (reads[:4], reads[4:])])
    worker.counted(10)
    assert worker.metric("reads_total") == 10
    worker.stop()
    assert {summary(run)["inputs"]["run"]: len(named(run)) for run in (out / "runs").iterdir()} == {
        "monday": 6,
        "../../tuesday": 4,
    }
    assert summary(out) == summary(out / "runs/monday")


def test_a_new_library_is_taken_up_between_runs(topics, fish, library, library_without_gadidae, out, tmp_path):
    current = tmp_path / "current"
    current.symlink_to(library_without_gadidae)
    worker = topics.worker("-o", out, "--library", current, "--close-after", 1)
    topics.feed(fish[0], "--run", "before")
    worker.counted(389).until(lambda: summary(out)["finished"])
    current.unlink()
    current.symlink_to(library)
    worker.until(lambda: worker.log.count("Classifying on") == 2)
    topics.feed(fish[0], "--run", "after")
    topics.feed(fish[1], "--run", "before")
    worker.counted(2 * 389 + 366).stop()

    before, after, late = (out / "runs" / name for name in ("before", "after", "before+2"))
    assert Counter(row["species"] for row in table(after / "reads.tsv"))["Gadus morhua"] > 0
    assert not any(row["family"] == "Gadidae" for row in table(before / "reads.tsv"))
    assert summary(before)["versions"] != summary(after)["versions"] == summary(late)["versions"]
    assert (summary(before)["reads"], summary(late)["reads"]) == (389, 366)
    assert "other library" in summary(late)["problems"][0]["problem"]

    # A survey worker with the new library calls the reads again, where the calls were made with the old one.
    topics.work("-o", tmp_path / "again", "--library", library, "--role", "survey")
    assert rows(tmp_path / "again/runs/before") == sorted(rows(after) + rows(late))


def test_a_sheet_names_the_samples_of_any_producer(topics, out, tmp_path):
    topics.send((b"barcode01", fastq([("a", "ACGT")])), (b"barcode02", fastq([("b", "ACGT")])))
    sheet = put(tmp_path / "sheet.csv", "barcode,alias\nbarcode01,pond\n")
    log = topics.work("-o", out, "--samples", sheet, "--log-format", "json")
    assert named(out) == [("barcode02", "b"), ("pond", "a")]
    assert all(json.loads(line).keys() == {"time", "level", "logger", "message"} for line in log.splitlines())
    assert "--calls-only" in topics.work("-o", out, "--calls-only", status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["worker", "--broker", "127.0.0.1:1"], "-o is required"),
        (["feed", __file__, "--broker", "kafka://lab:secret@127.0.0.1"], "--broker must be HOST:PORT"),
        (["feed", __file__, "--broker", "127.0.0.1:1", "--prefix", "a b"], "--prefix may hold"),
        (["feed", __file__, "--broker", "127.0.0.1:1", "--sasl-user", "lab"], "go together"),
        (["feed", __file__, "--broker", "127.0.0.1:1", "--tls-ca", __file__], "not a PEM file"),
        (["feed", "missing", "--broker", "127.0.0.1:1"], "no such file"),
    ],
)
@pytest.mark.slow
def test_a_wrong_setting_is_refused_before_any_connection(arguments, message):
    result = taxastream(*arguments)
    assert result.returncode == 2
    assert message in result.stderr
    assert "secret" not in result.stderr
