"""`taxastream train`. The daemon loads this by name, and it imports torch only once a command runs."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from taxastream.base.errors import SettingError
from taxastream.base.settings import setting


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    references: tuple[Path, ...] = setting("reference files in any of the usual formats", positional=True)
    decoys: Path = setting("COI of other things than animals", metavar="FASTA")
    output: Path = setting("the model's folder; a used one is resumed", short="-o", metavar="DIR")
    preset: Literal["compact", "paper"] = setting("the network; `paper` is slower and less accurate", "compact")
    seed: int = setting("the seed of every random choice", 0, minimum=0)
    steps: int = setting("training steps, of the network and of each calibrator", 20_000, minimum=1)
    rounds: int = setting("how often taxa are left out of each kind of library, to calibrate", 8, minimum=1)


def classifier(given: TrainingSettings) -> None:
    """Train the hybrid CNN-LSTM classifier, with its default library and its calibrators."""
    _require("torch", "onnx")
    from taxastream_training.classifier import Recipe, train_classifier

    recipe = Recipe(given.preset, given.seed, given.steps, given.rounds)
    train_classifier(given.references, given.decoys, recipe, given.output)


@dataclass(frozen=True, kw_only=True)
class FinetuneSettings:
    references: tuple[Path, ...] = setting("references of the new taxa, as `library build` takes them", positional=True)
    old: tuple[Path, ...] = setting("references of the taxa that the model must keep", metavar="REFERENCE")
    decoys: Path = setting("COI of other things than animals", metavar="FASTA")
    output: Path = setting("the new model's folder; a used one is resumed", short="-o", metavar="DIR")
    model: Path | None = setting("the model to start from (default: the one that ships)", None, metavar="DIR")
    seed: int = setting("the seed of every random choice", 0, minimum=0)
    steps: int = setting("training steps", 500, minimum=1)


def finetune(given: FinetuneSettings) -> None:
    """Adapt a model to new taxa without forgetting the old ones, and rebuild its library."""
    _require("torch", "onnx")
    from taxastream_models import CLASSIFIER
    from taxastream_training import finetune

    sources = finetune.Sources(given.model or CLASSIFIER, given.references, given.old, given.decoys)
    finetune.finetune(sources, given.steps, given.seed, given.output)


@dataclass(frozen=True, kw_only=True)
class ForecasterSettings:
    inputs: tuple[Path, ...] = setting("FASTA files: COI references with their lineages, or genomes", positional=True)
    output: Path = setting("the forecaster's folder; a used one is resumed", short="-o", metavar="DIR")
    window: int = setting("the bases that a forecast is made from", 50, minimum=20, maximum=300)
    horizon: int = setting("the bases that it is made for", 10, minimum=1, maximum=100)
    seed: int = setting("the seed of every random choice", 0, minimum=0)
    steps: int | None = setting("training steps (default: 24,000 on references, 300 on genomes)", None, minimum=1)


def forecaster(given: ForecasterSettings) -> None:
    """Train the forecaster: ARFIMA and a CNN-LSTM, fused, with a report on held-out sequence."""
    _require("torch", "onnx", "pymoo", "tabulate")
    from taxastream_training.forecaster.training import Recipe, train_forecaster

    train_forecaster(given.inputs, Recipe(given.window, given.horizon, given.steps, given.seed), given.output)


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    inputs: tuple[Path, ...] = setting("references for the classifier, genomes for the forecaster", positional=True)
    output: Path = setting("the folder for the report; a used one is resumed", short="-o", metavar="DIR")
    paper: Literal["classifier", "forecaster"] = setting("the paper to repeat", "classifier")  # a package of `studies`
    seeds: int | None = setting("seeds to repeat each experiment with (default: the study's own)", None, minimum=1)
    steps: int | None = setting("training steps of each network (default: the study's own)", None, minimum=1)


def study(given: StudySettings) -> None:
    """Repeat the experiments of a paper, with tables and plots."""
    _require("torch", "sklearn", "pymoo", "tabulate")
    import_module(f"taxastream_training.studies.{given.paper}").run(
        given.inputs, given.output, given.seeds, given.steps
    )


def _require(*modules: str) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise SettingError(
            f"this needs {', '.join(missing)}: install the `train` extra, as in `pip install '.[train]'`"
        )


SUBCOMMANDS = {"classifier": classifier, "finetune": finetune, "forecaster": forecaster, "study": study}
