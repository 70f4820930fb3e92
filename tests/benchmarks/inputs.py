"""What each way in costs, and each kind of content, through the command line on one thread.

usage: python tests/benchmarks/inputs.py WORK_DIR LIBRARY [READS [WORD ...]]      Only the cases that hold a WORD.

The barcodes are real; the reads are simulated, with 2% error (0.3% in pairs). A figure is the CPU time of the whole
pipeline, less that for one read. The library is one of the whole reference.
"""

import csv
import random
import resource
import shutil
import sys
import time
from functools import cache
from itertools import islice, product
from pathlib import Path

import dnaio

sys.path.insert(0, str(Path(__file__).parents[1]))

from preparing import far_tags, noisy

from support.needs import SHARED
from support.runs import FORWARD, REVERSE, bam, dna, fastq, put, summary, taxastream, turned
from support.survey import amplicon, fastq_of, sequenced
from taxastream.references.simulate import ADAPTER

REFERENCE, TEST = SHARED / "data/reference/coi.fasta.gz", SHARED / "data/benchmark/test"


@cache
def known():
    """One whole barcode of each of the reference's species, with its header, shuffled."""
    whole = (each for each in dnaio.open(REFERENCE) if len(each.sequence) == 658 and "N" not in each.sequence)
    species = list({each.name.partition(";")[2]: each for each in whole}.values())
    return random.Random(0).sample(species, len(species))


def barcodes(count):
    return [each.sequence for each in known()[:count]]


def novel(count):
    with (TEST / "truth.tsv").open() as file:
        far = {
            row["read_id"]
            for row in csv.DictReader(file, delimiter="\t")
            if 0 < float(row["nearest_identity"] or 0) < 94
        }
    return list(islice((each.sequence for each in dnaio.open(TEST / "clean.fasta.gz") if each.id in far), count))


def cases(folder, count):
    """The cases by name. Each writes its files, and gives the command's arguments."""
    rng = random.Random(0)

    def reads(templates):
        return sequenced(list(map(amplicon, rng.choices(templates, k=count))))

    def file(name, templates=None):
        return ["classify", put(folder / name, fastq_of(reads(templates) if templates else usual()))]

    @cache
    def usual():
        return reads(barcodes(100))

    def as_bam():
        tags = b"qsf\0\0\0\0chS\1\0stZ2024-05-13T10:00:00Z\0RGZrun_model_kit_barcode01\0BCZkit_barcode01\0"
        return ["classify", put(folder / "a.bam", bam((f"r{at}", each[1], tags) for at, each in enumerate(usual())))]

    def pairs():
        inserts, ids = [each[-313:] for each in rng.choices(barcodes(100), k=count)], list(map(str, range(count)))
        for mate, strand in enumerate((str, turned), 1):
            ends = noisy(ids, [strand(each)[:250] for each in inserts], 0.003, 0)
            put(folder / f"pairs/a_R{mate}.fastq.gz", fastq(ends))
        return ["classify", folder / "pairs"]

    def tagged():
        tags = far_tags(20)
        wells = list(zip(product(tags[:10], tags[10:]), barcodes(100), strict=True))
        sheet = "".join(f"well {at},{one},{other},{FORWARD},{REVERSE}\n" for at, ((one, other), _) in enumerate(wells))
        templates = [ADAPTER + one + FORWARD + barcode + turned(other + REVERSE) for (one, other), barcode in wells]
        path = put(folder / "tagged.fastq", fastq_of(sequenced(rng.choices(templates, k=count))))
        return ["classify", path, "--samples", put(folder / "tags.csv", sheet)]

    def specimens(root, samples, pieces):
        size = count // samples // pieces
        made = iter(sequenced([amplicon(each) for each in barcodes(samples) for _ in range(size * pieces)]))
        for sample, piece in product(range(samples), range(pieces)):
            put(folder / root / f"fastq_pass/barcode{sample:02}/{piece}.fastq.gz", fastq_of(islice(made, size)))
        put(folder / root / "final_summary_a.txt", f"fastq_files_in_final_dest={samples * pieces}\n")
        return folder / root

    return {
        "FASTQ, 100 species": lambda: file("a.fastq"),
        "The same, `--calls-only`": lambda: [*file("a.fastq"), "--calls-only"],
        "Gzipped": lambda: file("a.fastq.gz"),
        "BAM with Dorado's tags": as_bam,
        "Gzipped pairs of 2 x 250": pairs,
        "Inline tags, 100 specimens": tagged,
        "`watch`, 100 specimens in 1,000 files": lambda: ["watch", specimens("run", 100, 10), "--settle", 0],
        "1,000 specimens, a sample each": lambda: ["classify", specimens("many", 1000, 1)],
        "One species": lambda: file("one.fastq", barcodes(1)),
        "5,000 species": lambda: file("rich.fastq", barcodes(5000)),
        "100 species, all novel": lambda: file("novel.fastq", novel(100)),
        "All off target": lambda: file("off.fastq", [dna(658, seed) for seed in range(1000)]),
    }


def cost(*arguments):
    """A command's CPU seconds and wall-clock seconds."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    result = taxastream(*arguments)
    assert result.returncode == 0, result.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, time.monotonic() - start


def main(work, library, count=50_000, *words):
    work, out = Path(work), Path(work, "out")

    def run(*arguments):
        shutil.rmtree(out, ignore_errors=True)
        return cost(*arguments, "-o", out, "--library", library, "--threads", 1)

    def file(reads):
        return put(work / "few.fastq", fastq_of(sequenced([amplicon(barcodes(1)[0])] * reads)))

    def build(records):
        references = put(work / "references.fasta", "".join(f">{each.name}\n{each.sequence}\n" for each in records))
        return cost("library", "build", references, "-o", work / "built.lib")

    print("| Command | CPU seconds | On the clock |\n|---|---|---|")
    for name, command in {
        "`--help`": lambda: cost("--help"),
        "`classify`, 100 reads": lambda: run("classify", file(100)),
        "`library info`": lambda: cost("library", "info", "Apis mellifera", "--library", library),
        "`library build`, 100 species": lambda: build(known()[:100]),
        "`library build`, 5,000 species": lambda: build(known()[:5000]),
    }.items():
        if not words:  # the better of two, since the first may compile
            print("| {} | {:.2f} | {:.2f} |".format(name, *min(command(), command())), flush=True)

    print(f"\n| {int(count):,} reads | µs a read | Times the first |\n|---|---|---|")
    start_up, first, warm = min(run("classify", file(1))[0] for _ in range(2)), None, cases(work / "warm", 1000)
    for name, make in cases(work, int(count)).items():
        if not words or any(word in name for word in words):
            if "pairs" in name or "tags," in name:  # these have kernels of their own to compile
                run(*warm[name]())
            microseconds = (run(*make())[0] - start_up) / summary(out)["reads"] * 1e6
            first = first or microseconds
            print(f"| {name} | {microseconds:.0f} | {microseconds / first:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
