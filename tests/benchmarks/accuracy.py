"""Calls for single reads, scored by ../shared/tools/score.py, with a built library and with the default one.

usage: python tests/benchmarks/accuracy.py LIBRARY [tune|test]
"""

import runpy
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.needs import SHARED
from support.runs import taxastream

FIGURES = (
    "species_error",
    "known_species_right",
    "known_species_wrong",
    "new_species_genus_right",
    "new_species_genus_wrong",
    "new_genus_family_right",
    "new_genus_family_wrong",
)


def figures(benchmark, platform, *options):
    scoring, folder = runpy.run_path(SHARED / "tools/score.py"), SHARED / "data/benchmark" / benchmark
    with tempfile.TemporaryDirectory() as out:
        taxastream("classify", folder / f"{platform}.fastq.gz", "-o", out, "--calls-only", *options, check=True)
        scores = scoring["score"](scoring["load"](folder / "truth.tsv"), scoring["load"](f"{out}/reads.tsv"))
    return [scores[figure] for figure in FIGURES]


def main(library, benchmark="tune"):
    print("library", "reads", *FIGURES, sep="\t")
    for name, options in (("built", ["--library", library]), ("default", [])):
        for platform in ("r10", "r9", "leray"):
            print(name, platform, *figures(benchmark, platform, *options), sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
