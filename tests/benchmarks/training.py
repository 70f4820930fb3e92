"""Small trainings on real references: what `train finetune` gains, and the paper preset beside the compact one.

Usage: training.py DATA WORK
"""

import sys
import time
from itertools import compress
from pathlib import Path

import numpy as np

from support.references import read_sintax
from taxastream.align.profile import Profile
from taxastream.classify.classifier import Classifier
from taxastream.classify.model import PROFILE
from taxastream.cli.main import main
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream.sequence.taxonomy import FAMILY
from taxastream_models import CLASSIFIER
from taxastream_training.finetune import accuracy_on, withhold

OLD, NEW = "Carabidae", "Cyprinidae"
LERAY = 313  # bases


def write(records, path):
    tags = (",".join(f"{rank}:{name}" for rank, name in zip("pcofgs", each.lineage, strict=True)) for each in records)
    path.write_text("".join(f">{r.name};tax={tag};\n{r.sequence}\n" for r, tag in zip(records, tags, strict=True)))
    return path


def train(*arguments):
    started = time.process_time()
    assert main(["train", *map(str, arguments)]) == 0
    print(f"train {arguments[0]}: {time.process_time() - started:.0f} CPU s", flush=True)


def compare(data, work):
    work.mkdir(parents=True, exist_ok=True)
    records = [each for each in read_sintax(data / "reference/coi.fasta.gz") if each.lineage[FAMILY] in (OLD, NEW)]
    old, new = ([each for each in records if each.lineage[FAMILY] == family] for family in (OLD, NEW))
    tested, kept = withhold(old, np.zeros(len(old), bool), Profile.load(CLASSIFIER / PROFILE), np.random.default_rng(0))
    references = write(list(compress(old, kept)), work / "old.fasta")
    decoys = ["--decoys", data / "reference/decoys.fasta.gz"]
    for preset in ("compact", "paper"):
        train("classifier", references, *decoys, "--preset", preset, "--steps", 400, "--rounds", 1, "-o", work / preset)
        classifier, whole = Classifier.open(model=work / preset, device="cpu"), list(compress(old, tested))
        parts = [each._replace(sequence=each.sequence[-LERAY:]) for each in whole]
        print(preset, "whole", accuracy_on(classifier, whole, 0), "Leray", accuracy_on(classifier, parts, 0))
        started = time.process_time()
        classifier.model.features(np.zeros((1024, PROFILE_LENGTH), np.uint8))
        print(preset, f"{(time.process_time() - started) / 1024 * 1e6:.0f} us a read in the network", flush=True)
        if preset == "compact":
            options = ["--old", references, *decoys, "--model", work / preset, "--steps", 150]
            train("finetune", write(new, work / "new.fasta"), *options, "-o", work / "finetuned")


if __name__ == "__main__":
    compare(*map(Path, sys.argv[1:]))
