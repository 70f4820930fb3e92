"""The model in PyTorch: the normalisation, the multi-sequence module, and its fusion with the ARFIMA filter."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from taxastream.forecast.codons import TRIPLETS, UNALIGNED
from taxastream.forecast.series import CUMULATIVE, SERIES

FILTERS, DENSE, AHEAD = 32, 48, 64
BLOCK = 4  # codons in a step of the LSTM; onnxruntime takes most of a microsecond for each step
WIDTH = len(SERIES)
INPUT_BIAS, STATE_BIAS, LOGIT_BIAS = range(3)  # the layers that have a bias for each codon number


class Shape(NamedTuple):
    """The three parameters that the swarm chooses."""

    rate: float = 0.003  # of learning
    units: int = 24  # of the LSTM
    codons: int = 3  # that a filter spans; 0 for no convolution


class Scale(nn.Module):
    """Normalises each series to a mean of 0 and a variance of 1; of the Z-curve it takes the increments."""

    cumulative: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(self, training: Tensor) -> None:
        super().__init__()
        self.register_buffer("cumulative", torch.tensor(CUMULATIVE).float())
        values = self._stationary(training)[..., 1:]
        self.register_buffer("mean", values.mean((0, 2)))
        self.register_buffer("spread", values.std((0, 2)).clamp(min=1e-3))

    def _stationary(self, series: Tensor) -> Tensor:
        """The series with the Z-curve differenced, as [record, series, base]: rows of six take three times as long."""
        rows = series.transpose(1, 2)
        return rows - self.cumulative[:, None] * torch.cat([rows[..., :1], rows[..., :-1]], 2)

    def forward(self, series: Tensor) -> Tensor:
        return ((self._stationary(series) - self.mean[:, None]) / self.spread[:, None]).transpose(1, 2)

    def _summed(self, values: Tensor) -> Tensor:
        return torch.where(self.cumulative > 0, values.cumsum(-2), values)

    def restore(self, ahead: Tensor, last: Tensor) -> Tensor:
        """From [..., horizon, series] to the series' own units. `last` is [..., 1, series]."""
        return self._summed(ahead * self.spread + self.mean) + self.cumulative * last

    def errors(self, misses: Tensor) -> Tensor:
        """The errors that normalised misses add up to. A forecast of the mean has a variance of about 1."""
        return self._summed(misses) / self._summed(torch.ones(misses.shape[-2:])).sqrt()


def before(values: Tensor, origins: Tensor, count: int) -> Tensor:
    """[record, origin, count, series]: the last values before each origin, and zeros before the start."""
    return functional.pad(values, (0, 0, count, 0))[:, origins[:, None] + torch.arange(count)]


class Network(nn.Module):
    """A convolution into an LSTM, both causal, so that one pass says what it expects of every codon."""

    def __init__(self, shape: Shape, horizon: int) -> None:
        super().__init__()
        self.span = 3 * max(shape.codons, 1)
        self.convolution = nn.Conv1d(WIDTH, FILTERS, self.span, stride=3, bias=False) if shape.codons else None
        inputs = FILTERS if shape.codons else 3 * WIDTH
        self.lstm = nn.LSTM(BLOCK * inputs, shape.units, batch_first=True)
        self.near, self.far = nn.Linear(inputs, DENSE, bias=False), nn.Linear(shape.units, DENSE, bias=False)
        self.codon = nn.Linear(DENSE, TRIPLETS, bias=False)
        self.by_place = nn.ParameterList(torch.zeros(UNALIGNED + 1, size) for size in (inputs, DENSE, TRIPLETS))
        self.regression = nn.Sequential(
            nn.Linear(DENSE + 2 * WIDTH + 3, AHEAD), nn.ReLU(), nn.Linear(AHEAD, horizon * WIDTH)
        )

    def _bias(self, layer: int, numbers: Tensor) -> Tensor:
        return functional.embedding(numbers, self.by_place[layer])

    def forward(self, values: Tensor, numbers: Tensor) -> Tensor:
        """[record, codon, DENSE]: the state at each codon, from its number and from the codons before it."""
        earlier = functional.pad(values.transpose(1, 2), (self.span, -3))
        if self.convolution:
            steps = (self.convolution(earlier).transpose(1, 2) + self._bias(INPUT_BIAS, numbers)).relu()
        else:
            steps = earlier.transpose(1, 2).reshape(earlier.shape[0], -1, 3 * WIDTH) + self._bias(INPUT_BIAS, numbers)
        block_of = torch.arange(numbers.shape[1]) // BLOCK  # a block ends with the first codon that uses it
        blocks = functional.pad(steps, (0, 0, BLOCK - 1, 0))[:, : (numbers.shape[1] + BLOCK - 1) // BLOCK * BLOCK]
        memory = self.far(self.lstm(blocks.reshape(blocks.shape[0], -1, self.lstm.input_size))[0])
        states: Tensor = (self.near(steps) + memory.index_select(1, block_of) + self._bias(STATE_BIAS, numbers)).relu()
        return states

    def codon_logits(self, states: Tensor, numbers: Tensor) -> Tensor:
        logits: Tensor = self.codon(states) + self._bias(LOGIT_BIAS, numbers)
        return logits

    def ahead(self, states: Tensor, values: Tensor, origins: Tensor) -> Tensor:
        """Forecasts [record, origin, horizon, series]. An origin may lie in a codon whose start the LSTM lacks."""
        phases = torch.eye(3)[origins % 3].expand(states.shape[0], -1, -1)
        known = torch.cat([states[:, origins // 3], before(values, origins, 2).flatten(2), phases], 2)
        made: Tensor = self.regression(known)
        return made.reshape(made.shape[0], made.shape[1], -1, WIDTH)


class Fused(nn.Module):
    """The whole model: a weighted mean of the forecasts of the ARFIMA filter and of the network."""

    filter: Tensor  # [series, window, horizon]
    share: Tensor  # [horizon, series]: the network's; the rest is the filter's

    def __init__(self, scale: Scale, arfima: Tensor, network: Network) -> None:
        super().__init__()
        self.scale, self.network = scale, network
        self.register_buffer("filter", arfima)
        self.register_buffer("share", torch.full((arfima.shape[2], WIDTH), 0.5))

    def modules_at(self, series: Tensor, numbers: Tensor, origins: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The forecasts of the filter and of the network, and the probabilities of each codon's triplets."""
        values, last = self.scale(series), series[:, origins - 1, None]
        states = self.network(values, numbers)
        windows = before(values, origins, self.filter.shape[1])
        single = (windows.permute(0, 3, 1, 2) @ self.filter).permute(0, 2, 3, 1)
        multi = self.network.ahead(states, values, origins)
        codons = self.network.codon_logits(states, numbers).softmax(-1)
        return self.scale.restore(single, last), self.scale.restore(multi, last), codons

    def forward(self, series: Tensor, numbers: Tensor, origins: Tensor) -> tuple[Tensor, Tensor]:
        single, multi, codons = self.modules_at(series, numbers, origins)
        return single + self.share * (multi - single), codons
