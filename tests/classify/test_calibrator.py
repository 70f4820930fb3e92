"""A model names its calibrator's inputs, and a classifier's versions say which weights made a call."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest

from support.barcodes import ANIMALS, barcode_of, batch_of, calls_of, default_classifier
from taxastream.base.errors import SettingError
from taxastream.classify.calibrator import DESCRIPTION, FORMAT, INPUTS, OUTPUTS, read_inputs, write_inputs
from taxastream.classify.classifier import Classifier
from taxastream.classify.evidence import Weigher
from taxastream.classify.model import ANIMAL_ODDS, CALIBRATORS, NETWORK
from taxastream.references.synthetic import relative_of
from taxastream_models import CLASSIFIER


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(CLASSIFIER, tmp_path / "model")


@pytest.fixture(scope="module")
def reads():
    rng = np.random.default_rng(0)
    return batch_of([relative_of(barcode_of(name), distance, rng) for name in ANIMALS for distance in (0, 0.03, 0.1)])


def opened(model):
    return Classifier.open(model=model, device="cpu")


def test_a_model_without_a_description_gives_the_same_calls(model, reads):
    (model / DESCRIPTION).unlink()
    classifier = opened(model)
    np.testing.assert_equal(vars(calls_of(reads, classifier)), vars(calls_of(reads)))
    assert classifier.versions == default_classifier().versions


def test_an_unknown_input_is_refused_by_its_name(model):
    write_inputs(model, ("wing_length", *INPUTS[1:]))
    with pytest.raises(SettingError, match=r"model\.json is damaged, or of a later release: .* has wing_length$"):
        opened(model)


def test_a_wrong_number_of_inputs_is_refused(model):
    inputs = read_inputs(model)
    write_inputs(model, inputs[:-1])
    with pytest.raises(
        SettingError, match=rf"\.onnx takes {len(inputs)} inputs, but its model names {len(inputs) - 1}"
    ):
        opened(model)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps({"format": FORMAT + 1}), f"it is in format {FORMAT + 1}, not {FORMAT}"),
        (json.dumps({"format": FORMAT, "calibrator": {"inputs": INPUTS, "outputs": OUTPUTS[::-1]}}), "not_animal"),
        (json.dumps({"format": FORMAT}), "calibrator"),
        ("[]", ""),
        ("{", "line 1"),
    ],
    ids=["later format", "other outputs", "no calibrator", "a list", "cut short"],
)
def test_a_later_or_damaged_description_is_refused(model, text, message):
    (model / DESCRIPTION).write_text(text)
    with pytest.raises(SettingError, match=rf"model\.json is damaged, or of a later release: .*{message}"):
        opened(model)


def test_the_evidence_has_each_input_once(reads):
    classifier = default_classifier()
    evidence = Weigher(classifier.library, classifier.model).weigh(classifier.align(reads))
    counts = Counter(evidence.inputs.names)
    assert [name for name in INPUTS if counts[name] != 1] == []
    assert len(set(INPUTS)) == len(INPUTS)
    assert evidence.inputs.values.shape == (len(reads), counts.total())


def other_versions(model):
    """The names of the versions in which a model differs from the one that ships."""
    shipped = default_classifier().versions
    return {name for name, version in opened(model).versions.items() if version != shipped[name]}


@pytest.mark.parametrize("name", [*CALIBRATORS.values(), NETWORK])
def test_another_graph_changes_the_version_of_the_weights_alone(model, name):
    assert other_versions(model) == set()
    with (model / name).open("ab") as file:
        file.write(b"\x32\x04edit")  # protobuf for the model's doc_string, so the graph still loads
    assert other_versions(model) == {"weights"}


def test_other_animal_odds_change_the_version_of_the_weights_alone(model):
    np.save(model / ANIMAL_ODDS, np.load(model / ANIMAL_ODDS) * 2)
    assert other_versions(model) == {"weights"}


def test_another_order_of_the_inputs_changes_the_version_of_the_weights_alone(model):
    write_inputs(model, read_inputs(model)[::-1])
    assert other_versions(model) == {"weights"}
