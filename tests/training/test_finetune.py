import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.barcodes import ANIMALS, barcode_of, default_classifier, lineage_of, said, sintax
from support.runs import put
from taxastream.base.errors import InputError, SettingError
from taxastream.classify.classifier import Classifier
from taxastream.classify.model import NETWORK
from taxastream.cli.main import main
from taxastream.networks.sessions import Graph
from taxastream.references.formats import Record
from taxastream.references.synthetic import relative_of
from taxastream.sequence.alphabet import MISSING
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream.sequence.taxonomy import SPECIES
from taxastream_models import CLASSIFIER
from taxastream_training.finetune import withhold
from taxastream_training.presets import WEIGHTS, load_network


def test_the_shipped_weights_are_those_of_the_shipped_network():
    codes = np.random.default_rng(0).integers(MISSING + 1, size=(5, PROFILE_LENGTH), dtype=np.uint8)
    expected = load_network(CLASSIFIER)(torch.from_numpy(codes)).detach()
    np.testing.assert_allclose(Graph(CLASSIFIER / NETWORK, "cpu")(codes), expected, atol=1e-4)


def test_weights_that_are_missing_damaged_or_of_a_later_format_are_refused(tmp_path):
    with pytest.raises(SettingError, match="has no weights"):
        load_network(tmp_path)
    (tmp_path / WEIGHTS).write_bytes((CLASSIFIER / WEIGHTS).read_bytes()[:1000])
    with pytest.raises(InputError, match="damaged"):
        load_network(tmp_path)
    np.savez(tmp_path / WEIGHTS, format=2)
    with pytest.raises(SettingError, match="format 2"):
        load_network(tmp_path)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5), st.sampled_from([500, 658])), min_size=1, max_size=20))
def test_no_sequence_is_on_both_sides_and_no_species_is_lost(drawn):
    barcode = barcode_of(ANIMALS[0])
    records = [
        Record("", (*"pcofg", f"g {species}"), relative_of(barcode, 0.05, np.random.default_rng(haplotype))[:length])
        for species, haplotype, length in drawn
    ]
    species, haplotypes, _ = np.array(drawn).T
    tested, kept = withhold(records, species == 0, default_classifier().model.profile, np.random.default_rng(0))
    assert not set(haplotypes[tested]) & set(haplotypes[kept])
    assert set(species[kept]) == set(species)


def species_like(names, rng):
    return [
        ((*lineage_of(name)[:SPECIES], f"{name.split()[0]} {letter * 4}"), relative_of(species, 0.004, rng))
        for name in names
        for letter in "abcd"
        for species in [relative_of(barcode_of(name), 0.08, rng)] * 3
    ]


@pytest.fixture
def files(tmp_path):
    rng = np.random.default_rng(0)
    old, new = species_like(ANIMALS[:3], rng), species_like(ANIMALS[3:], rng)
    decoys = put(tmp_path / "decoys.fasta", f">decoy\n{barcode_of('Salmo trutta')}\n")
    options = ["--old", put(tmp_path / "old.fasta", sintax(old)), "--decoys", decoys, "-o", tmp_path / "model"]
    return old, new, ["train", "finetune", "--steps", "5", *map(str, options)]


def test_a_finetuned_model_names_the_old_taxa_and_the_new(files, tmp_path, caplog):
    old, new, command = files
    assert main([*command, str(put(tmp_path / "new.fasta", sintax(new)))]) == 0
    tuned = Classifier.open(model=tmp_path / "model", device="cpu")
    assert tuned.model.version != default_classifier().model.version
    assert tuned.library.records.sum() == len(old + new)
    assert [said(sequence, tuned)[1] for _, sequence in old + new] == [lineage[SPECIES] for lineage, _ in old + new]
    accuracy = json.loads((tmp_path / "model/accuracy.json").read_text())
    for side, species in (("old", 12), ("new", 8)):
        assert accuracy[side]["before"]["records"] == accuracy[side]["after"]["records"] == species
        assert accuracy[side]["after"]["species_right"] > 80
        assert f"The {side} taxa, on {species} withheld records" in caplog.text


def test_new_references_of_another_gene_are_refused_before_anything_is_written(files, tmp_path, caplog):
    _, new, command = files
    noise = "".join(np.random.default_rng(0).choice(list("ACGT"), 600))
    assert main([*command, str(put(tmp_path / "16S.fasta", sintax([(new[0][0], noise)])))]) == 1
    assert "16S.fasta is a named animal's COI" in caplog.text
    assert main([*command, str(tmp_path / "old.fasta")]) == 2
    assert not (tmp_path / "model").exists()
