"""Demultiplexing beside cutadapt, and merging beside vsearch, on simulated reads. Both must be on PATH.

Each figure is CPU time for reading plain FASTQ and doing the work, less that for the first read alone. The peers also
format their output, which is thrown away; taxastream hands arrays to the classifier, and so writes nothing here.
cutadapt gets only the first of the nanopore reads, since it needs milliseconds for each.
"""

import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import edlib
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.runs import FORWARD, REVERSE, dna, fastq, put, turned, unpacked
from taxastream.reads.inputs import Inputs
from taxastream.reads.sheets import read_sheets
from taxastream.references.simulate import Noise, sequence_reads
from taxastream.sequence.batch import ReadBatch

ADAPTER = "TTGTACTTCGTTCAGTTACGTATTGCT"


def far_tags(count):
    tags, seed = [], 0
    while len(tags) < count:
        tag = dna(13, seed := seed + 1)
        if all(edlib.align(tag, other)["editDistance"] >= 5 for other in tags):
            tags.append(tag)
    return tags


def noisy(ids, templates, error, indel_share):
    noise = Noise.even(len(ids), error, indel_share)
    batch = sequence_reads(ReadBatch.of("", ids, templates), noise, np.random.default_rng(len(templates[0])))
    return [(name, bases) for name, _, bases in unpacked(batch)]


def children_seconds(commands):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for command in commands:
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def own_seconds(paths, sheets):
    start = time.process_time()
    for chunk in Inputs(paths, read_sheets(sheets)).read():
        chunk.batch()
    return time.process_time() - start


def compare(title, folder, mates, sheets, peer, peer_reads=None):
    def written(count):
        return [put(folder / f"a_R{number}.fastq", fastq(reads[:count])) for number, reads in enumerate(mates, 1)]

    def microseconds(seconds, count):
        start_up = min(seconds(written(1)) for _ in range(2))  # the first may compile
        return (seconds(written(count)) - start_up) / count * 1e6

    theirs = microseconds(lambda paths: children_seconds(peer(*paths)), peer_reads or len(mates[0]))
    own, paths = microseconds(lambda paths: own_seconds(paths, sheets), len(mates[0])), written(len(mates[0]))
    line = f"{title:44} taxastream {own:5.1f} us, {peer(*paths)[0][0]} {theirs:7.1f} us: {theirs / own:5.1f} times"
    if sheets:
        reads = [read for chunk in Inputs(paths, read_sheets(sheets)).read() for read in unpacked(chunk.batch())]
        right = np.mean([name.startswith(f"{sample}.") for name, sample, _ in reads])
        line += f"; {right:.1%} right, {np.mean([bool(sample) for _, sample, _ in reads]) - right:.2%} wrong"
    print(line, flush=True)


def demultiplexing(folder, side):
    tags, rng = far_tags(2 * side), random.Random(side)
    ends = tags[:side], tags[side:]
    rows = [f"{f}-{r},{ends[0][f]},{ends[1][r]},{FORWARD},{REVERSE}\n" for f in range(side) for r in range(side)]
    sheets = [put(folder / "sheet.csv", "".join(rows))]
    inserts = [dna(658, number) for number in range(50)]

    def amplicons(count, length):
        wells = [(rng.randrange(side), rng.randrange(side)) for _ in range(count)]
        return [f"{f}-{r}.{number}" for number, (f, r) in enumerate(wells)], [
            ends[0][f] + FORWARD + rng.choice(inserts)[:length] + turned(ends[1][r] + REVERSE) for f, r in wells
        ]

    def listed(name, sequences):
        return "file:" + str(put(folder / name, "".join(f">{at}\n{each}\n" for at, each in enumerate(sequences))))

    ids, templates = amplicons(50_000, 658)
    templates = [ADAPTER + (turned(each) if rng.random() < 0.5 else each) + turned(ADAPTER) for each in templates]
    fronts, backs = (
        listed("f.fa", (tag + FORWARD for tag in ends[0])),
        listed("b.fa", (turned(tag + REVERSE) for tag in ends[1])),
    )
    search, between = ["cutadapt", "-e0.15", "-O30", "--rename={header} {adapter_name}"], folder / "between.fastq"
    compare(
        f"nanopore, 4% error, {side * side:,} pairs", folder, [noisy(ids, templates, 0.04, 0.55)], sheets,
        lambda path: [
            [*search, "--revcomp", "-g", fronts, "-o", between, path], [*search, "-a", backs, "-o/dev/null", between]
        ], peer_reads=50_000 // side,
    )  # fmt: skip

    # cutadapt at its fastest: tags alone, anchored and indexed, on one strand. taxastream also merges the mates.
    ids, templates = amplicons(100_000, 313)
    mates = [noisy(ids, [strand(each)[:250] for each in templates], 0.003, 0) for strand in (str, turned)]
    anchored = ["-g", "^" + listed("f.fa", ends[0]), "-G", "^" + listed("r.fa", ends[1])]
    named = "--rename={id} {r1.adapter_name}-{r2.adapter_name}"
    compare(
        f"Illumina 2 x 250, {side * side:,} pairs", folder, mates, sheets,
        lambda *paths: [["cutadapt", "-e2", *anchored, named, "--interleaved", "-o/dev/null", *paths]],
    )  # fmt: skip


def merging(folder):
    templates = [dna(365, number) for number in range(50_000)]
    ids = list(map(str, range(len(templates))))
    mates = [noisy(ids, [strand(each)[:250] for each in templates], 0.005, 0) for strand in (str, turned)]
    options = ["--fastqout", "/dev/null", "--threads", 1]
    compare(
        "merging 2 x 250", folder, mates, [],
        lambda first, second: [["vsearch", "--fastq_mergepairs", first, "--reverse", second, *options]],
    )  # fmt: skip


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        merging(Path(scratch))
        for side in (10, 100):
            demultiplexing(Path(scratch), side)
