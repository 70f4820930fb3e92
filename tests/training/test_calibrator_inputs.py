"""A calibrator gets its inputs by name, in the order that its model gives."""

import shutil

import numpy as np
import onnx

from support.barcodes import ANIMALS, barcode_of, batch_of, calls_of
from taxastream.classify.calibrator import read_inputs, write_inputs
from taxastream.classify.classifier import Classifier
from taxastream.classify.model import CALIBRATORS
from taxastream.references.synthetic import relative_of
from taxastream_models import CLASSIFIER


def permute_columns(path, order):
    """Make a graph take as its column i what was its column `order[i]`."""
    model = onnx.load(path)
    [given] = model.graph.input
    inner, given.name = given.name, "permuted"
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.argsort(order), "former_order"))
    model.graph.node.insert(0, onnx.helper.make_node("Gather", ["permuted", "former_order"], [inner], axis=1))
    onnx.save(model, path)


def test_inputs_that_are_permuted_in_the_description_and_the_graphs_give_the_same_calls(tmp_path):
    model, rng = shutil.copytree(CLASSIFIER, tmp_path / "model"), np.random.default_rng(0)
    reads = batch_of([relative_of(barcode_of(name), distance, rng) for name in ANIMALS for distance in (0, 0.03, 0.1)])
    inputs, expected = read_inputs(model), calls_of(reads)
    order = rng.permutation(len(inputs))

    write_inputs(model, tuple(inputs[column] for column in order))
    assert not np.array_equal(calls_of(reads, Classifier.open(model=model, device="cpu")).novelty, expected.novelty)

    for name in CALIBRATORS.values():
        permute_columns(model / name, order)
    np.testing.assert_equal(vars(calls_of(reads, Classifier.open(model=model, device="cpu"))), vars(expected))
