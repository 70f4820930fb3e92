"""Copies of the shipped models in which one file is another, as after an upgrade."""

import shutil

import numpy as np

from taxastream.classify.classifier import Classifier
from taxastream.references.build import add_sequences
from taxastream_models import CLASSIFIER


def copy_of_models(folder):
    """The classifier's folder in a copy of the package, which PYTHONPATH=folder makes the one that ships."""
    return shutil.copytree(CLASSIFIER.parent, folder / CLASSIFIER.parent.name) / CLASSIFIER.name


def change_odds(model):
    np.save(model / "animal-odds.npy", np.load(model / "animal-odds.npy") * np.float32(1.001))


def swap_calibrator(model):
    shutil.copy(model / "calibrator-sequences.onnx", model / "calibrator-features.onnx")


def teach(model, lineage, barcode):
    """Add a species to the model's own library."""
    classifier = Classifier.open(model=model, device="cpu")
    add_sequences(classifier.library, [(lineage, barcode)], classifier.model).save(model / "library.npz")
