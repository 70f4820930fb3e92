"""Train a whole model folder: profile, network, default library and calibrators. Each stage resumes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch

from taxastream.align.profile import Profile
from taxastream.base.files import replacing
from taxastream.classify.calibrator import INPUTS, write_inputs
from taxastream.classify.classifier import Classifier
from taxastream.classify.model import ANIMAL_ODDS, CALIBRATORS, LIBRARY, PROFILE, Model
from taxastream.references.assembly import assemble, without_sequences
from taxastream.references.formats import Record, read_fasta, usable_references
from taxastream.references.formats.records import NO_LINEAGE
from taxastream_training.calibrator import train_calibrator
from taxastream_training.examples import Examples
from taxastream_training.export import export
from taxastream_training.folder import CHECKPOINTS, claim
from taxastream_training.folds import Folds, Labelled, joined, plans
from taxastream_training.presets import train_network
from taxastream_training.profile import learn_profile
from taxastream_training.protein import animal_odds

# The stored names of a fold's inputs and labels, by whether the library has sequences.
FOLD_ARRAYS = {False: ("arr_0", "arr_1"), True: ("arr_2", "arr_3")}

log = logging.getLogger("taxastream.training")


@dataclass(frozen=True)
class Recipe:
    preset: str
    seed: int
    steps: int  # of the network, and of each calibrator
    rounds: int  # of leaving taxa out for the calibrators


def train_classifier(references: Sequence[Path], decoys: Path, recipe: Recipe, out: Path) -> None:
    torch.set_flush_denormal(True)
    records = usable_references(references, Classifier.open(device="cpu").taxonomy)
    decoy_records = [Record(name, NO_LINEAGE, sequence) for name, sequence in read_fasta(decoys)]
    checkpoints = claim(out, vars(recipe), [*references, decoys])

    if not (out / PROFILE).exists():
        log.info("Learning the profile from %s records", f"{len(records):,}")
        learn_profile(records).save(out / PROFILE)
    profile = Profile.load(out / PROFILE)
    animals = Examples(records, profile)
    train_network(recipe.preset, animals, recipe.steps, recipe.seed, checkpoints, out)

    others = Examples(decoy_records, profile)
    np.save(out / ANIMAL_ODDS, animal_odds(animals, others))

    model = Model(out)
    folds = Folds(animals, others, model)
    assemble(without_sequences(folds.references.groups()), folds.all_decoys, model.version).save(out / LIBRARY)
    calibrate(folds, recipe, checkpoints, out)
    log.info("%s is ready; its %s folder may be deleted", out, CHECKPOINTS)


def calibrate(folds: Folds, recipe: Recipe, checkpoints: Path, out: Path) -> None:
    all_plans = plans(len(folds.references.lineages), recipe.rounds)
    saved = [checkpoints / f"fold-{number}.npz" for number in range(len(all_plans))]
    for number, (plan, path) in enumerate(zip(all_plans, saved, strict=True)):
        if not path.exists():
            log.info("Leaving taxa out: library %d of %d", number + 1, len(saved))
            labelled = folds.label(plan, np.random.default_rng([recipe.seed, number]))
            with replacing(path) as file:
                _save(file, labelled)
    for with_sequences, name in CALIBRATORS.items():
        examples = joined([_load(path, with_sequences) for path in saved])
        checkpoint = (checkpoints / name).with_suffix(".pt")
        calibrator = train_calibrator(examples, steps=recipe.steps, seed=recipe.seed, checkpoint=checkpoint)
        export(calibrator, torch.from_numpy(examples.inputs[:1]), "evidence", "probabilities", out / name)
    write_inputs(out, INPUTS)


def _save(file: BinaryIO, labelled: dict[bool, Labelled]) -> None:
    arrays: dict[str, np.ndarray] = {}
    for with_sequences, (inputs, labels) in FOLD_ARRAYS.items():
        arrays |= {inputs: labelled[with_sequences].inputs, labels: labelled[with_sequences].labels}
    np.savez(file, allow_pickle=False, **arrays)


def _load(path: Path, with_sequences: bool) -> Labelled:
    inputs, labels = FOLD_ARRAYS[with_sequences]
    with np.load(path) as arrays:
        return Labelled(inputs=arrays[inputs], labels=arrays[labels])
