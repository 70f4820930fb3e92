import json
import shutil

import numpy as np
import pytest
import torch
from scipy.signal import lfilter

from support.runs import dna, table
from support.survey import fly, relative
from taxastream.cli.main import main
from taxastream.forecast.codons import UNALIGNED
from taxastream.forecast.model import Forecaster
from taxastream.forecast.series import bases_of, series_of
from taxastream.references.formats import Record
from taxastream.sequence.taxonomy import FAMILY
from taxastream_training.forecaster import arfima, fitting
from taxastream_training.forecaster.corpus import by_family, family_part, in_order, read_corpus
from taxastream_training.forecaster.fitting import Fitter
from taxastream_training.forecaster.markov import Chains
from taxastream_training.forecaster.measures import Judge
from taxastream_training.forecaster.network import Fused, Network, Scale, Shape
from taxastream_training.forecaster.training import export_forecaster
from taxastream_training.studies.forecaster.rivals import RIVALS, bi_arfima


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for module, name, value in (
        (fitting, "SAMPLE_BASES", 12_000),
        (fitting, "BATCH_BASES", 1920),
        (fitting, "MOVES", 1),
        (arfima, "MOVES", 1),
    ):
        monkeypatch.setattr(module, name, value)


def echoing(length, seed=0):
    """Four bases in five repeat the one seven bases before."""
    rng, bases = np.random.default_rng(seed), list(dna(length, seed))
    for at in np.flatnonzero(rng.random(length) < 0.8):
        bases[at] = bases[at - 7]
    return "".join(bases)


@pytest.fixture
def genome(tmp_path):
    (tmp_path / "genome.fasta").write_text(f">genome\n{echoing(6000)}\n")
    return tmp_path / "genome.fasta"


def random_model(shape):
    torch.manual_seed(0)
    scale = Scale(torch.from_numpy(series_of(bases_of(dna(600, 0))[None])))
    model = Fused(scale, torch.randn(6, 50, 10) / 10, Network(shape, 10)).eval()
    for weights in (*model.network.by_place, model.share):
        torch.nn.init.uniform_(weights)
    return model


