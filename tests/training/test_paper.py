import numpy as np
import torch
from torch import nn

from support.barcodes import ANIMALS, barcode_of, batch_of, lineage_of, sintax
from support.runs import put
from taxastream.classify.classifier import Classifier
from taxastream.cli.main import main
from taxastream.networks.sessions import Graph
from taxastream.references.holdout import Plan
from taxastream.references.synthetic import relative_of
from taxastream.sequence.alphabet import BASES, DOUBT, MISSING
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream.sequence.taxonomy import GENUS, SPECIES
from taxastream_training import features, paper
from taxastream_training.presets import load_network


def test_the_layers_are_those_of_figure_5():
    network, seen = paper.PaperHybrid(15), []
    for layer in network.modules():
        if not list(layer.children()):
            layer.register_forward_pre_hook(lambda layer, given: seen.append((type(layer), given[0].shape[1:])))
    probabilities = network(torch.zeros(2, PROFILE_LENGTH, dtype=torch.uint8))
    assert seen == [
        (nn.Conv2d, (4, 27, 27)),
        (nn.ReLU, (64, 26, 26)),
        (nn.Dropout, (64, 26, 26)),
        (nn.Conv2d, (64, 26, 26)),
        (nn.ReLU, (64, 25, 25)),
        (nn.MaxPool2d, (64, 25, 25)),
        (nn.Linear, (64 * 8 * 8,)),
        (nn.ReLU, (729,)),
        (nn.Dropout, (729,)),
        (nn.LSTM, (4, 729)),
        (nn.Dropout, (729,)),
        (nn.Linear, (2 * 729,)),
    ]
    assert [layer.p for layer in network.modules() if isinstance(layer, nn.Dropout)] == [0.2, 0.4, 0.1]
    assert (network.cnn.output.out_features, network.lstm.output.out_features) == (15, 1)
    assert probabilities.shape == (2, 15)
    torch.testing.assert_close(probabilities.sum(1), torch.ones(2))


def test_bases_are_encoded_as_in_the_paper():
    codes = torch.full((1, PROFILE_LENGTH), MISSING, dtype=torch.uint8)
    codes[0, :5] = torch.tensor([*map(BASES.index, "ATCG"), BASES.index("T") + DOUBT])
    expected = torch.zeros(729, 4)
    expected[range(5), [0, 1, 2, 3, 1]] = 1
    torch.testing.assert_close(paper.one_hot(codes)[0], expected)


def test_the_cnn_learns_the_same_with_or_without_the_lstm():
    codes = torch.from_numpy(np.random.default_rng(0).integers(4, size=(3, PROFILE_LENGTH), dtype=np.uint8))
    torch.manual_seed(0)
    alone = paper.Cnn(3)
    torch.manual_seed(0)
    hybrid = paper.PaperHybrid(3)
    untrained = hybrid.lstm.lstm.weight_ih_l0.clone()
    paper.train_softmax(alone, lambda _: (codes, torch.arange(3)), steps=2, seed=0)
    paper.train_apart(hybrid, lambda _: (codes, torch.arange(3)), steps=2, seed=0)
    torch.testing.assert_close(hybrid.cnn.state_dict(), alone.state_dict(), rtol=0, atol=0)
    assert not torch.equal(hybrid.lstm.lstm.weight_ih_l0, untrained)
    assert hybrid.output.weight[:, 729:].abs().max() > 0


def test_the_daemon_serves_the_paper_preset(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "ANCHORS", 1)
    monkeypatch.setattr("taxastream_training.classifier.plans", lambda *_: [Plan(0.8, 600)])
    rng, model = np.random.default_rng(0), tmp_path / "model"
    records = [
        ((*lineage_of(name)[:SPECIES], f"{lineage_of(name)[GENUS]} {letter * 3}"), relative_of(species, 0.003, rng))
        for name in ANIMALS
        for letter in "abc"
        for species in [relative_of(barcode_of(name), 0.04, rng)] * 2
    ]
    references = put(tmp_path / "references.fasta", sintax(records))
    fish = "".join(f">decoy\n{relative_of(barcode_of('Salmo trutta'), 0.05, rng)}\n" for _ in range(8))
    options = ["--decoys", put(tmp_path / "decoys.fasta", fish), "--preset", "paper", "--steps", 30, "-o", model]
    assert main(list(map(str, ["train", "classifier", references, *options]))) == 0

    classifier = Classifier.open(model=model, device="cpu")
    batch = batch_of([sequence for _, sequence in records])
    alignment = classifier.align(batch)
    nearest = classifier.call(batch, alignment).nearest
    genera = [lineage[GENUS] for lineage, _ in records]
    assert [classifier.taxonomy.lineage(taxon)[GENUS] for taxon in nearest] == genera

    network, codes = load_network(model), torch.from_numpy(alignment.codes)
    served = Graph(model / "network.onnx", "cpu")(alignment.codes)
    assert served.shape == (len(records), 25, 10)
    np.testing.assert_allclose(served, network(codes).detach(), atol=1e-3)
    softmax = Graph(model / "genera.onnx", "cpu")(alignment.codes)
    np.testing.assert_allclose(softmax, network.hybrid(codes), atol=1e-4)
    assert np.array((model / "genera.txt").read_text().split())[softmax.argmax(axis=1)].tolist() == genera
