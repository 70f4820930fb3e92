"""Two threads beside one, on the clock and less the time for one read. Needs two idle cores.

usage: python tests/benchmarks/threads.py READS LIBRARY [OPTION OF classify ...]
"""

import sys
import tempfile
from pathlib import Path

from inputs import cost

from support.runs import dna, fastq, put


def main(reads, library, *options):
    def seconds(path, threads):
        with tempfile.TemporaryDirectory() as out:
            return cost("classify", path, "-o", out, "--library", library, "--threads", threads, *options)[1]

    with tempfile.TemporaryDirectory() as scratch:
        one_read = put(Path(scratch, "one.fastq"), fastq([("one", dna(700, 0))]))
        start_up = min(seconds(one_read, 1) for _ in range(2))
    rounds = [[seconds(reads, threads) - start_up for threads in (1, 2)] for _ in range(2)]
    one, two = map(min, zip(*rounds, strict=True))
    print(f"One thread {one:.1f} s, two {two:.1f} s: {one / two:.2f} times as fast")


if __name__ == "__main__":
    main(*sys.argv[1:])