def random_inputs(records, length):
    series = series_of(bases_of(dna(records * length, length)).reshape(records, length))
    return series, np.random.default_rng(0).integers(UNALIGNED + 1, size=(records, length // 3))


@pytest.mark.parametrize(("length", "split"), [(35_937, [419, 89, 90]), (34_952, [407, 88, 87])])
def test_a_genome_is_split_in_order_into_about_the_records_of_the_papers_table_2(length, split):
    sequence = dna(length, 0)
    parts = [part.cut(60) for part in in_order([sequence], 60)]
    assert [len(records.bases) for records in parts] == split
    whole = bases_of(sequence)[: 60 * sum(split)]
    assert np.array_equal(np.concatenate([records.bases for records in parts]).ravel(), whole)
    assert np.array_equal(parts[2].series[-1, -1], series_of(whole[None])[0, -1])


def test_the_normalisation_sees_the_training_part_alone(tmp_path):
    start = dna(4200, 0)
    one, other = (Fitter(in_order([start + end * 1800], 60), 50, 10, 1, 0, tmp_path).scale for end in "AC")
    assert torch.equal(one.mean, other.mean)
    assert torch.equal(one.spread, other.spread)


def test_no_family_is_in_two_parts():
    records = [Record("", ("P", "C", "O", f"F{at % 30}", "G", f"s{at}"), relative(fly(), 0.1, at)) for at in range(90)]
    family = {bases_of(record.sequence).tobytes(): record.lineage[FAMILY] for record in records}
    parts = [{family.get(bases[bases < 4].tobytes()) for bases in part.bases} - {None} for part in by_family(records)]
    assert parts == [{record.lineage[FAMILY] for record in records if family_part(record) == at} for at in range(3)]
    assert all(parts)


def test_references_are_barcodes_whatever_their_headers(tmp_path):
    names = [dna(6, at).title() for at in range(30)]
    records = (
        f">Metazoa;Arthropoda;Insecta;Diptera;{name}idae;{name}us;{name}us unus\n{relative(fly(), 0.1, at)}\n"
        for at, name in enumerate(names)
    )
    (tmp_path / "in.fasta").write_text("".join(records))
    assert all(part.aligned for part in read_corpus([tmp_path / "in.fasta"], 60))


def test_shuffling_keeps_each_parts_bases_and_loses_their_order():
    corpus = in_order([echoing(6000)], 60)
    for part, mixed in zip(corpus, corpus.shuffled(0), strict=True):
        before, after = part.cut(60).bases.ravel(), mixed.cut(60).bases.ravel()
        assert sorted(before) == sorted(after)
        assert np.mean(after[7:] == after[:-7]) < 0.4 < np.mean(before[7:] == before[:-7])


@pytest.mark.parametrize(("ar", "d", "ma"), [([0.5], 0.3, [0.4]), ([], -0.2, []), ([0.2, -0.4], 0.1, [])])
def test_arfima_finds_the_process_that_made_a_series(ar, d, ma):
    ar, ma = np.array([1, *np.negative(ar)]), np.array([1, *ma])
    values = lfilter(np.convolve(ma, arfima.fractional(-d, 400)), ar, np.random.default_rng(0).normal(size=(100, 400)))
    found = arfima.autoregression(values, arfima.Order(len(ar) - 1, d, len(ma) - 1), 50)
    assert found == pytest.approx(-lfilter(ar, ma, arfima.fractional(d, 51))[1:], abs=0.03)


def test_the_filter_goes_on_from_its_own_forecasts():
    assert np.array([5, 1, 2]) @ arfima.forecasting(np.array([1, 1, 0]), 4) == pytest.approx([3, 5, 8, 13])


def test_a_chain_needs_the_order_of_the_echo_and_then_forecasts_it():
    unit = "AACAGAT"
    corpus = in_order([unit * 900], 60)
    chains, records = Chains(corpus.training, 3), corpus.test.cut(60)
    right = [np.mean(chains.next_bases(records, order).argmax(2)[:, 9:] == records.bases[:, 9:]) for order in (1, 3)]
    assert right[0] < right[1] == 1
    assert chains.expected(records, 3, 50, 10) == pytest.approx(records.series[:, 50:], abs=0.1)


def test_the_bivariate_model_sees_what_one_series_says_of_the_other(tmp_path):
    fitter = Fitter(in_order([dna(6000, 0)], 60), 50, 10, 1, 0, tmp_path)
    for records in fitter.samples:  # the second series of the CGR follows the first
        records.series[:, 1:, 2] = records.series[:, :-1, 1]
    values = fitter.normalised(fitter.samples.validation)
    made = bi_arfima(fitter, [arfima.Order(2, 0, 0)] * 6)(values[:, :50])
    assert made[:, 0, 2].numpy() == pytest.approx(values[:, 50, 2].numpy(), abs=0.1)


@pytest.mark.parametrize("shape", [Shape(), Shape(codons=5), Shape(codons=0)])
@torch.no_grad()
def test_nothing_is_forecast_from_the_future(shape):
    model, (series, numbers) = random_model(shape), map(torch.from_numpy, random_inputs(1, 120))
    for origin in range(48, 61):
        other = torch.cat([series[:, :origin], series[:, origin:] + 1], 1)
        (made, codons), (remade, recodons) = (model(each, numbers, torch.tensor([origin])) for each in (series, other))
        known = origin // 3 + 1
        assert torch.equal(made, remade)
        assert torch.equal(codons[:, :known], recodons[:, :known])
        assert not torch.equal(codons[:, known], recodons[:, known])


@torch.no_grad()
def test_onnx_gives_what_pytorch_gives(tmp_path):
    export_forecaster(model := random_model(Shape()), tmp_path)
    (tmp_path / "forecaster.json").write_text(json.dumps({"format": 1, "window": 50, "horizon": 10, "barcodes": True}))
    served = Forecaster(tmp_path)
    for records, length in ((1, 3), (1, 6), (3, 57), (2, 663), (1, 1254)):
        series, numbers = random_inputs(records, length)
        inputs = series, numbers, np.arange(1, length, 7)
        wanted = model(*map(torch.from_numpy, inputs))
        for found, expected in zip(served.forecasts(*inputs), wanted, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-4)
        bases = bases_of(dna(records * length, length)).reshape(records, length)
        np.testing.assert_allclose(served.codons(bases, numbers), wanted[1], atol=1e-5)


def test_the_fusion_learns_an_echo_and_is_no_worse_than_its_modules(tmp_path):
    fitter = Fitter(in_order([echoing(30_000)], 60), 50, 10, 60, 0, tmp_path, longer=())
    model = fitter.fused([arfima.Order(7, 0, 0)] * 6, fitter.network("net", Shape(rate=0.01))[0])
    judge = Judge(fitter)
    scores = {**judge.baselines(), **judge.of_model(model)}
    errors = {name: each["Scaled error"] for name, each in scores.items()}
    assert errors["Fused"] <= 1.01 * min(errors["ARFIMA"], errors["CNN-LSTM"])
    assert errors["CNN-LSTM"] < 0.8 < errors["Persistence"]
    assert scores["Fused"]["Next base, %"] > 70


def test_an_interrupted_training_ends_as_one_that_was_not(genome, tmp_path):
    def train(name, *more):
        return main(["train", "forecaster", str(genome), "-o", str(tmp_path / name), "--steps=4", "--window=30", *more])

    assert train("whole") == 0
    shutil.copytree(tmp_path / "whole", tmp_path / "resumed")
    for name in ("forecaster.onnx", "checkpoints/network.pt", "checkpoints/network-round-2.pt"):
        (tmp_path / "resumed" / name).unlink()
    assert train("resumed") == train("again") == 0
    assert len({(tmp_path / name / "forecaster.onnx").read_bytes() for name in ("whole", "resumed", "again")}) == 1
    assert train("whole", "--seed=1") == 2
    assert main(["forecast", str(genome), "--forecaster", str(tmp_path / "whole"), "-o", str(tmp_path / "out")]) == 0
    assert [int(row["position"]) for row in table(tmp_path / "out/residuals.tsv")] == list(range(31, 6001))


def test_too_little_sequence_is_refused(tmp_path, caplog):
    (tmp_path / "short.fasta").write_text(f">short\n{dna(200, 0)}\n")
    assert main(["train", "forecaster", str(tmp_path / "short.fasta"), "-o", str(tmp_path / "out")]) == 1
    assert "has no record of 60 known bases" in caplog.text


def test_each_table_of_the_study_has_its_controls(genome, tmp_path):
    command = ["train", "study", "--paper=forecaster", str(genome), "-o", str(tmp_path / "out"), "--steps=2"]
    assert main([*command, "--seeds=1"]) == 0
    controls = {"Persistence", "Markov chain", "The same on shuffled sequence"}
    benchmarks, ablations = (
        {row["Method"]: row for row in table(tmp_path / f"out/{name}.tsv")} for name in ("benchmarks", "ablations")
    )
    assert set(benchmarks) == {"SaPt-CNN-LSTM-AR-EA", *RIVALS, *controls}
    assert len(set(ablations) - controls) == 6
    assert float(benchmarks["BI-ARFIMA"]["Scaled error"]) < float(benchmarks["Persistence"]["Scaled error"])
    report = (tmp_path / "out/report.md").read_text()
    assert main([*command, "--seeds=1"]) == 0
    assert (tmp_path / "out/report.md").read_text() == report  # a new run would have other times
