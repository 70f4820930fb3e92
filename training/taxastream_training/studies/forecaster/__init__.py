"""The experiments of Yan et al. 2023, PeerJ, doi:10.7717/peerj.16192."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from taxastream_training.folder import claim, once
from taxastream_training.forecaster.corpus import read_corpus
from taxastream_training.forecaster.measures import COLUMNS, EXPLAINED, Scores, row
from taxastream_training.forecaster.training import GENOME_STEPS
from taxastream_training.studies.forecaster.experiments import (
    ABLATIONS,
    ARFIMA,
    HORIZON,
    SECONDS,
    SHUFFLED,
    WHOLE,
    WINDOW,
    experiments,
)
from taxastream_training.studies.forecaster.rivals import RIVALS
from taxastream_training.studies.results import Report

SEEDS = 3
MAPE, ERROR, MARKOV = "MAPE, %", "Scaled error", "Markov chain"


def run(inputs: Sequence[Path], out: Path, seeds: int | None, steps: int | None) -> None:
    torch.set_flush_denormal(True)
    corpus, steps = read_corpus(inputs, WINDOW + HORIZON), steps or GENOME_STEPS
    checkpoints = claim(out, {"paper": "forecaster", "steps": steps}, inputs)
    results: dict[str, list[Scores]] = {}
    for seed in range(seeds or SEEDS):
        for name, scores in once(checkpoints / f"seed-{seed}.json", experiments, corpus, steps, seed).items():
            results.setdefault(name.partition(",")[0], []).append(scores)  # seeds may differ in the chain's order
    training, validation, test = (len(part.cut(WINDOW + HORIZON).bases) for part in corpus)
    text = (
        f"One model of each kind is fitted to all {len(corpus.test.bases)} sequences. They give {training:,} records "
        f"for training, {validation:,} for validation and {test:,} for the test, of {WINDOW} bases in and "
        f"{HORIZON} out. Networks train for {steps} steps. Cells are the mean ± SD over {seeds or SEEDS} seeds."
    )
    _write(Report(out, "SaPt-CNN-LSTM-AR-EA, repeated", f"{text}\n\n{EXPLAINED}"), results)


def _write(report: Report, results: Mapping[str, Sequence[Scores]]) -> None:
    columns, controls = {**COLUMNS, SECONDS: 1}, ("Persistence", MARKOV, SHUFFLED)
    for name, title, text, methods in (
        ("benchmarks", "Against the benchmark models", "As in the paper's table 5.", [*RIVALS]),
        ("ablations", "Ablations", "As in its table 7: without SaPt, CNN, AR or EA.", [*ABLATIONS.values(), ARFIMA]),
    ):
        report.section(title, text)
        rows = [row(method, results[method], columns) for method in (WHOLE, *methods, *controls)]
        report.table(name, ["Method", *columns], rows)

    def gains(method: str) -> list[Scores]:
        pairs = zip(results[WHOLE], results[method], strict=True)
        return [{column: 100 * (1 - own[column] / other[column]) for column in (MAPE, ERROR)} for own, other in pairs]

    mean = np.mean([each[MAPE] for method in RIVALS for each in gains(method)])
    report.section(
        "The claim",
        f"The paper's MAPE is about 30% under that of its five benchmarks. Here it is {abs(mean):.1f}% "
        f"{'under' if mean > 0 else 'over'}. The table gives the percentage by which the whole model's error is lower.",
    )
    rows = [row(method, gains(method), {MAPE: 1, ERROR: 1}) for method in (*RIVALS, *controls)]
    report.table("gains", ["Against", "MAPE", ERROR], rows)
    with report.plot("errors", "Scaled error on the test part; a dot for each seed") as axes:
        for method, seeds in results.items():
            if method != "Persistence":  # it would squeeze the others into one line
                axes.plot([scores[ERROR] for scores in seeds], [method] * len(seeds), "o", color="#0072b2")
        axes.grid(axis="y")
    report.save()
