"""The hybrid CNN-LSTM classifier, in its compact preset.

As in Li and Kim 2023, a CNN and an LSTM read one aligned, one-hot sequence side by side, and a dense layer merges
their features. Here the merged features are the output: taxa are compared with them by cosine.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from taxastream.networks.features import BLOCK, BLOCK_FEATURES, BLOCKS, LEAD
from taxastream.sequence.alphabet import MISSING
from taxastream.sequence.coi import PROFILE_LENGTH

SYMBOLS = MISSING + 1
CODONS = BLOCK // 3  # a block
STEPS = 5  # of the LSTM: onnxruntime's cost lies in the steps, not in their width
STEP_BLOCKS = BLOCKS // STEPS


@dataclass(frozen=True)
class Preset:
    codon_filters: int
    block_filters: int
    lstm_units: int


COMPACT = Preset(codon_filters=6, block_filters=48, lstm_units=16)


class Local(nn.Module):
    """A convolution over [position, input, read] whose filters differ by position, since the input is aligned."""

    def __init__(self, positions: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.5 * torch.randn(positions, inputs, outputs) / inputs**0.5)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.weight.transpose(1, 2) @ inputs


class Hybrid(nn.Module):
    """From base codes [read, PROFILE_LENGTH] to features [read, BLOCKS, BLOCK_FEATURES] between -1 and 1."""

    every_codon: Tensor
    place_values: Tensor

    def __init__(self, preset: Preset) -> None:
        super().__init__()
        self.width = width = CODONS * preset.codon_filters
        self.codon = nn.Sequential(
            nn.Conv1d(MISSING, 64, 3, stride=3), nn.ReLU(), nn.Conv1d(64, preset.codon_filters, 1)
        )
        self.block = Local(BLOCKS, width, preset.block_filters)
        self.lstm = nn.LSTM(STEP_BLOCKS * width, preset.lstm_units)
        self.merge_block = Local(BLOCKS, preset.block_filters, BLOCK_FEATURES)
        self.merge_lstm = Local(STEPS, preset.lstm_units, STEP_BLOCKS * BLOCK_FEATURES)
        symbols = torch.cartesian_prod(*[torch.arange(SYMBOLS)] * 3)
        one_hot = nn.functional.one_hot(symbols, SYMBOLS)[..., :MISSING].transpose(1, 2)
        self.register_buffer("every_codon", 4 * one_hot.float(), persistent=False)
        digits = torch.tensor([[SYMBOLS**2], [SYMBOLS], [1.0]])
        self.register_buffer("place_values", torch.kron(torch.eye(CODONS), digits), persistent=False)

    def forward(self, codes: Tensor) -> Tensor:
        return self.features(codes, self.codon_table())

    def codon_table(self) -> Tensor:
        """[codon, filter]: the codon convolution of each of its SYMBOLS ** 3 possible inputs, to be looked up."""
        return torch.as_tensor(self.codon(self.every_codon)[:, :, 0])

    def features(self, codes: Tensor, codon_table: Tensor) -> Tensor:
        """`forward` with a given codon table."""
        # Reads are the last axis, and each filter is looked up by itself: onnxruntime is slow to gather short rows.
        padded = nn.functional.pad(codes, (LEAD, BLOCKS * BLOCK - LEAD - PROFILE_LENGTH), value=MISSING)
        codons = (padded.reshape(-1, BLOCK).float() @ self.place_values).reshape(-1, BLOCKS * CODONS).T.long().flatten()
        filters = [values.gather(0, codons).reshape(BLOCKS * CODONS, 1, -1) for values in codon_table.T]
        blocks = torch.cat(filters, 1).reshape(BLOCKS, self.width, -1)
        of_cnn = self.merge_block(self.block(blocks).relu())
        of_lstm = self.merge_lstm(
            self.lstm(blocks.reshape(STEPS, self.lstm.input_size, -1).transpose(1, 2))[0].transpose(1, 2)
        )
        merged = of_cnn.reshape(BLOCKS * BLOCK_FEATURES, -1) + of_lstm.reshape(BLOCKS * BLOCK_FEATURES, -1)
        return torch.tanh(merged).T.reshape(-1, BLOCKS, BLOCK_FEATURES)
