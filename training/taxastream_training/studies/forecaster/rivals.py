"""The paper's five benchmark models. Our copy lacks its table 4, so each is the usual reading of its name.

Each maps normalised windows, [record, window, series], to normalised forecasts, [record, horizon, series].
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor, nn

from taxastream_training.forecaster.arfima import Order, fractional, lags, regress
from taxastream_training.forecaster.fitting import BATCH_BASES, MOVES, PARTICLES, TRIAL_SHARE, Fitter
from taxastream_training.forecaster.network import WIDTH, Shape
from taxastream_training.forecaster.swarm import swarm
from taxastream_training.loop import optimise

Rival = Callable[[Tensor], Tensor]

UNITS, SMALL_UNITS = Shape().units, 8  # the second for each of the six series
PAIRS = ((0, 3), (1, 2), (4, 5))  # of series: the two of the CGR, and the rest two by two
ATTENDED = 5  # parts of the window


class _Lstm(nn.Module):
    def __init__(self, horizon: int, attention: Tensor | float = 1.0) -> None:
        super().__init__()
        self.attention = attention
        self.lstm, self.out = nn.LSTM(WIDTH, UNITS, batch_first=True), nn.Linear(UNITS, horizon * WIDTH)

    def forward(self, windows: Tensor) -> Tensor:
        made: Tensor = self.out(self.lstm(windows * self.attention)[0][:, -1])
        return made.unflatten(1, (-1, WIDTH))  # type: ignore[no-untyped-call, no-any-return]


class _AfterArfima(nn.Module):
    """The ARFIMA filter, and an LSTM that forecasts what it misses."""

    def __init__(self, arfima: Tensor) -> None:
        super().__init__()
        self.arfima, self.rest = arfima, _Lstm(arfima.shape[2])

    def forward(self, windows: Tensor) -> Tensor:
        rest: Tensor = self.rest(windows)
        return torch.einsum("rws,swh->rhs", windows, self.arfima) + rest


class _Correlated(nn.Module):
    """An LSTM reads each series beside a learned mix of the others, and a dense layer joins the six."""

    def __init__(self, horizon: int) -> None:
        super().__init__()
        self.mix, self.lstm = nn.Linear(WIDTH, WIDTH), nn.LSTM(2, SMALL_UNITS, batch_first=True)
        self.out = nn.Linear(WIDTH * SMALL_UNITS, horizon * WIDTH)

    def forward(self, windows: Tensor) -> Tensor:
        each = torch.stack([windows, self.mix(windows)], 3).transpose(1, 2).flatten(0, 1)
        made: Tensor = self.out(self.lstm(each)[0][:, -1].reshape(len(windows), -1))
        return made.reshape(len(windows), -1, WIDTH)


class _Convolutional(nn.Module):
    """An LSTM whose gates are convolutions of width 3 across the six series."""

    def __init__(self, horizon: int) -> None:
        super().__init__()
        self.gates = nn.Conv1d(1 + SMALL_UNITS, 4 * SMALL_UNITS, 3, padding=1)
        self.out = nn.Linear(WIDTH * SMALL_UNITS, horizon * WIDTH)

    def forward(self, windows: Tensor) -> Tensor:
        state = cell = torch.zeros(len(windows), SMALL_UNITS, WIDTH)
        for values in windows.split(1, 1):  # type: ignore[no-untyped-call]
            admit, keep, show, new = self.gates(torch.cat([values, state], 1)).chunk(4, 1)
            cell = keep.sigmoid() * cell + admit.sigmoid() * new.tanh()
            state = show.sigmoid() * cell.tanh()
        made: Tensor = self.out(state.flatten(1))
        return made.reshape(len(windows), -1, WIDTH)


def _error(fitter: Fitter, rival: Rival, values: Tensor) -> Tensor:
    misses = rival(values[:, : fitter.window]) - values[:, fitter.window : fitter.length]
    return fitter.scale.errors(misses).square().mean()


def _trained(fitter: Fitter, make: Callable[[], nn.Module], share: float = 1) -> Rival:
    """A rival, trained on the same batches as the paper's model, for as many steps."""
    torch.manual_seed(fitter.seed)
    network = make()

    def loss_of(rng: np.random.Generator) -> Tensor:
        records = fitter.corpus.training.draw(BATCH_BASES // fitter.length, fitter.length, rng)
        return _error(fitter, network, fitter.normalised(records))

    optimise(network, loss_of, steps=max(1, round(share * fitter.steps)), rate=Shape().rate, seed=fitter.seed)
    return network


def arfima_lstm(fitter: Fitter, orders: list[Order]) -> Rival:
    return _trained(fitter, lambda: _AfterArfima(fitter.filter(orders)))


def cts_lstm(fitter: Fitter, orders: list[Order]) -> Rival:
    return _trained(fitter, lambda: _Correlated(fitter.horizon))


def conv_lstm(fitter: Fitter, orders: list[Order]) -> Rival:
    return _trained(fitter, lambda: _Convolutional(fitter.horizon))


def ea_lstm(fitter: Fitter, orders: list[Order]) -> Rival:
    """Evolutionary attention: a swarm chooses how much each part of the window counts."""

    def attending(weights: Sequence[float], share: float) -> Rival:
        attention = torch.tensor(weights)[torch.arange(fitter.window) * ATTENDED // fitter.window, None]
        return _trained(fitter, lambda: _Lstm(fitter.horizon, attention), share)

    def cost(weights: list[float]) -> float:
        return _error(fitter, attending(weights, TRIAL_SHARE), fitter.normalised(fitter.samples.validation)).item()

    return attending(swarm(cost, [(0, 1)] * ATTENDED, PARTICLES, MOVES, fitter.seed), 1)


def bi_arfima(fitter: Fitter, orders: list[Order]) -> Rival:
    """Bivariate: the fractional differences of a series are regressed on those of both series of its pair."""
    differencing = [fractional(order.d, fitter.window + 1) for order in orders]
    count = max(1, *(order.p for order in orders))

    def differences(values: np.ndarray, pair: tuple[int, int]) -> list[np.ndarray]:
        return [lfilter(differencing[each], 1, values[..., each]) for each in pair]

    def past(both: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([lags(each, count, count) for each in both], axis=2)

    training = {pair: differences(fitter.normalised(fitter.samples.training).numpy(), pair) for pair in PAIRS}
    weights = {pair: np.stack([regress(past(both), own[:, count:]) for own in both]) for pair, both in training.items()}

    def forecast(windows: Tensor) -> Tensor:
        values = windows.numpy()
        for _ in range(fitter.horizon):
            values = np.pad(values, ((0, 0), (0, 1), (0, 0)))
            for pair in PAIRS:  # with the new value at 0, its difference is what the earlier values bring
                both = differences(values, pair)
                values[:, -1, pair] = past(both)[:, -1] @ weights[pair].T - np.stack(both, axis=2)[:, -1]
        return torch.from_numpy(values[:, fitter.window :])

    return forecast


RIVALS = {
    "BI-ARFIMA": bi_arfima,
    "ARFIMA-LSTM": arfima_lstm,
    "EA-LSTM": ea_lstm,
    "CTS-LSTM": cts_lstm,
    "Conv-LSTM": conv_lstm,
}
