"""What the forecaster costs: its share of a run, and `taxastream forecast` on small and large input. In CPU seconds.

usage: python tests/benchmarks/forecaster.py WORK_DIR [--library LIB] [--run-only]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from community_alerts import classify_command, made

from support.needs import SHARED
from support.runs import COMMAND, dna
from taxastream.references.formats import read_fasta

# The first call opens the graph and loads the kernel, so start-up is counted.
TIMED_RUN = """
import sys, time
from taxastream.cli.main import main
from taxastream.survey import barcodes
own, spent, scores = barcodes.surprises, [], []
def timed(*given):
    start = time.thread_time()
    scores.extend(found := own(*given))
    spent.append(time.thread_time() - start)
    return found
barcodes.surprises = timed
main()
print(f"{len(scores)} scores, {sum(spent):.3f} of {time.process_time():.2f} s: {sum(spent) / time.process_time():.1%}")
"""


def share_of_a_run(work, library):
    reads = made(work, "tune", "r10", 1) / "reads.fastq.gz"
    for _ in range(3):
        with tempfile.TemporaryDirectory() as out:
            arguments = classify_command(reads, out, library)[len(COMMAND) :]
            subprocess.run([sys.executable, "-c", TIMED_RUN, *arguments], check=True, stderr=subprocess.DEVNULL)


def command(name, sequences):
    with tempfile.TemporaryDirectory() as out:
        (fasta := Path(out, "in.fasta")).write_text("".join(f">{at}\n{each}\n" for at, each in enumerate(sequences)))
        start, process = (
            time.monotonic(),
            subprocess.Popen([*COMMAND, "forecast", fasta, "-o", out], stderr=subprocess.DEVNULL),
        )
        _, status, used = os.wait4(process.pid, 0)
        assert status == 0
        seconds = f"{used.ru_utime + used.ru_stime:.1f} CPU s, {time.monotonic() - start:.1f} s"
        print(name, seconds, f"{used.ru_maxrss >> 10} MB", sep="\t")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="where the sample is kept between calls")
    parser.add_argument("--library", type=Path)
    parser.add_argument("--run-only", action="store_true")
    given = parser.parse_args()
    share_of_a_run(given.work, given.library)
    if not given.run_only:
        barcodes = [sequence for _, sequence in islice(read_fasta(SHARED / "data/reference/coi.fasta.gz"), 10_000)]
        for count in (1, 100, 1000, 10_000):
            command(f"{count:,} barcodes", barcodes[:count])
        command("a million bases", [dna(1_000_000, 0)])


if __name__ == "__main__":
    main()
