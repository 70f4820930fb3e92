"""A GPU's calls are a CPU's."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.barcodes import ANIMALS, barcode_of, batch_of, calls_of
from taxastream.base.errors import SettingError
from taxastream.classify.classifier import Classifier
from taxastream.classify.model import NETWORK
from taxastream.networks.sessions import ROWS_A_RUN, Graph
from taxastream.references.simulate import Noise, sequence_reads
from taxastream_models import CLASSIFIER


def test_bound_runs_of_a_gpu_s_size_on_two_threads_give_each_read_its_own_row(monkeypatch):
    graph = Graph(CLASSIFIER / NETWORK, "cpu")
    frames = np.random.default_rng(1).integers(0, 4, (1100, 658), np.uint8)
    expected = np.concatenate([graph(frames[at : at + 8]) for at in range(0, len(frames), 8)])
    monkeypatch.setitem(ROWS_A_RUN, "cpu", ROWS_A_RUN["cuda"])
    parts = [slice(0), slice(7, 8), slice(1024), slice(None), slice(None, None, -2)]
    with ThreadPoolExecutor(2) as pool:
        for part, found in zip(parts, pool.map(graph, (frames[part] for part in parts)), strict=True):
            np.testing.assert_allclose(found, expected[part], atol=1e-5)


def test_cuda_and_the_cpu_agree():
    try:
        cuda = Classifier.open(device="cuda")
    except SettingError as error:
        pytest.skip(str(error))
    templates = batch_of([barcode_of(species) for species in ANIMALS] * 500)
    batch = sequence_reads(templates, Noise.even(len(templates), 0.05), np.random.default_rng(1))
    found, expected = calls_of(batch, cuda), calls_of(batch)

    # The two round differently, which can tip a read that stands on a threshold.
    assert np.mean((found.taxon == expected.taxon) & (found.status == expected.status)) >= 0.995
    np.testing.assert_allclose(found.similarity, expected.similarity, atol=0.005)
