"""What `watch` costs when idle in a folder of 20,000 files, and how soon it calls a new read there. Linux only."""

import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.runs import append, fastq, put, some_reads, start, wait_for

FILES, BARCODES, IDLE_SECONDS = 20_000, 96, 30
USER_TIME, SYSTEM_TIME = 13, 14  # fields of /proc/PID/stat, from 0


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
    return (int(fields[USER_TIME]) + int(fields[SYSTEM_TIME])) / os.sysconf("SC_CLK_TCK")


def measure(run, out):
    read = fastq(some_reads(1, length=700))
    paths = [run / f"fastq_pass/barcode{n % BARCODES + 1:02}/piece_{n}.fastq" for n in range(FILES + 10)]
    for path in paths[:FILES]:
        put(path, read)
    process, rows = start("watch", run, "-o", out), out / "reads.tsv"
    try:
        while not rows.exists() or rows.read_bytes().count(b"\n") <= FILES:
            assert process.poll() is None, process.stderr.read()
            time.sleep(1)
        print(f"catching up: {cpu_seconds(process):.1f} CPU seconds")
        time.sleep(6)
        before = cpu_seconds(process)
        time.sleep(IDLE_SECONDS)
        print(f"idle: {(cpu_seconds(process) - before) / IDLE_SECONDS:.1%} of a core")
        delays = []
        for path in paths[FILES:] * 2:  # new files, then the same ones growing
            size, began = rows.stat().st_size, time.monotonic()
            append(path, read)
            wait_for(lambda: rows.stat().st_size > size)  # noqa: B023
            delays.append(time.monotonic() - began)
        print(f"from whole on disk to its row: at most {max(delays):.2f} s in {len(delays)} tries")
    finally:
        process.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch, "run"), Path(scratch, "out"))
