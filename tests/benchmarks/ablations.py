"""What the CNN branch, the LSTM branch and the sequence check each add, on the test barcodes as r10 reads.

Each network is trained from the start, with calibrators of its own, by a shorter recipe than the shipped model's.

usage: python tests/benchmarks/ablations.py WORK_DIR [STEPS]
"""

import shutil
import sys
from pathlib import Path

import torch
from accuracy import FIGURES, figures

from support.needs import SHARED
from support.references import read_sintax
from taxastream.align.profile import Profile
from taxastream.classify.model import ANIMAL_ODDS, PROFILE, Model
from taxastream.references.assembly import assemble, without_sequences
from taxastream.references.formats import Record, read_fasta
from taxastream.references.formats.records import NO_LINEAGE
from taxastream_models import CLASSIFIER
from taxastream_training.classifier import Recipe, calibrate
from taxastream_training.examples import Examples
from taxastream_training.features import RATE, feature_loss
from taxastream_training.folds import Folds
from taxastream_training.loop import optimise
from taxastream_training.network import COMPACT, Hybrid
from taxastream_training.presets import save_network

SILENCED = {"CNN and LSTM": (), "CNN alone": ("merge_lstm",), "LSTM alone": ("merge_block",)}


def train(silenced, animals, decoys, steps, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name in (PROFILE, ANIMAL_ODDS):
        shutil.copy(CLASSIFIER / name, folder)
    torch.manual_seed(0)
    network = Hybrid(COMPACT)
    for layer in silenced:
        getattr(network, layer).weight.requires_grad_(False).zero_()
    saved = folder / "network.pt"
    optimise(network, lambda rng: feature_loss(network, animals, rng), steps=steps, rate=RATE, seed=0, checkpoint=saved)
    save_network(network, folder)
    folds = Folds(animals, decoys, model := Model(folder))
    calibrate(folds, Recipe("compact", seed=0, steps=steps, rounds=1), folder, folder)
    groups = folds.references.groups()
    for name, kept in (("yes", groups), ("no", without_sequences(groups))):
        assemble(kept, folds.all_decoys, model.version).save(folder / f"{name}.lib")


def main(work, steps=4000):
    torch.set_flush_denormal(True)
    reference, profile = SHARED / "data/reference", Profile.load(CLASSIFIER / PROFILE)
    animals = Examples(list(read_sintax(reference / "coi.fasta.gz")), profile)
    others = [Record(name, NO_LINEAGE, sequence) for name, sequence in read_fasta(reference / "decoys.fasta.gz")]
    print("network", "sequence check", *FIGURES, sep="\t")
    for name, silenced in SILENCED.items():
        train(silenced, animals, Examples(others, profile), int(steps), folder := Path(work, name))
        for checked in ("yes", "no"):
            found = figures("test", "r10", "--model", folder, "--library", folder / f"{checked}.lib")
            print(name, checked, *found, sep="\t", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
