import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.barcodes import ANIMALS, barcode_of, batch_of, calls_of, default_classifier, said
from support.runs import dna, fastq, put, taxastream, turned
from taxastream.base.errors import SettingError
from taxastream.classify.calls import Status
from taxastream.classify.classifier import Classifier
from taxastream.classify.decision import MAX_READ_LENGTH
from taxastream.references.simulate import Noise, nanopore_fastq, sequence_reads
from taxastream.references.synthetic import relative_of
from taxastream_models import CLASSIFIER


@pytest.mark.parametrize("species", ANIMALS)
def test_a_known_animal_is_named_however_its_read_is_written(species):
    barcode = barcode_of(species)
    for read in (
        barcode,
        turned(barcode),
        barcode.lower(),
        barcode.replace("T", "U"),
        barcode[:100] + "NN" + barcode[102:],
    ):
        assert said(read) == ("known", species)


def test_a_stranger_is_novel_and_named_no_deeper_than_its_genus():
    status, name = said(relative_of(barcode_of("Harmonia axyridis"), 0.08, np.random.default_rng(0)))
    assert status == "novel"
    assert name in ("Harmonia", "Coccinellidae")


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.2])
def test_noise_is_not_novelty(rate):
    templates = batch_of([barcode_of(species) for species in ANIMALS] * 60)
    calls = calls_of(sequence_reads(templates, Noise.even(300, rate), np.random.default_rng(0)))
    assert (calls.status == Status.NOVEL).mean() < 0.1
    names = np.array(default_classifier().taxonomy.names, object)[calls.taxon]
    assert ((calls.status == Status.KNOWN) & (names != np.array(ANIMALS * 60))).mean() < 0.02


def test_reads_that_cannot_be_called_say_why():
    barcode = barcode_of("Apis mellifera")
    assert said("") == said("A") == said(barcode[400:470]) == ("unusable", "too_short")
    assert said(barcode, quality="#") == said(dna(700, 0), quality="#") == ("unusable", "low_quality")
    assert said(dna(700, 0)) == ("off_target", "not_coi")
    assert said(barcode + "A" * MAX_READ_LENGTH) == ("unusable", "too_long")


def test_a_call_does_not_depend_on_batch_order_or_threads():
    rng = np.random.default_rng(0)
    barcodes = [relative_of(barcode_of(rng.choice(ANIMALS)), rng.uniform(0, 0.1), rng) for _ in range(300)]
    reads = [read[rng.integers(500) :] for read in nanopore_fastq(barcodes, 0.04, rng).splitlines()[1::4]]
    reads[::10] = [read[:90] + "N" * 10 + read[150:] for read in reads[::10]]
    whole = calls_of(batch_of(reads))
    parts = np.split(rng.permutation(len(reads)), [1, 2, 5, 70, 71, 200])
    with ThreadPoolExecutor(4) as threads:
        results = threads.map(lambda part: calls_of(batch_of([reads[number] for number in part])), parts)
    for part, calls in zip(parts, results, strict=True):
        for name, values in vars(calls).items():
            np.testing.assert_array_equal(values, getattr(whole, name)[part], name)


def test_neighbours_are_distinct_and_nearest_first():
    classifier = default_classifier()
    neighbours, none = classifier.neighbours(classifier.align(batch_of([barcode_of("Vanessa cardui"), dna(700, 0)])))
    assert classifier.taxonomy.names[neighbours[0].taxon] == "Vanessa cardui"
    assert len({each.taxon for each in neighbours}) == len(neighbours) > 5
    assert neighbours[0].similarity > neighbours[-1].similarity
    assert none == []


def test_auto_says_which_device_it_took_and_cuda_is_never_a_silent_cpu(tmp_path):
    reads, hidden = put(tmp_path / "reads.fastq", fastq([("a", dna(200, 0))])), {"CUDA_VISIBLE_DEVICES": "-1"}
    assert "on the CPU" in taxastream("classify", reads, "-o", tmp_path / "auto", env=hidden).stderr
    result = taxastream("classify", reads, "-o", tmp_path / "cuda", "--device", "cuda", env=hidden)
    assert result.returncode == 2
    assert "CUDA doesn't load" in result.stderr


def test_a_library_of_another_model_is_refused_with_what_to_do(tmp_path):
    other = shutil.copytree(CLASSIFIER, tmp_path / "other")
    profile = default_classifier().model.profile
    type(profile)(profile.seeds, profile.scores // 2).save(other / "profile.npz")
    with pytest.raises(SettingError, match=r"was built with model \w+, but this is model \w+. Build it again"):
        Classifier.open(CLASSIFIER / "library.npz", other)
    with pytest.raises(SettingError, match="is not a model"):
        Classifier.open(model=tmp_path)


@pytest.mark.slow
def test_a_second_process_compiles_the_search_for_the_first_run(tmp_path):
    script = """
import os
from taxastream.align import profile
from taxastream.classify import differences
from taxastream.run import first_run
from taxastream.base.jit import is_compiled
assert not is_compiled(differences.differences)
with first_run.compiling_alongside():
    assert os.wait()[1] == 0
assert is_compiled(differences.differences) and not is_compiled(profile.read_positions)
"""
    subprocess.run([sys.executable, "-c", script], env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}, check=True)
