"""Train a forecaster's folder: its two ONNX graphs, its description, and a report on the test part."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from taxastream.forecast.model import CODON_GRAPH, DESCRIPTION, FORMAT, FUSED_GRAPH
from taxastream.forecast.series import SERIES
from taxastream_training.export import export_graph
from taxastream_training.folder import CHECKPOINTS, claim, write_json
from taxastream_training.forecaster.corpus import read_corpus
from taxastream_training.forecaster.fitting import Fitter
from taxastream_training.forecaster.measures import COLUMNS, EXPLAINED, Judge, row
from taxastream_training.forecaster.network import Fused
from taxastream_training.studies.results import Report

BARCODE_STEPS, GENOME_STEPS = 24_000, 300
CONTROL_STEPS = 1000  # at most; shuffled sequence has no more to teach

log = logging.getLogger("taxastream.training")


@dataclass(frozen=True)
class Recipe:
    window: int
    horizon: int
    steps: int | None
    seed: int


def train_forecaster(inputs: Sequence[Path], recipe: Recipe, out: Path) -> None:
    torch.set_flush_denormal(True)
    corpus = read_corpus(inputs, recipe.window + recipe.horizon)
    steps = recipe.steps or (BARCODE_STEPS if corpus.test.aligned else GENOME_STEPS)
    checkpoints = claim(out, {**vars(recipe), "steps": steps}, inputs)
    fitter = Fitter(corpus, recipe.window, recipe.horizon, steps, recipe.seed, checkpoints)
    orders, shape = fitter.orders(), fitter.shape()
    network, rounds = fitter.network("network", shape)
    model = fitter.fused(orders, network)
    export_forecaster(model, out)
    description = {
        "format": FORMAT,
        "window": recipe.window,
        "horizon": recipe.horizon,
        "barcodes": corpus.test.aligned,
        "arfima": {name: order._asdict() for name, order in zip(SERIES, orders, strict=True)},
        "network": {**shape._asdict(), "pretraining_rounds": rounds, "mean_share": round(model.share.mean().item(), 3)},
    }
    write_json(out / DESCRIPTION, description)

    control = replace(fitter, corpus=corpus.shuffled(recipe.seed), steps=min(steps, CONTROL_STEPS))
    shuffled, _ = control.network("shuffled", shape)
    _report(Judge(fitter), model, Judge(control), control.fused(orders, shuffled), out)
    log.info("%s is ready; its %s folder may be deleted", out, CHECKPOINTS)


class _Codons(nn.Module):
    """The part of the model that a run needs: it opens and runs in half the time of the whole."""

    def __init__(self, model: Fused) -> None:
        super().__init__()
        self.scale, self.network = model.scale, model.network

    def forward(self, series: Tensor, numbers: Tensor) -> Tensor:
        return self.network.codon_logits(self.network(self.scale(series), numbers), numbers).softmax(-1)


def export_forecaster(model: Fused, out: Path) -> None:
    series, numbers = torch.zeros(1, 60, len(SERIES)), torch.zeros(1, 20, dtype=torch.long)
    steps = {0: "record", 1: "step"}
    inputs = {"series": {0: "record", 1: "base"}, "places": steps}
    export_graph(_Codons(model), (series, numbers), inputs, {"codons": steps}, out / CODON_GRAPH)
    outputs = {"forecasts": {0: "record", 1: "origin"}, "codons": steps}
    examples = series, numbers, torch.tensor([1, 2])
    export_graph(model, examples, {**inputs, "origins": {0: "origin"}}, outputs, out / FUSED_GRAPH)


def _report(judge: Judge, model: Fused, control: Judge, shuffled: Fused, out: Path) -> None:
    fitter, name = judge.fitter, "Fused, on shuffled sequence"
    held_out = (
        "families that training and validation lack" if fitter.corpus.test.aligned else "each sequence's last 15%"
    )
    report = Report(out, "The forecaster on its test part", f"The test part is {held_out}.")
    report.section(
        f"{len(judge.records.bases):,} records, {fitter.window} bases in and {fitter.horizon} out", EXPLAINED
    )
    scores = {**judge.baselines(), **judge.of_model(model), name: control.of_model(shuffled)["Fused"]}
    report.table("records", ["Method", *COLUMNS], [row(method, [each]) for method, each in scores.items()])
    if fitter.corpus.test.aligned:
        report.section("The next base, along whole barcodes", "Each chain has the order that is most often right here.")
        length = max(fitter.lengths)
        by_method = {**judge.next_base_scores(model, length), name: control.next_base_scores(shuffled, length)["Fused"]}
        rows = [(method, f"{each.right:.1f}", f"{each.bits:.3f}") for method, each in by_method.items()]
        report.table("next-base", ["Method", "Right, %", "Bits a base"], rows)
    report.save()
