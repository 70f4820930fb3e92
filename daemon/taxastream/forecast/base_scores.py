"""Per-base scores of one sequence under a forecaster, and the forecast past its end."""

from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Bytes, Floats, Ints
from taxastream.forecast.codons import ADDED, UNALIGNED, CodonSequence, next_bases
from taxastream.forecast.model import Forecaster
from taxastream.forecast.series import CUMULATIVE, UNKNOWN, series_of
from taxastream.forecast.surprise import Surprise, surprise_of

PASS = 1200  # bases; the LSTM has not learned to hold its state much longer
LOOSE_END = 3  # codons that an alignment may leave off a barcode


class BaseScores(NamedTuple):
    """The scores of a sequence: a row for each base after the first window."""

    positions: Ints  # in the sequence, from 1
    bases: Bytes
    likeliest: Ints
    bits: Floats  # NaN for an unknown base
    ahead: Ints  # how far the base lies past the origin of its forecast, from 1
    values: Floats  # [base, series]
    residuals: Floats  # the values less their forecasts
    beyond: Floats  # [horizon, series]: the forecast past the end
    surprise: Surprise | None


def score_bases(forecaster: Forecaster, codons: CodonSequence) -> BaseScores:
    """Score a sequence of one base or more, by forecasts that are made end to end, a horizon at a time."""
    window, horizon = forecaster.window, forecaster.horizon
    end = int(np.flatnonzero(codons.source != ADDED)[-1]) + 1
    bases, numbers = np.append(codons.bases, np.full(3, UNKNOWN, np.uint8)), np.append(codons.numbers, UNALIGNED)
    if len(aligned := np.flatnonzero(numbers != UNALIGNED)) and (tail := len(numbers) - aligned[-1]) <= LOOSE_END + 2:
        numbers[-tail:] = np.minimum(numbers[-tail] + np.arange(tail), UNALIGNED)
    series, origins = series_of(bases[None])[0], np.append(np.arange(window, end, horizon), end)
    forecasts, expected = _in_passes(forecaster, series, numbers, origins)

    rows = window + np.flatnonzero(codons.source[window:end] != ADDED)
    odds, known = next_bases(expected, bases)[rows], bases[rows] != UNKNOWN
    return BaseScores(
        positions=codons.source[rows] + 1,
        bases=bases[rows],
        likeliest=odds.argmax(axis=1),
        bits=np.where(known, -np.log2(odds[np.arange(len(rows)), bases[rows] % UNKNOWN]), np.nan),
        ahead=(rows - window) % horizon + 1,
        values=series[rows],
        residuals=series[rows] - forecasts.reshape(-1, series.shape[1])[rows - window],
        beyond=forecasts[-1],
        surprise=surprise_of(codons, expected[:-1]),
    )


def _in_passes(forecaster: Forecaster, series: Floats, numbers: Ints, origins: Ints) -> tuple[Floats, Floats]:
    """`Forecaster.forecasts` of one sequence of any length, PASS bases at a time."""
    forecasts, expected = [], []
    for start in range(0, len(series), PASS):
        first, end = max(0, start - forecaster.window - 1) // 3 * 3, start + PASS
        level = series[first] * CUMULATIVE  # far into a genome, float32 has no digits left for a fraction
        own = origins[origins.searchsorted(start) : origins.searchsorted(end)]
        made, triplets = forecaster.forecasts(
            series[None, first:end] - level, numbers[None, first // 3 : end // 3], np.append(own - first, 1)
        )  # the graph needs an origin even where the pass has none
        forecasts.append(made[0, :-1] + level.astype(np.float64))
        expected.append(triplets[0, (start - first) // 3 :])
    return np.concatenate(forecasts), np.concatenate(expected)
