import random
import signal
import subprocess
import time
from urllib.request import urlopen

import pytest

from support.runs import (
    COMMAND,
    append,
    fastq,
    final_alerts,
    put,
    some_reads,
    start,
    summary,
    table,
    taxastream,
    wait_for,
)


def rows(out):
    path = out / "reads.tsv"
    return max(0, path.read_bytes().count(b"\n") - 1) if path.exists() else 0


@pytest.fixture
def watch():
    """Starts `taxastream watch`, and leaves none running."""
    started = []

    def watch(*arguments):
        started.append(start("watch", *arguments))
        return started[-1]

    yield watch
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.slow
def test_a_run_is_followed_from_before_its_start_to_its_end(tmp_path, watch):
    run, out = tmp_path / "run", tmp_path / "out"
    process = watch(run, "-o", out, "--settle", 0.2, "--port", 0)
    address = process.stderr.readline().split()[-1]
    wait_for((out / "summary.json").exists)
    text = fastq(some_reads(3))
    path = put(run / "fastq_pass/barcode01/a.fastq", text[:-20])
    wait_for(lambda: rows(out) == 2)
    with urlopen(address + "metrics") as page:
        assert b'taxastream_reads_total{status="unusable"} 2.0' in page.read()
    second = taxastream("watch", run, "-o", out)
    assert (second.returncode, "another process" in second.stderr) == (2, True)
    append(path, text[-20:])
    put(run / "final_summary_a.txt", "fastq_files_in_final_dest=1\n")
    assert process.wait(30) == 0
    assert [(row["read_id"], row["sample"]) for row in table(out / "reads.tsv")] == [
        (f"r{n}", "barcode01") for n in range(3)
    ]
    assert summary(out)["complete"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_an_interrupted_run_writes_its_tables_and_resumes(tmp_path, watch, number):
    out, path = tmp_path / "out", put(tmp_path / "a.fastq", fastq(some_reads(5)))
    process = watch(tmp_path, "-o", out)
    wait_for(lambda: rows(out) == 5)
    process.send_signal(number)
    assert process.wait(30) == 1
    assert (summary(out)["reads"], summary(out)["finished"]) == (5, False)
    append(path, fastq(some_reads(2, "s")))
    assert watch(tmp_path, "-o", out, "--idle-limit", 0).wait(60) == 0
    assert rows(out) == summary(out)["reads"] == 7


def test_twenty_kills_change_nothing(tmp_path, watch, fish):
    """The sequencer writes on while the program is down, and each kill falls at a random moment of the work."""
    run, out, rng = tmp_path / "run", tmp_path / "out", random.Random(4)
    arguments = (run, "--watchlist", put(tmp_path / "watch.txt", "Gadidae\n"), "--settle", 0.1)
    for turn in range(20):
        for number, records in enumerate(fish, 1):
            path = run / f"fastq_pass/barcode0{number}/piece_{turn // 2}.fastq.gz"
            reads = [b"@%d-" % turn + record.fastq_bytes()[1:] for record in rng.sample(records, 200)]
            path.parent.mkdir(parents=True, exist_ok=True)
            append(path, put(tmp_path / "member.gz", b"".join(reads)).read_bytes())
        process = watch(*arguments, "-o", out)
        assert any(line.startswith("Following") for line in process.stderr)
        if turn % 4:  # else it falls among the first reads
            written = 600 * (turn + 1) - rng.choice([0, 0, 200, 400])
            wait_for(lambda: rows(out) >= written)  # noqa: B023
        time.sleep(rng.expovariate(10))
        process.kill()
        process.wait()
    put(run / "final_summary_a.txt", "fastq_files_in_final_dest=30\n")
    resumed = watch(*arguments, "-o", out)
    assert "Resuming after" in resumed.communicate(timeout=120)[1]
    assert resumed.returncode == watch(*arguments, "-o", tmp_path / "calm").wait(120) == 0
    killed, calm = (sorted((each / "reads.tsv").read_text().splitlines()) for each in (out, tmp_path / "calm"))
    assert killed == calm
    assert len(calm) == 1 + 20 * 3 * 200
    for name in ("taxa.tsv", "consensus.fasta", "haplotypes.tsv"):
        assert (out / name).read_text() == (tmp_path / "calm" / name).read_text()
    assert final_alerts(out) == final_alerts(tmp_path / "calm") != {}


@pytest.mark.slow
def test_reads_from_a_slow_pipe_get_their_rows_without_waiting_for_more(tmp_path):
    with subprocess.Popen(
        [*COMMAND, "classify", "-", "-o", tmp_path, "--calls-only"], stdin=subprocess.PIPE
    ) as process:
        text = fastq(some_reads(4))
        cut = len(text) - 20
        for part, whole in ((text[:cut], 3), (text[cut:], 4)):
            process.stdin.write(part)
            process.stdin.flush()
            wait_for(lambda: rows(tmp_path) == whole)  # noqa: B023
    assert (process.returncode, summary(tmp_path)["reads"]) == (0, 4)
