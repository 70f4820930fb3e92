"""Adapt a model to new taxa while it goes on learning the old ones, and measure both on records that it didn't see."""

import logging
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from taxastream.align.profile import Profile, align_reads
from taxastream.base.arrays import Bools
from taxastream.base.errors import InputError, SettingError
from taxastream.classify.calibrator import read_inputs, write_inputs
from taxastream.classify.classifier import Classifier
from taxastream.classify.model import ANIMAL_ODDS, CALIBRATORS, LIBRARY, PROFILE, Model
from taxastream.library.library import Library
from taxastream.references.assembly import assemble, without_sequences
from taxastream.references.build import animal_references, decoy_means
from taxastream.references.formats import Record, read_references
from taxastream.references.kmeans import index_of
from taxastream.references.simulate import Noise, sequence_reads
from taxastream.sequence.batch import batch_of
from taxastream.sequence.planes import pack
from taxastream.sequence.taxonomy import GENUS, SPECIES, Taxonomy
from taxastream_training.examples import Examples
from taxastream_training.features import distances, feature_loss
from taxastream_training.folder import claim, write_json
from taxastream_training.loop import optimise
from taxastream_training.presets import load_network, save_network

ACCURACY = "accuracy.json"
RATE = 1e-3
MOST_WITHHELD = 1000  # records of the old taxa, and of the new
READS_A_RECORD, READ_ERROR = 5, 0.06
MOST_LOSS = 2.0  # points of accuracy, past which the user is told

log = logging.getLogger("taxastream.training")


@dataclass(frozen=True)
class Sources:
    model: Path
    new: Sequence[Path]
    old: Sequence[Path]
    decoys: Path


def finetune(sources: Sources, steps: int, seed: int, out: Path) -> None:
    torch.set_flush_denormal(True)
    base, network = Classifier.open(model=sources.model, device="cpu"), load_network(sources.model)
    profile = base.model.profile
    decoy_means(sources.decoys, base.model)  # a bad file must fail before the training
    records, is_new = _read(sources, base.taxonomy, profile)
    arguments = {"finetuned": base.model.version, "steps": steps, "seed": seed, "new": len(sources.new)}
    checkpoints = claim(out, arguments, [*sources.new, *sources.old, sources.decoys])

    tested, kept = withhold(records, is_new, profile, np.random.default_rng(seed))
    sides = {"old": ~is_new, "new": is_new}
    old, new = (Examples(list(compress(records, kept & side)), profile) for side in sides.values())

    def loss(rng: np.random.Generator) -> Tensor:
        return feature_loss(network, old, rng) + feature_loss(network, new, rng)

    optimise(network, loss, steps=steps, rate=RATE, seed=seed, checkpoint=checkpoints / "network.pt")
    for name in (PROFILE, ANIMAL_ODDS, *CALIBRATORS.values()):
        shutil.copyfile(sources.model / name, out / name)
    write_inputs(out, read_inputs(sources.model))
    save_network(network, out)
    tuned = Model(out)
    library = _library(records, sources.decoys, tuned)
    library.save(out / LIBRARY)
    log.info("%s: %s", out / LIBRARY, library.describe())
    if lacking := len(_species(base.library) - _species(library)):
        log.warning("The old library has %s more species, of which --old gave no record", f"{lacking:,}")

    accuracy: dict[str, dict[str, dict[str, float]]] = {side: {} for side in sides}
    for when, model in (("before", base.model), ("after", tuned)):
        classifier = Classifier(model, _library(list(compress(records, kept)), sources.decoys, model))
        for side, rows in sides.items():
            if (tested & rows).any():
                accuracy[side][when] = accuracy_on(classifier, list(compress(records, tested & rows)), seed)
    write_json(out / ACCURACY, {"format": 1, **accuracy})
    _log_accuracy(accuracy)


