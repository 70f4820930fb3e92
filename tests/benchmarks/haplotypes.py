"""Exact sequences among close relatives, made and scored by ../shared/tools/haplotypes.py, and beside other denoisers.

usage: python tests/benchmarks/haplotypes.py WORK_DIR [--seeds N ...] [--platforms ...] [--peers]

Seeds up to 100 are for tuning. The peers need vsearch, and R with dada2.
"""

import argparse
import resource
import runpy
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
sys.path.append(str(Path(__file__).parents[3] / "shared/tools"))

from support.needs import SHARED
from support.runs import COMMAND

TOOL = runpy.run_path(SHARED / "tools/haplotypes.py")
DADA2 = """
suppressMessages(library(dada2)); given <- commandArgs(TRUE)
reads <- derepFastq(given[1])
found <- dada(reads, err = learnErrors(reads, verbose = 0), verbose = 0)
uniquesToFasta(getUniques(removeBimeraDenovo(found)), given[2])
"""


def made(work, platform, seed):
    folder = work / f"haplotypes-{platform}-{seed}"
    if not (folder / "done").exists():
        TOOL["make"](SHARED / "data/reference/coi.fasta.gz", folder, platform, seed)
        (folder / "done").touch()
    return folder


def ours(reads, out):
    return [[*COMMAND, "classify", reads, "-o", out, "--threads", "1"]]


def unoise(reads, out):
    """On both strands. Its default of 8 exact copies would lose many of the sequences that have 20 reads."""
    options = ["--strand=both", "--sizeout", "--threads=1"]
    return [
        ["vsearch", "--fastx_uniques", reads, *options, "--fastaout", out / "a"],
        ["vsearch", "--cluster_unoise", out / "a", *options, "--sizein", "--minsize=4", "--centroids", out / "b"],
        ["vsearch", "--uchime3_denovo", out / "b", "--nonchimeras", out / "haplotypes.fasta"],
    ]


def dada2(reads, out):
    """With its defaults, on reads that are first turned to one strand."""
    references = SHARED / "data/benchmark/tune/clean.fasta.gz"
    return [
        ["vsearch", "--orient", reads, "--db", references, "--fastqout", out / "a.fastq"],
        ["Rscript", "-e", DADA2, out / "a.fastq", out / "haplotypes.fasta"],
    ]


def scored(sample, tool):
    with tempfile.TemporaryDirectory() as out:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        for command in tool(sample / "reads.fastq.gz", Path(out)):
            subprocess.run(command, check=True, capture_output=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        return TOOL["score"](sample, Path(out, "haplotypes.fasta")) | {"CPU seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="where the samples are kept between calls")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(101, 106))
    parser.add_argument("--platforms", nargs="+", default=["leray", "r10", "r9"])
    parser.add_argument("--peers", action="store_true")
    given = parser.parse_args()
    for platform in given.platforms:
        for tool in [ours, *[unoise, dada2] * (given.peers and platform == "leray")]:
            scores = [scored(made(given.work, platform, seed), tool) for seed in given.seeds]
            means = (f"{name} {statistics.mean(each[name] for each in scores):.1f}" for name in scores[0])
            print(platform, tool.__name__, *means, sep="\t", flush=True)


if __name__ == "__main__":
    main()
