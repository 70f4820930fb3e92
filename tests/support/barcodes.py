"""Synthetic barcodes, and shortcuts to what the core says of sequences."""

from functools import cache

import numpy as np

from taxastream.classify.calls import Reason, Status
from taxastream.classify.classifier import Classifier
from taxastream.references.synthetic import synthetic_barcode
from taxastream.sequence.batch import ReadBatch

ANIMALS = ("Drosophila suzukii", "Apis mellifera", "Vanessa cardui", "Harmonia axyridis", "Aedes albopictus")


@cache
def default_classifier():
    return Classifier.open(device="cpu")


@cache
def barcode_of(species):
    return synthetic_barcode(default_classifier(), species, np.random.default_rng(1))


def lineage_of(species):
    taxonomy = default_classifier().taxonomy
    return taxonomy.lineage(taxonomy.find(species)[0])


def batch_of(sequences, qualities=()):
    return ReadBatch.of("sample", [f"read{number}" for number in range(len(sequences))], sequences, qualities)


def calls_of(batch, classifier=None):
    classifier = classifier or default_classifier()
    return classifier.classify(batch).calls


def said(sequence, classifier=None, quality=None):
    """The status, and the reason or else the deepest name."""
    classifier = classifier or default_classifier()
    calls = calls_of(batch_of([sequence], [quality * len(sequence)] if quality else ()), classifier)
    name = Reason(calls.reason[0]).name.lower() if calls.reason[0] else classifier.taxonomy.names[calls.taxon[0]]
    return Status(calls.status[0]).name.lower(), name


def sintax(records):
    """FASTA text of (lineage, sequence) pairs."""
    lines = []
    for number, (lineage, sequence) in enumerate(records):
        names = ",".join(f"{rank}:{name}" for rank, name in zip("pcofgs", lineage, strict=True) if name)
        lines += [f">r{number};tax={names};".replace(" ", "_"), sequence]
    return "\n".join(lines) + "\n"