def _read(sources: Sources, known: Taxonomy, profile: Profile) -> tuple[list[Record], Bools]:
    """The usable records, under one taxonomy, and which of them are new."""
    new_files = {path.name for path in sources.new}
    if both := new_files & {path.name for path in sources.old}:
        raise SettingError(f"{min(both)} is among both the new and the old references; they need different file names")
    records = list(read_references([*sources.old, *sources.new], known))
    aligned = align_reads(batch_of([record.sequence for record in records]), profile).aligned
    faults = [record.left_out or ("" if is_coi else "not COI") for record, is_coi in zip(records, aligned, strict=True)]
    for fault, count in Counter(filter(None, faults)).items():
        log.info("Left out %s records: %s", f"{count:,}", fault)
    records = [record for record, fault in zip(records, faults, strict=True) if not fault]
    is_new = np.array([record.source in new_files for record in records], bool)
    if is_new.all() or not is_new.any():
        files = sources.old if is_new.any() else sources.new
        raise InputError(f"no record of {', '.join(map(str, files))} is a named animal's COI barcode")
    return records, is_new


def withhold(
    records: Sequence[Record], is_new: Bools, profile: Profile, rng: np.random.Generator
) -> tuple[Bools, Bools]:
    """The records to test on, one of a species; and those to learn from.

    A record that equals a test record wherever both have bases is in neither, and every species keeps a record.
    """
    packed = pack(align_reads(batch_of([record.sequence for record in records]), profile).codes)
    _, taxon_of = Taxonomy.of(record.lineage for record in records)
    taxa = np.array([taxon_of[record.lineage] for record in records]) * 2 + is_new
    tested, kept, left = np.zeros(len(records), bool), np.ones(len(records), bool), np.bincount(taxa)
    named = np.array([bool(record.lineage[SPECIES]) for record in records])
    for side in (~is_new, is_new):
        shuffled = rng.permutation(np.flatnonzero(side & named & (left[taxa] > 1)))
        for row in rng.permutation(shuffled[np.unique(taxa[shuffled], return_index=True)[1]])[:MOST_WITHHELD]:
            copies = np.flatnonzero(kept & (distances(packed[row : row + 1], packed)[0] == 0))
            losing, lost = np.unique(taxa[copies], return_counts=True)
            if kept[row] and (left[losing] > lost).all():
                tested[row], kept[copies] = True, False
                left[losing] -= lost
    return tested, kept


def _library(records: Sequence[Record], decoys: Path, model: Model) -> Library:
    """A library of the records without their sequences, like any default one, so that the network alone decides."""
    decoy_index, _ = index_of(decoy_means(decoys, model))
    references = animal_references(((each.lineage, each.sequence) for each in records), decoy_index, model, {})
    return assemble(without_sequences(references.groups()), decoy_index, model.version)


def _species(library: Library) -> set[str]:
    return {library.taxonomy.names[taxon] for taxon in library.taxonomy.paths[:, SPECIES].tolist()}


def accuracy_on(classifier: Classifier, records: list[Record], seed: int) -> dict[str, float]:
    """The percent of simulated reads of these records that get the right species, a wrong one, and the right genus."""
    sources = records * READS_A_RECORD
    noise = Noise.even(len(sources), READ_ERROR)
    reads = sequence_reads(batch_of([record.sequence for record in sources]), noise, np.random.default_rng(seed))
    taxa = classifier.classify(reads).calls.taxon.tolist()
    called = np.array([classifier.taxonomy.lineage(taxon) for taxon in taxa])
    right = called == np.array([record.lineage for record in sources])
    shares = {
        "species_right": right[:, SPECIES],
        "species_wrong": ~right[:, SPECIES] & (called[:, SPECIES] != ""),
        "genus_right": right[:, GENUS] & (called[:, GENUS] != ""),
    }
    return {"records": len(records), **{name: round(100 * float(each.mean()), 1) for name, each in shares.items()}}


def _log_accuracy(accuracy: dict[str, dict[str, dict[str, float]]]) -> None:
    for side, figures in accuracy.items():
        if not figures:
            log.info("The %s taxa: not measured, as no species has two different barcodes", side)
            continue
        before, after = figures["before"], figures["after"]
        changes = [
            f"{name.replace('_', ' ')} {before[name]}% -> {after[name]}%" for name in before if name != "records"
        ]
        log.info("The %s taxa, on %s withheld records: %s", side, f"{after['records']:,}", ", ".join(changes))
        for rank in ("species", "genus"):
            if after[f"{rank}_right"] < before[f"{rank}_right"] - MOST_LOSS:
                log.warning("The model got worse at the %s of the %s taxa. Compare before you use it.", rank, side)
