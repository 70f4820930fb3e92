"""The experiments of Li and Kim 2023, J. Inf. Commun. Converg. Eng. 21(2):159-166."""

from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import torch

from taxastream.classify.classifier import Classifier
from taxastream.references.formats import usable_references
from taxastream_training.folder import claim, once
from taxastream_training.paper import FIGURE_5, Layers
from taxastream_training.studies.classifier.experiments import Result, Trial, cells
from taxastream_training.studies.classifier.report import write_report
from taxastream_training.studies.classifier.samples import Pool

SEEDS = 5
STEPS = 70  # about eight passes over the training set


def run(inputs: Sequence[Path], out: Path, seeds: int | None, steps: int | None) -> None:
    torch.set_flush_denormal(True)
    steps = steps or STEPS
    shipped = Classifier.open(device="cpu")
    pool = Pool.of(usable_references(inputs, shipped.taxonomy), shipped.model.profile)
    checkpoints = claim(out, {"paper": "classifier", "steps": steps}, inputs)
    trials = [Trial(pool, steps, seed) for seed in range(seeds or SEEDS)]
    results, sweeps = [_results(trial, checkpoints) for trial in trials], []
    for trial, result in zip(trials, results, strict=True):  # the sweep is most of the work, so a report comes early
        sweeps.append({cell: _swept(trial, layers, result, checkpoints) for cell, layers in cells().items()})
        write_report(pool, results, sweeps, steps, out)


def _path(checkpoints: Path, trial: Trial, *name: object) -> Path:
    return checkpoints / ("-".join(map(str, ["seed", trial.learner.seed, *name])) + ".json")


def _results(trial: Trial, checkpoints: Path) -> Result:
    first = once(_path(checkpoints, trial, "methods"), trial.compare)
    return {
        **first,
        "compact": once(_path(checkpoints, trial, "compact"), trial.compact),
        "more_samples": once(_path(checkpoints, trial, "more-samples"), trial.more_samples, first["weakest"]),
        "other_classes": once(_path(checkpoints, trial, "other-classes"), trial.other_classes, first["weakest"]),
    }


def _swept(trial: Trial, layers: Layers, result: Result, checkpoints: Path) -> Any:
    if layers == FIGURE_5:
        return result["calls"]["CNN"]
    return once(_path(checkpoints, trial, "cnn", *astuple(layers)), trial.sweep, layers)["calls"]
