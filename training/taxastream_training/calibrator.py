"""The small network that turns a read's evidence into probabilities."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from taxastream.classify.calibrator import OUTPUTS
from taxastream.classify.vote import RANK_COUNT
from taxastream_training.folds import Labelled
from taxastream_training.loop import optimise

HIDDEN = 96
BATCH = 512
FLOOR = 0.002  # about one mismatch


class Calibrator(nn.Module):
    """Gives the probability that each rank is right, that the animal is novel, and that it is no animal.

    A rank can be right only if those above it are, so it learns each rank's probability given the one above.
    """

    mean: Tensor
    spread: Tensor
    chain: Tensor

    def __init__(self, examples: Tensor) -> None:
        super().__init__()
        widened = self._widen(examples)
        self.register_buffer("mean", widened.mean(0))
        self.register_buffer("spread", widened.std(0).clamp(min=1e-3))
        chain = torch.eye(len(OUTPUTS))
        chain[:RANK_COUNT, :RANK_COUNT] = torch.ones(RANK_COUNT, RANK_COUNT).triu()
        self.register_buffer("chain", chain)
        self.layers = nn.Sequential(
            nn.Linear(widened.shape[1], HIDDEN), nn.SiLU(), nn.Linear(HIDDEN, 64), nn.SiLU(), nn.Linear(64, len(chain))
        )

    @staticmethod
    def _widen(inputs: Tensor) -> Tensor:
        """Each input and its fourth root, which spreads out the small distances."""
        return torch.cat([inputs, (inputs.abs() + FLOOR).sqrt().sqrt()], dim=1)

    def logits(self, inputs: Tensor) -> Tensor:
        return torch.as_tensor(self.layers((self._widen(inputs) - self.mean) / self.spread))

    def forward(self, inputs: Tensor) -> Tensor:
        return ((self.logits(inputs).sigmoid() + 1e-9).log() @ self.chain).exp()


def train_calibrator(examples: Labelled, *, steps: int, seed: int, checkpoint: Path) -> Calibrator:
    inputs, labels = torch.from_numpy(examples.inputs), torch.from_numpy(examples.labels).float()
    counted = torch.ones_like(labels)
    counted[:, 1:RANK_COUNT] = labels[:, : RANK_COUNT - 1]
    torch.manual_seed(seed)
    calibrator = Calibrator(inputs[:: 1 + len(inputs) // 100_000])

    def loss(rng: np.random.Generator) -> Tensor:
        rows = torch.from_numpy(rng.integers(len(inputs), size=BATCH))
        return nn.functional.binary_cross_entropy_with_logits(
            calibrator.logits(inputs[rows]), labels[rows], counted[rows]
        )

    optimise(calibrator, loss, steps=steps, rate=3e-3, seed=seed, checkpoint=checkpoint)
    return calibrator
