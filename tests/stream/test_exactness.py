"""Each read counts once, whatever happens to the processes; and what is lost for good is said."""

import gzip
import resource
import shutil
import signal

from support.barcodes import ANIMALS, barcode_of
from support.faults import Service
from support.kafka import get
from support.needs import require
from support.runs import append, fastq, final_alerts, put, some_reads, start, summary, table, taxastream
from support.survey import clean_reads_of, fastq_of, fly, mixed, reads_of, stranger, variant
from taxastream.cluster.assign import MOST_HELD
from taxastream.kafka import calls_format


def test_every_kind_of_fault_leaves_the_counts_and_alerts_as_they_are(topics, fish, library_without_gadidae, tmp_path):
    lines = {path.name.split(".")[0]: gzip.decompress(path.read_bytes()).decode().splitlines() for path in fish}
    rounds = (
        ["kill_classify", "kill_survey", "kill_feeder", "rebalance"],
        ["restart_broker", "feed_twice", "lose_disk"],
    )
    service, expected = Service(topics, library_without_gadidae, seed=1), []
    for number, faults in enumerate(rounds):
        for sample, text in lines.items():
            ids = [f"{number}-{at}" for at in range(len(text) // 4 * 8)]
            records = zip(ids, text[1::4] * 8, text[3::4] * 8, strict=True)
            put(tmp_path / f"{number}/{sample}.fastq", "".join("@{}\n{}\n+\n{}\n".format(*each) for each in records))
            expected += [(sample, name) for name in ids]
        service.feed(tmp_path / str(number), *faults)
    service.stop()

    assert sorted((row["sample"], row["read_id"]) for row in table(service.out / "reads.tsv")) == sorted(expected)
    assert (summary(service.out)["reads"], summary(service.out)["complete"]) == (len(expected), True)
    alerts = final_alerts(service.out)
    assert sorted(each["sample"] for each in alerts.values() if each["level"] == "confirmed") == sorted(lines)
    assert topics.alerts() == alerts  # so the workers that started from nothing gave the same ids


def test_haplotypes_are_those_from_files_through_a_restart(topics, out, tmp_path):
    barcodes = {fly()[345:]: MOST_HELD + 1000, variant(fly(), 140)[345:]: 400, variant(fly(), 130, 160, 190)[345:]: 40}
    reads = mixed(*(clean_reads_of(*each, seed=seed) for seed, each in enumerate(barcodes.items())))
    for piece, some in enumerate((reads[:3000], reads[3000:])):
        topics.feed(put(tmp_path / f"reads/barcode01/{piece}.fastq", fastq_of(some)))
        topics.work("-o", out)
    assert taxastream("classify", tmp_path / "reads", "-o", tmp_path / "files").returncode == 0
    assert table(out / "haplotypes.tsv") == table(tmp_path / "files/haplotypes.tsv")
    assert [row["sequence"] for row in table(out / "haplotypes.tsv")] == list(barcodes)


def test_a_run_that_is_followed_and_then_fed_again_counts_once(topics, out, tmp_path):
    reads, run = some_reads(1500), tmp_path / "20270104_MN1_FAX1"
    growing = put(run / "fastq_pass/barcode01/chunk_0.fastq", fastq(reads[:100]))
    worker = topics.worker("-o", out, "--calls-only")
    with start("feed", run, *topics.options) as feeder:
        worker.counted(100)
        append(growing, fastq(reads[100:700]))
        worker.counted(700)
        feeder.kill()

    append(growing, fastq(reads[700:]))
    put(run / "fastq_pass/barcode02/chunk_0.fastq", fastq(reads[:10]))
    put(run / "final_summary_FAX1.txt", "")
    topics.feed(shutil.copytree(run, tmp_path / "copy" / run.name))  # now cut into other messages
    worker.counted(1510).stop()

    found = sorted((row["sample"], row["read_id"]) for row in table(out / "runs" / run.name / "reads.tsv"))
    assert found == sorted([("barcode01", name) for name, _ in reads] + [("barcode02", name) for name, _ in reads[:10]])
    again = topics.worker("-o", out, "--calls-only").counted(1)
    assert again.metric("reads_total") == 1510


def test_feed_names_a_malformed_file_and_the_mended_one_adds_only_the_rest(topics, out, tmp_path):
    reads = [*some_reads(20), ("overlong", "ACGT" * 1_500_000), ("empty", "")]
    path = put(tmp_path / "pond.fastq", fastq(reads[:10]) + b"@broken\nACGT\n+\nII\n" + fastq(reads[10:]))
    assert "pond.fastq: record 11" in topics.feed(path, status=1)
    topics.feed(put(path, fastq(reads)), "--compression", "lz4")
    topics.work("-o", out)
    assert sorted(row["read_id"] for row in table(out / "reads.tsv")) == sorted(name for name, _ in reads)


def test_one_big_sample_spreads_over_classify_workers_and_each_run_has_its_tables_in_one_place(topics, tmp_path):
    classify = [topics.worker("--role", "classify") for _ in range(2)]
    survey = [topics.worker("--role", "survey", "-o", tmp_path / name) for name in "ab"]
    for worker in classify + survey:
        worker.has_partitions(2 if worker in classify else 4)
    topics.feed(put(tmp_path / "pond.fastq", fastq(some_reads(4096))), "--run", "big")
    for run in range(8):
        topics.send(*[(sample, fastq(some_reads(2)), {"run": b"%d" % run}) for sample in (b"pond", b"blank")])
    survey[0].until(lambda: sum(worker.metric("reads_total") for worker in survey) == 4096 + 32)

    assert all(worker.metric("reads_total") >= 2048 for worker in classify)
    assert all(worker.metric("open_runs") for worker in survey)
    for worker in survey:
        worker.process.send_signal(signal.SIGTERM)
    for worker in survey:
        worker.wait()
    whole = {run.name: summary(run)["reads"] for run in tmp_path.glob("[ab]/runs/*") if summary(run)["complete"]}
    assert whole == {"big": 4096} | {str(run): 4 for run in range(8)}


def test_two_survey_workers_share_one_run_by_sample_and_find_what_one_process_does(topics, tmp_path):
    """Each sample has an animal of its own, tag jumps from the next sample, and a contaminant that is in the blank."""
    run = tmp_path / "reads"
    for number in range(6):
        own, jumps = reads_of(stranger(number), 240, seed=number), reads_of(stranger((number + 1) % 6), 6, seed=9)
        put(run / f"barcode0{number + 1}/reads.fastq", fastq_of(mixed(own, jumps, reads_of(stranger(7), 30))))
    put(run / "barcode07/reads.fastq", fastq_of(reads_of(stranger(7), 40)))
    rows = "".join(f"barcode0{number},pond{number},test_sample\n" for number in range(1, 7))
    sheet = put(tmp_path / "sheet.csv", f"barcode,alias,type\n{rows}barcode07,blank,negative_control\n")
    assert taxastream("classify", run, "-o", tmp_path / "files", "--samples", sheet).returncode == 0

    def survey(name):
        return topics.worker("--role", "survey", "-o", tmp_path / name, "--samples", sheet, "--close-after", 2)

    def whole():
        return [out for out in tmp_path.glob("[abc]") if (out / "summary.json").exists() and summary(out)["complete"]]

    def standing(out):
        return {name: alert for name, alert in final_alerts(out).items() if alert["level"] != "withdrawn"}

    workers = {name: survey(name) for name in "ab"}
    for worker in workers.values():
        worker.has_partitions(4)
    topics.feed(run)
    topics.work("--role", "classify")  # it has no sheet, so the survey workers pass reads on to each other
    workers["a"].until(whole)
    assert all(worker.metric("stage_seconds_count", stage="place") for worker in workers.values())
    (first,) = whole()
    workers.pop(first.name).kill()
    shutil.move(first, lost := tmp_path / "lost")
    survey("c").until(whole)

    expected = table(tmp_path / "files/taxa.tsv")
    assert sum("cross_talk" in row["flags"] for row in expected) == 6
    assert sum("in_control" in row["flags"] for row in expected) == 6
    assert len(standing(tmp_path / "files")) == 6
    for out in (lost, *whole()):
        assert table(out / "taxa.tsv") == expected
        assert standing(out) == standing(tmp_path / "files")
        assert len(table(out / "reads.tsv")) == summary(out)["reads"] == 6 * 276 + 40


def test_a_run_is_finished_by_the_next_worker_if_no_read_follows_a_crash(topics, out):
    worker = topics.worker("-o", out)
    topics.send((b"pond", fastq_of(reads_of(stranger(), 28)).encode()))
    worker.counted(28).until(lambda: topics.alerts()).idle().kill()
    topics.work("-o", out)
    assert summary(out)["complete"]
    assert [row["reads"] for row in table(out / "taxa.tsv")] == ["28"]


def test_what_retention_took_is_said_and_no_count_passes_as_whole(topics, out, tmp_path):
    def send(run, prefix):
        topics.send((b"pond", fastq(some_reads(5, prefix)), {"run": run}))

    def lacks(folder, topic):
        said = [
            each["source"].partition(",")[0] for each in summary(folder)["problems"] if "retention" in each["problem"]
        ]
        return topics.name(topic) in said and not summary(folder)["complete"]

    send(b"early", "a")
    topics.work("-o", out, "--calls-only")
    assert summary(out)["complete"]
    topics.expire("reads")  # all of it is done, so this is no loss
    topics.expire("calls")

    send(b"early", "b")
    topics.expire("reads")
    send(b"late", "c")
    assert "partition 0, offsets 1 to 1: retention removed" in topics.work("-o", out, "--calls-only")
    for run in ("early", "late"):
        assert summary(out / "runs" / run)["reads"] == 5
        assert lacks(out / "runs" / run, "reads")
        assert not lacks(out / "runs" / run, "calls")

    send(b"early", "d")
    topics.work("-o", tmp_path / "new disk", "--calls-only")
    assert lacks(tmp_path / "new disk/runs/early", "calls")


def test_sigterm_drains_so_that_no_read_is_called_twice(topics, tmp_path):
    reads, sequence = 100_000, barcode_of(ANIMALS[0])
    topics.feed(put(tmp_path / "pond.fasta", "".join(f">{number}\n{sequence}\n" for number in range(reads))))
    topics.worker("--role", "classify", "--calls-only").counted(1).stop()
    first = len(topics.messages("calls"))
    topics.work("--role", "classify", "--calls-only")
    calls = [calls_format.decode(message.value).called.batch.ids for message in topics.messages("calls")]
    assert 0 < first < len(calls)
    assert sum(map(len, calls)) == len(set().union(*calls)) == reads


def test_a_full_disk_stops_the_worker_and_the_next_counts_each_read_once(topics, out, tmp_path):
    require(hasattr(resource, "prlimit"), "this system can't limit another process")
    worker = topics.worker("-o", out, "--calls-only").ready()
    resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    reads = some_reads(40_000)
    topics.feed(put(tmp_path / "pond.fastq", fastq(reads)))
    assert "error: can't write to" in worker.wait(status=1)
    topics.work("-o", out, "--calls-only")
    assert sorted(row["read_id"] for row in table(out / "reads.tsv")) == sorted(name for name, _ in reads)


def test_health_fails_while_the_broker_is_away_and_the_worker_then_goes_on(topics, out):
    worker = topics.worker("-o", out, "--stall-limit", 4).ready()
    topics.kafka.process.send_signal(signal.SIGSTOP)
    try:
        worker.until(lambda: not worker.healthy, 20)
        assert get(f"{worker.url}/healthz")[0] == 503
        assert worker.metric("healthy") == 0
    finally:
        topics.kafka.process.send_signal(signal.SIGCONT)
    topics.send((b"pond", fastq(some_reads(5))))
    worker.counted(5).ready()


def test_sigterm_ends_a_worker_whose_broker_is_away(topics, out):
    worker = topics.worker("-o", out)
    topics.send((b"pond", fastq(some_reads(5))))
    worker.counted(5)
    topics.kafka.kill()
    try:
        worker.process.terminate()
        assert worker.process.wait(60) in (0, 1)
        assert "Traceback" not in worker.log
    finally:
        topics.kafka.start()
    topics.work("-o", out)
    assert (summary(out)["reads"], summary(out)["complete"]) == (5, True)
