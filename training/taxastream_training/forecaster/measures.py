"""How good forecasts are on the records of the test part, beside those of methods that know nothing of genes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from taxastream.base.arrays import Floats, Ints
from taxastream.forecast.codons import next_bases
from taxastream.forecast.series import CUMULATIVE, INCREMENTS, TRANSFORMS, UNKNOWN
from taxastream_training.forecaster.corpus import Records
from taxastream_training.forecaster.fitting import Fitter
from taxastream_training.forecaster.markov import Chains
from taxastream_training.forecaster.network import Fused

Scores = dict[str, float]

MOST_SEQUENCES = 2000  # of a part, drawn as in training
HIGHEST_ORDER, HIGHEST_BY_POSITION = 8, 5
LEAST_DIVISOR = np.array([1, 0.05, 0.05, 1, 1, 1])  # for MAPE: the Z-curve crosses zero, and the CGR comes near it
COLUMNS = {
    "Scaled error": 4,
    "MAPE, %": 2,
    **{f"MAPE {name}": 2 for name in TRANSFORMS},
    **{f"R² {name}": 4 for name in TRANSFORMS},
    "VAR": 3,
    "Next base, %": 1,
}  # with their decimals
EXPLAINED = (
    "Scaled error is the mean squared error over the variance of a series (of the Z-curve's steps, times their "
    "number): a forecast of the mean has about 1. MAPE divides by the true value, but by no less than 1 for the "
    "spectral series and the Z-curve, and 0.05 for the CGR; the first MAPE is the mean of the three. VAR is the "
    "variance of the residuals, averaged over the six series. Next base is the share of the records' last bases that "
    "are guessed from those before them: by the next-codon head where there is one, and else by the Z-curve's step."
)


class NextBase(NamedTuple):
    """How well a method predicts each base from those before it."""

    right: float  # percent
    bits: float  # a base


@dataclass(frozen=True)
class Judge:
    """Scores methods on the test part of a fitter's corpus."""

    fitter: Fitter

    @cached_property
    def records(self) -> Records:
        return self.fitter.corpus.test.at_most(MOST_SEQUENCES).cut(self.fitter.length)

    @cached_property
    def chains(self) -> Chains:
        return Chains(self.fitter.corpus.training, HIGHEST_ORDER)

    @property
    def _ahead(self) -> slice:
        return slice(self.fitter.window, self.fitter.length)

    def scores(self, forecasts: Floats, guesses: Ints) -> Scores:
        """The COLUMNS of `forecasts` [record, horizon, series] and of `guesses` of the bases [record, horizon]."""
        true = self.records.series[:, self._ahead].astype(np.float64)
        misses = forecasts - true
        variances = self.fitter.scale.spread.numpy() ** 2 * np.arange(1, true.shape[1] + 1)[:, None] ** CUMULATIVE
        relative = 100 * abs(misses) / np.maximum(abs(true), LEAST_DIVISOR)
        mapes = [relative[..., part].mean() for part in TRANSFORMS.values()]
        explained = 1 - np.mean(misses**2, axis=(0, 1)) / true.var(axis=(0, 1)).clip(min=1e-9)
        values = (
            np.mean(misses**2 / variances),
            np.mean(mapes),
            *mapes,
            *(explained[part].mean() for part in TRANSFORMS.values()),
            misses.var(axis=(0, 1)).mean(),
            100 * np.mean(guesses == self.records.bases[:, self._ahead]),
        )
        return dict(zip(COLUMNS, map(float, values), strict=True))

    def of_series(self, forecast: Callable[[int], Floats]) -> Scores:
        """The scores of a method that only forecasts the series. Its guess of a base is read off the Z-curve."""
        made = [forecast(origin) for origin in range(self.fitter.window, self.fitter.length)]
        last = self.records.series[:, self.fitter.window - 1 : self.fitter.length - 1]
        steps = (np.stack([each[:, 0] for each in made], axis=1) - last)[..., CUMULATIVE]
        return self.scores(made[0], (steps @ INCREMENTS[:UNKNOWN, CUMULATIVE].T).argmax(axis=2))

    @torch.no_grad()
    def of_model(self, model: Fused) -> dict[str, Scores]:
        """The scores of each module, and of their fusion."""
        window, inputs = self.fitter.window, _inputs(self.records)
        single, multi, codons = model.modules_at(*inputs, torch.arange(window, self.fitter.length))
        fused, _ = model(*inputs, torch.tensor([window]))
        guesses = _next_bases(codons, self.records)[:, self._ahead].argmax(axis=2)
        return {
            "ARFIMA": self.of_series(lambda origin: single[:, origin - window].numpy()),
            "CNN-LSTM": self.scores(multi[:, 0].numpy(), guesses),
            "Fused": self.scores(fused[:, 0].numpy(), guesses),
        }

    def baselines(self) -> dict[str, Scores]:
        """The scores of persistence, and of the Markov chain whose order is best on the validation part."""
        fitter, records, window = self.fitter, self.records, self.fitter.window
        held = fitter.samples.validation
        orders = range(HIGHEST_ORDER + 1)
        order = int(np.argmin([_next_base(self.chains.next_bases(held, each), held, window).bits for each in orders]))
        guesses = self.chains.next_bases(records, order)[:, self._ahead].argmax(axis=2)
        previous = records.bases[:, window - 1 : fitter.length - 1].astype(int)
        return {
            "Persistence": self.scores(records.series[:, window - 1 : window], previous),
            f"Markov chain, order {order}": self.scores(
                self.chains.expected(records, order, window, fitter.horizon), guesses
            ),
        }

    @torch.no_grad()
    def next_base_scores(self, model: Fused, length: int) -> dict[str, NextBase]:
        """How well each method predicts the next base, on long records past their first window."""
        corpus, window = self.fitter.corpus, self.fitter.window
        records = corpus.test.draw(MOST_SEQUENCES, length, np.random.default_rng(0))
        odds: dict[str, Floats] = {"Persistence": np.eye(UNKNOWN + 1, 4)[np.roll(records.bases, 1, axis=1)]}
        chains = [self.chains, *([Chains(corpus.training, HIGHEST_BY_POSITION, True)] if corpus.test.aligned else [])]
        for each in chains:
            orders = range(len(each.tables))
            best = max(orders, key=lambda order: _next_base(each.next_bases(records, order), records, window).right)
            odds[f"Markov chain{' by place' * each.by_position}, order {best}"] = each.next_bases(records, best)
        _, codons = model(*_inputs(records), torch.tensor([window]))
        odds["Fused"] = _next_bases(codons, records)
        return {name: _next_base(each, records, window) for name, each in odds.items()}


def _inputs(records: Records) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.from_numpy(records.series), torch.from_numpy(records.numbers).long()


def _next_bases(codons: torch.Tensor, records: Records) -> Floats:
    return next_bases(codons.numpy(), records.bases).reshape(*records.bases.shape, 4)


def _next_base(odds: Floats, records: Records, first: int) -> NextBase:
    known = records.bases[:, first:] != UNKNOWN
    odds, true = odds[:, first:][known], records.bases[:, first:][known]
    with np.errstate(divide="ignore"):
        bits = -float(np.log2(odds[range(len(true)), true]).mean())
    return NextBase(right=100 * float(np.mean(odds.argmax(axis=1) == true)), bits=bits)


def row(name: str, seeds: Sequence[Mapping[str, float]], columns: Mapping[str, int] = COLUMNS) -> list[str]:
    """A table's row: the mean over the seeds, with their standard deviation where it shows."""
    cells = [name]
    for column, decimals in columns.items():
        values = [scores[column] for scores in seeds]
        spread = round(float(np.std(values, ddof=1)), decimals) if len(values) > 1 else 0
        cells.append(f"{np.mean(values):.{decimals}f}" + f" ± {spread:.{decimals}f}" * bool(spread))
    return cells
