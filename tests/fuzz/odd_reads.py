"""Odd reads through every command that runs kernels. test_kernels.py runs this with numba's bounds checks on."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.barcodes import ANIMALS, barcode_of, lineage_of, sintax
from support.fuzz import SCALE, seeded
from support.runs import FORWARD, REVERSE, dna, put, summary, table, turned
from support.survey import stranger
from taxastream.cli.main import main
from taxastream.reads import primer_matches

TAGS = "ACGTACGTAC", "TTGGCCAATG"


def odd(rng):
    """A barcode that is cut, repeated, folded, riddled or buried, in any mix."""
    read = rng.choice([barcode_of(rng.choice(ANIMALS)), stranger(rng.randrange(9))])
    for _ in range(rng.randrange(4)):
        start, stop = sorted(rng.choice([0, len(read), rng.randint(0, len(read))]) for _ in range(2))
        size, rate = rng.choice([1, 2, 3, 15, 31, 32, 33, 64, 300, 3000]), rng.choice([0.02, 0.1, 0.3])
        filler = rng.choice([dna(size, rng.random()), "N" * size, "T" * size, "-?~" * size, FORWARD * (size % 70)])
        read = rng.choice(
            [
                read[start:stop],
                read[:size],
                read[-size * 4 :],
                read[:start] + filler + read[start:],
                read[:start] + read[start + size :],
                read[:stop] + read[start:],
                read + turned(read),
                turned(read).lower(),
                TAGS[0] + FORWARD + read + turned(TAGS[1] + REVERSE),
                "".join(base if rng.random() > rate else rng.choice(["", "A", "G", base * 2, "N"]) for base in read),
            ]
        )[:20_000]
    return read


def fastq(reads, rng):
    scales = ["I", "5?I", "+5?I" * 9 + "!", "\x7f~I", "I", "!#+5"]
    qualities = ("".join(rng.choices(rng.choice(scales), k=len(read))) for read in reads)
    return "".join(f"@r{at}\n{read}\n+\n{each}\n" for at, (read, each) in enumerate(zip(reads, qualities, strict=True)))


def run(*arguments):
    assert main(list(map(str, arguments))) == 0


def exercise(folder, rng):
    # Some come many times, so that the survey makes a consensus of them.
    reads = [read for _ in range(400) for read in [odd(rng)] * rng.choice([1] * 8 + [4, 30])]
    reads = [read[rng.choice([0, 0, 0, 0, 1, 40, 300]) :] for read in rng.sample(reads, len(reads))]
    put(folder / "in/single.fastq", fastq(reads, rng))
    put(folder / "in/plain.fasta", "".join(f">r\n{read}\n" for read in reads[:300]))
    for mate, strand in enumerate((str, turned), 1):
        ends = [strand(read)[: rng.choice([0, 11, 33, 250, 400, 1500])] for read in reads[:300]]
        put(folder / f"in/pair_R{mate}.fastq", fastq(ends, rng))
    sheet = put(folder / "tags.csv", f"a,{TAGS[0]},{TAGS[1]},{FORWARD},{REVERSE}\n")
    references = [(lineage_of(rng.choice(ANIMALS)), odd(rng)) for _ in range(40)]
    references += [(lineage_of(name), barcode_of(name)) for name in ANIMALS]
    run("library", "build", put(folder / "references.fasta", sintax(references)), "-o", folder / "odd.lib")
    run("classify", folder / "in", "-o", folder / "default")
    run("classify", folder / "in", "-o", folder / "built", "--library", folder / "odd.lib")
    run("classify", folder / "in", "-o", folder / "tagged", "--samples", sheet)
    sequences = "".join(f">s{at}\n{re.sub('[-?~]', 'N', odd(rng))}ACGT\n" for at in range(30))
    run("forecast", put(folder / "odd.fasta", sequences), "-o", folder / "forecast")
    assert summary(folder / "default")["reads"] == len(reads) + 600
    assert all(summary(folder / "default")["by_status"][status] for status in ("known", "novel", "unusable"))
    assert all(table(folder / out / "taxa.tsv") for out in ("default", "built"))
    assert summary(folder / "tagged")["samples"]["a"]["reads"]


if __name__ == "__main__":
    with pytest.raises(IndexError):  # or else the checks are off
        primer_matches.cut(np.zeros(2, np.uint8), np.array([0]), np.array([0, 4]))
    for number in range(SCALE):
        exercise(Path(sys.argv[1], str(number)), seeded(number))
