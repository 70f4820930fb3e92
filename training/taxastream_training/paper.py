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
# [cell of a frame, channel]. The paper has no mark for doubt, so a doubtful base counts as a base.
ONE_HOT = torch.tensor(
    [[cell != MISSING and BASES[cell % 4] == base for base in CHANNELS] for cell in range(MISSING + 1)]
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


def one_hot(frames: Tensor) -> Tensor:
    """From [read, FRAME_LENGTH] of uint8 to [read, LENGTH, channel]."""
    cells = nn.functional.pad(frames, (0, LENGTH - PROFILE_LENGTH), value=MISSING)
    return nn.functional.embedding(cells.int(), ONE_HOT)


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

    def pooled(self, frames: Tensor) -> Tensor:
        """The pooled maps, flattened by row, column and kernel."""
        image = one_hot(frames).reshape(-1, SIDE, SIDE, len(CHANNELS)).permute(0, 3, 1, 2)
        return torch.flatten(self.maps(image).permute(0, 2, 3, 1), 1)

    def features(self, frames: Tensor) -> Tensor:
        return torch.as_tensor(self.dense(self.pooled(frames)))

    def forward(self, frames: Tensor) -> Tensor:
        return torch.as_tensor(self.output(self.features(frames)))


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
    """From frames to the probabilities of the genera."""

    def __init__(self, genera: int) -> None:
        super().__init__()
        self.cnn = Cnn(genera)
        self.lstm = Lstm(LENGTH, 1)
        self.output = nn.Linear(2 * UNITS, genera)

    def features(self, frames: Tensor) -> Tensor:
        return torch.cat([self.cnn.features(frames), self.lstm.features(_by_base(frames))], dim=1)

    def forward(self, frames: Tensor) -> Tensor:
        return torch.softmax(self.output(self.features(frames)), dim=1)


def _by_base(frames: Tensor) -> Tensor:
    """[read, 4, 729]: a step for each of the four bases."""
    return one_hot(frames).transpose(1, 2)


def train_softmax(
    network: nn.Module, draw: Draw, *, steps: int, seed: int, rate: float = RATE, checkpoint: Path | None = None
) -> None:
    def loss(rng: np.random.Generator) -> Tensor:
        inputs, genera = draw(rng)
        return cross_entropy(network(inputs), genera)

    optimise(network, loss, steps=steps, rate=rate, seed=seed, checkpoint=checkpoint)


def train_apart(network: PaperHybrid, draw: Draw, *, steps: int, seed: int, checkpoints: Path | None = None) -> None:
    """The CNN and the LSTM each learn alone. Then both stand still, and the softmax learns from their features."""

    def lstm_loss(rng: np.random.Generator) -> Tensor:
        """Its dense layer has one unit, so what it can learn of a genus is its number."""
        frames, genera = draw(rng)
        return mse_loss(network.lstm(_by_base(frames))[:, 0], 2 * genera / network.output.out_features - 1)

    def merged(rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        frames, genera = draw(rng)
        with torch.no_grad():
            return network.features(frames), genera

    cnn, lstm, softmax = (checkpoints and checkpoints / f"{part}.pt" for part in ("cnn", "lstm", "softmax"))
    train_softmax(network.cnn, draw, steps=steps, seed=seed, checkpoint=cnn)
    optimise(network.lstm, lstm_loss, steps=steps, rate=LSTM_RATE, seed=seed, checkpoint=lstm)
    with torch.no_grad():  # the softmax goes on from the CNN's own, with no weight yet on the LSTM
        network.output.weight.copy_(nn.functional.pad(network.cnn.output.weight, (0, UNITS)))
        network.output.bias.copy_(network.cnn.output.bias)
    train_softmax(network.output, merged, steps=-(-steps // 2), seed=seed + 1, rate=SOFTMAX_RATE, checkpoint=softmax)
    network.eval()


class Projected(nn.Module):
    """From frames to features [read, BLOCKS, BLOCK_FEATURES] between -1 and 1. Only the projection learns."""

    mean: Tensor
    spread: Tensor

    def __init__(self, hybrid: PaperHybrid) -> None:
        super().__init__()
        self.hybrid = hybrid.eval().requires_grad_(False)
        self.projection = nn.Linear(2 * UNITS, BLOCKS * BLOCK_FEATURES)
        self.register_buffer("mean", torch.zeros(2 * UNITS))
        self.register_buffer("spread", torch.ones(2 * UNITS))

    def standardise(self, frames: Tensor) -> None:
        """A unit that hardly varies among these frames must not be blown up, so each spread includes the usual one."""
        merged = self.hybrid.features(frames)
        spread = merged.std(0, correction=0).reshape(2, UNITS)
        self.mean, self.spread = merged.mean(0), (spread + spread.mean(1, keepdim=True) + 1e-6).flatten()

    def forward(self, frames: Tensor) -> Tensor:
        standard = (self.hybrid.features(frames) - self.mean) / self.spread
        return torch.tanh(self.projection(standard)).reshape(-1, BLOCKS, BLOCK_FEATURES)
