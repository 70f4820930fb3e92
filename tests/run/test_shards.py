"""Samples are clustered in any number of processes, with the same results."""

import os
import re
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.barcodes import default_classifier
from support.released import results
from support.runs import COMMAND, put, summary, wait_for
from support.survey import batch_of_reads, bee, fly, mixed, reads_of, relative, stranger, variant
from taxastream.cli.main import main
from taxastream.cluster.reads import AlignedReads
from taxastream.cluster.shard import Shard, in_read_order
from taxastream.reads import source
from taxastream.run import pipeline, shard_process, shards
from taxastream.store.clusters import ClusterStore
from taxastream.store.database import Store

SAMPLES = [f"barcode{number:02}" for number in range(1, 6)]


@pytest.fixture(scope="module")
def reads():
    """Interleaved samples whose clusters split, merge and have haplotypes."""
    animals = [(stranger(), 50, 0.08), (relative(stranger(), 0.04, 5), 25, 0.08), (fly(), 30, 0.02), (bee(), 4, 0.02)]
    animals.append((variant(fly(), 30, 90, 150), 12, 0.02))
    return mixed(
        *(
            reads_of(barcode, count + seed, error=error, sample=sample, seed=seed)
            for seed, sample in enumerate(SAMPLES)
            for barcode, count, error in animals
        )
    )


def fastq(reads):
    return "".join(
        f"@r{at} barcode={sample}\n{bases}\n+\n{phreds}\n" for at, (sample, bases, phreds) in enumerate(reads)
    )


@pytest.fixture(scope="module")
def aligned(reads):
    batches = (batch_of_reads(reads[start : start + 50]) for start in range(0, len(reads), 50))
    return [AlignedReads.of(*default_classifier().classify(batch)) for batch in batches]


def clustered(aligned, homes, steps):
    """The changes, and the store. Each step flushes, stores the last flush, or leaves both for later."""
    with closing(Store.connect(":memory:")) as store:
        store.begin()
        storage, changes, flushed = ClusterStore(store), [], []
        all_shards = {home: Shard(storage, default_classifier().model.profile) for home in set(homes.values())}
        for reads, step in zip([*aligned, None, None], [*steps, "flush", "store"], strict=True):
            if reads:
                home_of = [homes[reads.names[at]] for at in reads.sample_of]
                parts = (each.add(reads.only(np.equal(home_of, home))) for home, each in all_shards.items())
                changes += in_read_order([change for part in parts for change in part])
            if step != "wait":
                storage.apply(flushed)
                flushed = [edits for each in all_shards.values() for edits in each.flush()] if step == "flush" else []
        final = [all_shards[homes[sample]].finish(sample) for sample in SAMPLES]
        tables = [sorted(store.execute(f"SELECT * FROM {name}")) for name in ("clusters", "consensus", "kept_reads")]
        held = (storage.differences(sample, serial) for sample, serial, *_ in tables[1])
        tables.append([(each.reads.tolist(), each.edits.tolist()) for each in held])
    every = [each.change for each in changes] + [change for some in final for change in some]
    return [
        each._replace(haplotypes=[(one.consensus.firm, one.reads) for one in each.haplotypes]) for each in every
    ], tables


@pytest.fixture(scope="module")
def in_one_shard(aligned):
    changes, tables = clustered(aligned, dict.fromkeys(SAMPLES, 0), ["wait"] * len(aligned))
    assert any(change.merged_into for change in changes)
    return changes, tables


@settings(max_examples=6)
@given(st.data())
def test_neither_the_shards_nor_the_lag_of_the_store_change_a_cluster(aligned, in_one_shard, data):
    homes = data.draw(st.fixed_dictionaries(dict.fromkeys(SAMPLES, st.integers(0, 2))))
    steps = data.draw(st.tuples(*[st.sampled_from(["flush", "store", "wait"])] * len(aligned)))
    assert clustered(aligned, homes, steps) == in_one_shard


def test_any_number_of_cores_gives_the_same_results(tmp_path, monkeypatch, reads):
    started, start = [], shards.start
    monkeypatch.setattr(shards, "start", lambda: started.append(True) or start())
    for name, value in {"LARGE_INPUT": 0, "COMMIT_EVERY": 0, "CROSS_CHECK_EVERY": 100, "JOB_RECORDS": 1}.items():
        monkeypatch.setattr(pipeline, name, value)
    monkeypatch.setattr(source, "BATCH", 40)
    path = put(tmp_path / "reads.fastq", fastq(reads))
    for threads in (1, 3):
        assert main(["classify", str(path), "-o", str(tmp_path / str(threads)), "--threads", str(threads)]) == 0
    assert len(started) == 3
    for name in ("reads.tsv", "haplotypes.tsv"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "3" / name).read_bytes()
    assert results(tmp_path / "1") == results(tmp_path / "3")
    events = [re.sub('"time": ".*?"', "", (tmp_path / name / "alerts.jsonl").read_text()) for name in "13"]
    assert events[0] == events[1]
    assert len(results(tmp_path / "3")["alerts"]) >= 2 * len(SAMPLES)


@pytest.mark.slow
def test_a_large_input_gets_processes_from_the_start_and_they_leave_nothing_behind(tmp_path, monkeypatch, reads):
    started, start = [], shard_process.start
    monkeypatch.setattr(shard_process, "start", lambda: started.append(start()) or started[-1])
    monkeypatch.setattr(shards, "start", None)
    path = put(tmp_path / "reads.fastq", fastq(reads * 6))
    assert main(["classify", str(path), "-o", str(tmp_path / "out"), "--threads", "2"]) == 0
    assert [process.poll() for process in started] == [-signal.SIGKILL] * 2
    assert [path.name for path in (tmp_path / "out").glob("run.*")] == ["run.sqlite"]


def children(process):
    return [
        int(each) for path in Path(f"/proc/{process.pid}/task").glob("*/children") for each in path.read_text().split()
    ]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="this system does not list child processes")
@pytest.mark.parametrize("fault", ["kill the run", "kill a shard", "stop all"])
def test_a_run_resumes_whichever_of_its_processes_ends(tmp_path, reads, fault):
    """Standard input may be long, so it is always sharded."""
    text, out = fastq(reads).encode(), tmp_path / "out"
    early, command = fastq(reads[:300]).encode(), [*COMMAND, "classify", "-", "--threads", "2", "-o"]
    subprocess.run([*command, tmp_path / "calm"], input=text, check=True, capture_output=True)
    with subprocess.Popen([*command, out], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdin.write(early)
        run.stdin.flush()
        wait_for(lambda: (out / "alerts.jsonl").exists() and (out / "alerts.jsonl").stat().st_size)
        processes = children(run)
        assert len(processes) == 2
        targets = {"kill the run": [run.pid], "kill a shard": processes[:1], "stop all": [*processes, run.pid]}[fault]
        for pid in targets:
            os.kill(pid, signal.SIGTERM if fault == "stop all" else signal.SIGKILL)
        said = run.communicate(text[len(early) :] if fault == "kill a shard" else None, timeout=60)[1].decode()
    wait_for(lambda: all(map(has_ended, processes)))
    assert "Traceback" not in said
    assert ("a process that clusters reads has ended" in said) == (fault == "kill a shard")
    assert not summary(out)["finished"] or fault == "stop all"
    subprocess.run([*command, out], input=text, check=True, capture_output=True)
    assert results(out) == results(tmp_path / "calm")
