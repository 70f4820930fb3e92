"""Two threads beside one, on the clock and less the time for one read. Needs two idle cores.

usage: python tests/benchmarks/threads.py READS LIBRARY [OPTION OF classify ...]

Where READS does not exist, it is made: a folder of 24 samples, each with 8,000 r10 reads of 20 test barcodes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from inputs import cost

from support.needs import SHARED
from support.runs import dna, fastq, put
from taxastream.references.formats import read_fasta
from taxastream.references.simulate import nanopore_fastq


def make_samples(folder):
    rng = np.random.default_rng(0)
    barcodes = np.array([sequence for _, sequence in read_fasta(SHARED / "data/benchmark/test/clean.fasta.gz")], object)
    for sample in range(24):
        templates = rng.choice(rng.choice(barcodes, 20), 8000)
        put(folder / f"sample{sample:02}.fastq", nanopore_fastq(templates, 0.02, rng, f"{sample}-"))


def main(reads, library, *options):
    def seconds(path, threads):
        with tempfile.TemporaryDirectory() as out:
            return cost("classify", path, "-o", out, "--library", library, "--threads", threads, *options)[1]

    if not Path(reads).exists():
        make_samples(Path(reads))
    with tempfile.TemporaryDirectory() as scratch:
        one_read = put(Path(scratch, "one.fastq"), fastq([("one", dna(700, 0))]))
        start_up = min(seconds(one_read, 1) for _ in range(2))
    rounds = [[seconds(reads, threads) - start_up for threads in (1, 2)] for _ in range(2)]
    one, two = map(min, zip(*rounds, strict=True))
    print(f"One thread {one:.1f} s, two {two:.1f} s: {one / two:.2f} times as fast")


if __name__ == "__main__":
    main(*sys.argv[1:])
