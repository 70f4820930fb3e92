"""The whole pipeline, survey included: beside Kraken2 on communities of depth 10, or over millions of reads.

usage: python tests/benchmarks/community_speed.py WORK_DIR LIBRARY [MILLIONS]      Needs Linux, kraken2 and seqkit.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from community_alerts import classify_command, community, made
from speed import kraken_speed
from worker import cost

from support.runs import dna, fastq, put, summary
from taxastream.references.simulate import nanopore_fastq

BATCH = 10_000


def beside_kraken(work, library, platform):
    sample = made(work, "test", platform, 1, depth=10)
    kraken = kraken_speed(sample / "reads.fastq.gz", work)
    with tempfile.TemporaryDirectory() as scratch:
        # Kraken2 is timed on plain FASTA, and this on the gzipped FASTQ that users have.
        one, costs = put(Path(scratch, "one.fastq"), fastq([("one", dna(700, 0))])), []
        for number, reads in enumerate(
            (sample / "reads.fastq.gz", one, sample / "reads.fastq.gz")
        ):  # the first compiles
            out = Path(scratch, str(number))
            costs.append(cost(["classify", reads, "-o", out, "--library", library, "--threads", 1]))
        rate = summary(out)["reads"] / (costs[2][0] - costs[1][0])
        print(
            f"{platform}: Kraken2 {kraken:,.0f} reads a CPU second; taxastream {rate:,.0f}, {rate / kraken:.1f} times"
        )
        print(f"{summary(out)['reads']:,} reads, {costs[2][1] / 1e6:,.0f} MB", community.score(sample, out))


def long_run(work, library, millions):
    """The same community, with 2% chimeras and new errors in every read, through standard input."""
    sample, rng = made(work, "test", "r10", 1), np.random.default_rng(0)
    members = json.loads((sample / "members.json").read_text())
    barcodes = np.repeat(np.array([each["sequence"] for each in members], object), [each["reads"] for each in members])
    with tempfile.TemporaryDirectory() as out:
        command = classify_command("-", out, library)
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
            nanopore_fastq(barcodes[:1], 0.02, rng)
            before = 0.0, time.process_time()
            for million in range(1, millions + 1):
                for batch in range(10**6 // BATCH):
                    templates = rng.choice(barcodes, BATCH)
                    for at in range(0, BATCH, 50):
                        cut = rng.integers(100, 550)
                        templates[at] = templates[at][:cut] + rng.choice(barcodes)[cut:]
                    process.stdin.write(nanopore_fastq(templates, 0.02, rng, f"{million}-{batch}-"))
                ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
                seconds = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
                peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
                # Simulating a million reads is always the same work, so it shows how fast the machine was just then.
                cost, yardstick = seconds - before[0], time.process_time() - before[1]
                print(
                    f"million {million}: {cost:.1f} CPU seconds, {cost / yardstick:.2f} times its simulation", end=", "
                )
                print(f"peak {int(peak) / 977:,.0f} MB", flush=True)
                before = seconds, time.process_time()
        assert process.returncode == 0
        print(f"store {Path(out, 'run.sqlite').stat().st_size / 1e6:,.0f} MB", community.score(sample, out))


if __name__ == "__main__":
    if len(sys.argv) > 3:
        long_run(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
    else:
        for platform in ("r10", "leray"):
            beside_kraken(Path(sys.argv[1]), sys.argv[2], platform)
