"""A simulated run: two insect traps with known animals, one of which also holds an animal that no library has."""

from pathlib import Path

import numpy as np

from taxastream.base.errors import SettingError
from taxastream.base.files import replace_file
from taxastream.classify.classifier import Classifier
from taxastream.references.simulate import nanopore_fastq
from taxastream.references.synthetic import relative_of, synthetic_barcode
from taxastream.store.database import holds_run

FOLDER = "simulated_reads"
STRANGER, ITS_KIN, ITS_DISTANCE = "stranger", "Halyomorpha halys", 0.08
READS = {
    "simulated orchard trap": {"Drosophila suzukii": 900, "Apis mellifera": 300, "Cydia pomonella": 120, STRANGER: 400},
    "simulated meadow trap": {"Vanessa cardui": 500, "Apis mellifera": 250, "Popillia japonica": 60},
}
ERROR_RATE = 0.02


def write_reads(out: Path) -> list[Path]:
    """A FASTQ file for each sample, in a folder of OUT."""
    folder = out / FOLDER
    if holds_run(out) and not folder.is_dir():
        raise SettingError(f"{out} holds a real run; choose another OUT for the demo")
    paths = [folder / f"{sample}.fastq" for sample in READS]
    if all(path.exists() for path in paths):
        return paths
    classifier, rng = Classifier.open(device="cpu"), np.random.default_rng(0)
    species = sorted({name for animals in READS.values() for name in animals} - {STRANGER})
    barcodes = {name: synthetic_barcode(classifier, name, rng) for name in species}
    barcodes[STRANGER] = relative_of(synthetic_barcode(classifier, ITS_KIN, rng), ITS_DISTANCE, rng)
    folder.mkdir(parents=True, exist_ok=True)
    for number, (path, animals) in enumerate(zip(paths, READS.values(), strict=True), 1):
        names = rng.permutation(np.repeat(list(animals), list(animals.values())))
        reads = nanopore_fastq([barcodes[name] for name in names], ERROR_RATE, rng, f"simulated-{number}-")
        replace_file(path, reads)
    return paths
