import shutil

import numpy as np
import onnx
import pytest
import torch

from support.barcodes import ANIMALS, barcode_of, lineage_of, said, sintax
from support.runs import put
from taxastream.base.errors import SettingError
from taxastream.classify.classifier import Classifier
from taxastream.cli.main import main
from taxastream.networks.sessions import Graph
from taxastream.references.synthetic import relative_of
from taxastream.sequence.alphabet import MISSING
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream.sequence.taxonomy import SPECIES
from taxastream_models import CLASSIFIER, PRODUCTS
from taxastream_training import loop
from taxastream_training.calibrator import Calibrator
from taxastream_training.export import export, export_network, products_graph
from taxastream_training.network import COMPACT, Hybrid


@pytest.fixture
def network():
    torch.manual_seed(0)
    return Hybrid(COMPACT)


def random_codes(count, rng):
    return rng.integers(MISSING + 1, size=(count, PROFILE_LENGTH), dtype=np.uint8)


@pytest.mark.parametrize("count", [1, 7, 130])
def test_onnx_agrees_with_pytorch_for_any_batch(network, tmp_path, count):
    import onnxruntime

    export_network(network, tmp_path / "network.onnx")
    rows = random_codes(count, np.random.default_rng(count))
    expected = network(torch.from_numpy(rows)).detach().numpy()
    assert expected.std() > 0.02
    np.testing.assert_allclose(Graph(tmp_path / "network.onnx", "cpu")(rows), expected, atol=1e-5)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(tmp_path / "network.onnx", options, ["CPUExecutionProvider"])
    np.testing.assert_allclose(session.run(None, {"frames": rows})[0], expected, atol=1e-5)


def test_the_calibrator_exports_and_no_rank_is_surer_than_the_one_above(tmp_path):
    inputs = torch.from_numpy(np.random.default_rng(0).random((50, 20), np.float32))
    calibrator = Calibrator(inputs)
    export(calibrator, inputs[:1], "evidence", "probabilities", tmp_path / "calibrator.onnx")
    probabilities = Graph(tmp_path / "calibrator.onnx", "cpu")(inputs.numpy())
    np.testing.assert_allclose(probabilities, calibrator(inputs).detach().numpy(), atol=1e-5)
    assert (np.diff(probabilities[:, :6]) < 0).all()


def test_both_branches_learn(network):
    network(torch.from_numpy(random_codes(4, np.random.default_rng(0)))).square().sum().backward()
    assert all(parameter.grad.abs().max() > 0 for parameter in network.parameters())


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    """Five genera of six species, and a fish as the decoy."""
    folder, rng = tmp_path_factory.mktemp("references"), np.random.default_rng(0)
    records = [
        ((*lineage_of(name)[:SPECIES], f"{name}{letter}"), relative_of(species, 0.003, rng))
        for name in ANIMALS
        for letter in "abcdef"
        for species in [relative_of(barcode_of(name), 0.04, rng)] * 3
    ]
    fish = [relative_of(barcode_of("Salmo trutta"), 0.05, rng) for _ in range(20)]
    decoys = put(folder / "decoys.fasta", "".join(f">decoy\n{sequence}\n" for sequence in fish))
    command = ["train", "classifier", put(folder / "references.fasta", sintax(records)), "--decoys", decoys]
    return [*map(str, command), "--steps", "60", "--rounds", "1", "-o"], records


def test_training_makes_a_model_and_resumes_to_the_same_one(arguments, tmp_path, monkeypatch, caplog):
    (command, records), whole, resumed = arguments, tmp_path / "whole", tmp_path / "resumed"
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 20)
    assert main([*command, str(whole)]) == 0

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop.log, "info", lambda text, *values: values[:2] == ("network", 40) and interrupt())
        assert main([*command, str(resumed)]) == 1
    caplog.clear()
    assert main([*command, str(resumed)]) == 0
    assert "network: step 60" in caplog.text
    assert "network: step 40" not in caplog.text
    for name in ("network.onnx", "calibrator-features.onnx", "calibrator-sequences.onnx"):
        assert (whole / name).read_bytes() == (resumed / name).read_bytes()

    classifier = Classifier.open(model=whole, device="cpu")
    for lineage, sequence in records[::18]:
        assert said(sequence, classifier)[1] in lineage
    assert main([*command, str(whole), "--seed", "1"]) == 2


def test_a_network_that_was_exported_by_other_means_is_refused(network, tmp_path):
    model = shutil.copytree(CLASSIFIER, tmp_path / "model", ignore=shutil.ignore_patterns("library.npz"))
    export_network(network, model / "network.onnx")
    with pytest.raises(SettingError, match="has no version"):
        Classifier.open(model=model)


def test_the_shipped_product_graph_is_the_one_that_training_states():
    assert onnx.load(PRODUCTS) == onnx.load_from_string(products_graph())
