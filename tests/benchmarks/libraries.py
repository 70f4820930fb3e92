"""Building, opening and classifying with the shared reference, and with ten times as much.

Of each record's nine copies, four are of its own species (0.5% away) and five of synthetic species (3 to 7% away).

usage: python tests/benchmarks/libraries.py WORK_DIR
"""

import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from speed import simulated_reads
from worker import classify_speed, cost

from support.needs import SHARED
from taxastream.references.formats import read_fasta

TRANSITION = np.frombuffer(bytes.maketrans(b"AGCT", b"GATC"), np.uint8)
OPENING = "import sys, time; from pathlib import Path; from taxastream.classify.classifier import Classifier as C\n" + (
    "start = time.process_time(); C.open(Path(sys.argv[1]), device='cpu'); print(time.process_time() - start)"
)


def tenfold(reference, path):
    rng = np.random.default_rng(0)
    with path.open("w") as out:
        for header, sequence in read_fasta(reference):
            bases = np.frombuffer(sequence.encode(), np.uint8)
            of_species = np.random.default_rng(zlib.crc32(header.rpartition("s:")[2].encode())).random((5, 1000))
            draws = np.concatenate([rng.random((5, len(bases))), of_species[:, : len(bases)]])
            rates = np.array([0, *[0.005] * 4, 0.03, 0.04, 0.05, 0.06, 0.07])[:, None]
            for copy, suffix in zip(
                np.where(draws < rates, TRANSITION[bases], bases), [""] * 5 + list("abcde"), strict=True
            ):
                out.write(f">{header.rstrip(';')}{suffix};\n{copy.tobytes().decode()}\n")
    return path


def main(work):
    work, reference = Path(work), SHARED / "data/reference/coi.fasta.gz"
    work.mkdir(parents=True, exist_ok=True)
    for name, path in (("1x", reference), ("10x", tenfold(reference, work / "tenfold.fasta"))):
        library = work / f"{name}.lib"
        seconds, peak = cost(["library", "build", path, "-o", library])
        opening = float(
            subprocess.run([sys.executable, "-c", OPENING, library], check=True, capture_output=True).stdout
        )
        rate, memory = classify_speed(simulated_reads(work), library)
        print(
            f"{name}: builds in {seconds:.0f} CPU s and {peak / 1e9:.2f} GB; opens in {opening:.2f} CPU s; "
            f"{rate:,.0f} reads a CPU second in {memory / 1e9:.2f} GB"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
