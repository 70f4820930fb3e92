"""CPU time and peak memory of reading synthetic references, at two sizes, with ten records to a species.

Run from the repository's root: PYTHONPATH=tests python tests/benchmarks/reference_formats.py [FORMAT RECORDS]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from xopen import xopen

from support.references import genbank
from support.runs import dna
from taxastream.references.formats import read_references
from taxastream.sequence.taxonomy import RANKS, SPECIES, Taxonomy

LARGEST = {"SINTAX": 2_000_000, "BOLD": 100_000, "GenBank": 10_000}
LETTERS = str.maketrans("0123456789", "abcdefghij")


def texts(kind, count):
    sequences = [dna(658, seed) for seed in range(100)]
    unused = "\tnote" * 70
    if kind == "BOLD":
        yield "\t".join(("processid", *RANKS, "nuc")) + unused + "\n"
    for number in range(count):
        order, family, genus, epithet = (str(number // size).translate(LETTERS) for size in (100_000, 2000, 50, 10))
        lineage = (
            "Arthropoda",
            "Insecta",
            f"O{order}ptera",
            f"F{family}idae",
            f"G{genus}us",
            f"G{genus}us e{epithet}i",
        )
        sequence = sequences[number % len(sequences)]
        if kind == "SINTAX":
            yield ">r{};tax=p:{},c:{},o:{},f:{},g:{},s:{};\n{}\n".format(number, *lineage, sequence)
        elif kind == "BOLD":
            yield "\t".join((f"R{number}-20", *lineage, sequence)) + unused + "\n"
        else:
            yield genbank(f"AB{number:06}", sequence, lineage[SPECIES], "; ".join(("Metazoa", *lineage[:SPECIES])))


def measure(kind, count):
    with tempfile.TemporaryDirectory() as folder:
        with xopen(path := Path(folder, "references.gz"), "wt", compresslevel=1, threads=0) as file:
            file.writelines(texts(kind, count))
        start = time.process_time()
        assert sum(bool(record.lineage[SPECIES]) for record in read_references([path], Taxonomy.of([])[0])) == count
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"{kind}, {count:,} records: {seconds:.1f} s, {seconds / count * 1e6:.0f} us a record, {peak:.0f} MB")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1], int(sys.argv[2]))
    else:
        for kind, largest in LARGEST.items():
            for count in (largest // 10, largest):
                subprocess.run([sys.executable, __file__, kind, str(count)], check=True)
