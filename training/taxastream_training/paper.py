"""The `paper` preset: the network of figure 5 of Li and Kim 2023, and the projection that lets the daemon serve it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from taxastream.networks.features import BLOCK_FEATURES, BLOCKS
from taxastream.sequence.alphabet import BASES, MISSING
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream_training.loop import optimise

SIDE = 27
LENGTH = UNITS = SIDE * SIDE
CHANNELS = "ATCG"
BATCH = 32
RATE, LSTM_RATE, SOFTMAX_RATE = 2e-3, 1e-3, 3e-3
# [base code, channel]. The paper has no mark for doubt, so a doubtful base counts as a base.
ONE_HOT = torch.tensor(
    [[code != MISSING and BASES[code % 4] == base for base in CHANNELS] for code in range(MISSING + 1)]
).float()

Draw = Callable[[np.random.Generator], tuple[Tensor, Tensor]]  # a batch of inputs, and the number of each one's genus


@dataclass(frozen=True)
class Layers:
    """What table 1 varies, at the values of figure 5."""

    kernels: int = 64
    kernel_size: int = 2
    pool_size: int = 3
    convolutions: int = 2
    dropout: float = 0.4


FIGURE_5 = Layers()


def one_hot(codes: Tensor) -> Tensor:
    """From base codes [read, PROFILE_LENGTH] to [read, LENGTH, channel]."""
    padded = nn.functional.pad(codes, (0, LENGTH - PROFILE_LENGTH), value=MISSING)
    return nn.functional.embedding(padded.int(), ONE_HOT)


class Cnn(nn.Module):
    """Reads a sequence as an image of 27 x 27 x 4. Gives the logits of the genera."""

    def __init__(self, genera: int, layers: Layers = FIGURE_5) -> None:
        super().__init__()
        kernels, size = layers.kernels, layers.kernel_size
        self.maps = nn.Sequential(nn.Conv2d(len(CHANNELS), kernels, size), nn.ReLU(), nn.Dropout(0.2))
        for _ in range(layers.convolutions - 1):
            self.maps.extend([nn.Conv2d(kernels, kernels, size), nn.ReLU()])
        self.maps.append(nn.MaxPool2d(layers.pool_size))
        side = (SIDE - layers.convolutions * (size - 1)) // layers.pool_size
        self.dense = nn.Sequential(nn.Linear(side * side * kernels, UNITS), nn.ReLU(), nn.Dropout(layers.dropout))
        self.output = nn.Linear(UNITS, genera)

    def pooled(self, codes: Tensor) -> Tensor:
        """The pooled maps, flattened by row, column and kernel."""
        image = one_hot(codes).reshape(-1, SIDE, SIDE, len(CHANNELS)).permute(0, 3, 1, 2)
        return torch.flatten(self.maps(image).permute(0, 2, 3, 1), 1)

    def features(self, codes: Tensor) -> Tensor:
        return torch.as_tensor(self.dense(self.pooled(codes)))

    def forward(self, codes: Tensor) -> Tensor:
        return torch.as_tensor(self.output(self.features(codes)))


class Lstm(nn.Module):
    """From [read, step, input], through 729 units, to a dense layer."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, UNITS, batch_first=True)
        self.dropout = nn.Dropout(0.1)
        self.output = nn.Linear(UNITS, outputs)

    def features(self, steps: Tensor) -> Tensor:
        return torch.as_tensor(self.dropout(self.lstm(steps)[0][:, -1]))

    def forward(self, steps: Tensor) -> Tensor:
        return torch.as_tensor(self.output(self.features(steps)))


class PaperHybrid(nn.Module):
    """From base codes to the probabilities of the genera."""

    def __init__(self, genera: int) -> None:
        super().__init__()
        self.cnn = Cnn(genera)
        self.lstm = Lstm(LENGTH, 1)
        self.output = nn.Linear(2 * UNITS, genera)

    def features(self, codes: Tensor) -> Tensor:
        return torch.cat([self.cnn.features(codes), self.lstm.features(_by_base(codes))], dim=1)

    def forward(self, codes: Tensor) -> Tensor:
        return torch.softmax(self.output(self.features(codes)), dim=1)


def _by_base(codes: Tensor) -> Tensor:
    """[read, 4, 729]: a step for each of the four bases."""
    return one_hot(codes).transpose(1, 2)


def train_softmax(
    network: nn.Module, draw: Draw, *, steps: int, seed: int, rate: float = RATE, checkpoint: Path | None = None
) -> None:
    def loss(rng: np.random.Generator) -> Tensor:
        inputs, genera = draw(rng)
        return cross_entropy(network(inputs), genera)

    optimise(network, loss, steps=steps, rate=rate, seed=seed, checkpoint=checkpoint)


def train_apart(network: PaperHybrid, draw: Draw, *, steps: int, seed: int, checkpoints: Path | None = None) -> None:
    """Train the CNN and the LSTM each alone; then freeze both, and train the softmax on their features."""

    def lstm_loss(rng: np.random.Generator) -> Tensor:
        """The squared error in the genus's number, which is all that a dense layer of one unit can learn."""
        codes, genera = draw(rng)
        return mse_loss(network.lstm(_by_base(codes))[:, 0], 2 * genera / network.output.out_features - 1)

    def merged(rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        codes, genera = draw(rng)
        with torch.no_grad():
            return network.features(codes), genera

    cnn, lstm, softmax = (checkpoints and checkpoints / f"{part}.pt" for part in ("cnn", "lstm", "softmax"))
    train_softmax(network.cnn, draw, steps=steps, seed=seed, checkpoint=cnn)
    optimise(network.lstm, lstm_loss, steps=steps, rate=LSTM_RATE, seed=seed, checkpoint=lstm)
    with torch.no_grad():  # the softmax goes on from the CNN's own, with no weight yet on the LSTM
        network.output.weight.copy_(nn.functional.pad(network.cnn.output.weight, (0, UNITS)))
        network.output.bias.copy_(network.cnn.output.bias)
    train_softmax(network.output, merged, steps=-(-steps // 2), seed=seed + 1, rate=SOFTMAX_RATE, checkpoint=softmax)
    network.eval()


class Projected(nn.Module):
    """From base codes to features [read, BLOCKS, BLOCK_FEATURES] between -1 and 1. Only the projection learns."""

    mean: Tensor
    spread: Tensor

    def __init__(self, hybrid: PaperHybrid) -> None:
        super().__init__()
        self.hybrid = hybrid.eval().requires_grad_(False)
        self.projection = nn.Linear(2 * UNITS, BLOCKS * BLOCK_FEATURES)
        self.register_buffer("mean", torch.zeros(2 * UNITS))
        self.register_buffer("spread", torch.ones(2 * UNITS))

    def standardise(self, codes: Tensor) -> None:
        """Set each unit's mean and spread. A spread includes the usual one, lest a near-constant unit be blown up."""
        merged = self.hybrid.features(codes)
        spread = merged.std(0, correction=0).reshape(2, UNITS)
        self.mean, self.spread = merged.mean(0), (spread + spread.mean(1, keepdim=True) + 1e-6).flatten()

    def forward(self, codes: Tensor) -> Tensor:
        standard = (self.hybrid.features(codes) - self.mean) / self.spread
        return torch.tanh(self.projection(standard)).reshape(-1, BLOCKS, BLOCK_FEATURES)
