"""Fit the forecaster's modules and fuse them. Each stage is seeded, and goes on from what its folder holds."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from taxastream.forecast.codons import TRIPLETS, triplets_of
from taxastream.forecast.series import UNKNOWN
from taxastream_training.folder import once
from taxastream_training.forecaster import arfima
from taxastream_training.forecaster.arfima import Order
from taxastream_training.forecaster.corpus import Corpus, Records
from taxastream_training.forecaster.network import BLOCK, WIDTH, Fused, Network, Scale, Shape
from taxastream_training.forecaster.swarm import swarm
from taxastream_training.loop import optimise

BATCH_BASES = 7680
LONGER = (160, 320, 660, 660)  # bases; a barcode is read whole, or from where a primer starts it
ORIGIN_EVERY = 17  # bases, in training
SAMPLE_BASES = 240_000  # of a part, to fit or to judge by
# Of log10 of the rate, the units and the codons. A filter must span the codons that the LSTM has not yet taken in.
BOUNDS = ((-3, -2), (24, 48), (BLOCK - 1, 5))
PARTICLES, MOVES = 4, 3
TRIAL_SHARE, LONGEST_TRIAL = 0.25, 500  # a particle's steps
ROUND_SHARE, MOST_ROUNDS, LEAST_GAIN = 0.1, 5, 0.003  # of pre-training


class Samples(NamedTuple):
    """Records to fit by, and records to judge by."""

    training: Records
    validation: Records


@dataclass(frozen=True)
class Fitter:
    corpus: Corpus
    window: int
    horizon: int
    steps: int
    seed: int
    folder: Path
    longer: tuple[int, ...] = LONGER  # other lengths of records to train on

    @property
    def length(self) -> int:
        return self.window + self.horizon

    @cached_property
    def lengths(self) -> list[int]:
        """The lengths of the records in training."""
        return [self.length, *(max(length, self.length) for length in self.longer)]

    @cached_property
    def samples(self) -> Samples:
        count, rng = SAMPLE_BASES // self.length + 1, np.random.default_rng(self.seed)
        training = self.corpus.training.draw(count, self.length, rng)
        return Samples(training, validation=self.corpus.validation.draw(count, self.length, rng))

    @cached_property
    def scale(self) -> Scale:
        return Scale(torch.from_numpy(self.samples.training.series))

    def normalised(self, records: Records) -> Tensor:
        values: Tensor = self.scale(torch.from_numpy(records.series))
        return values

    def orders(self) -> list[Order]:
        def choose() -> list[Order]:
            training, validation = (self.normalised(records).numpy().T for records in self.samples)
            return [
                arfima.choose_order(own.T[: len(own.T) // 4], held.T, self.window, self.horizon, self.seed)
                for own, held in zip(training, validation, strict=True)
            ]

        return [Order(p=p, d=d, q=q) for p, d, q in once(self.folder / "orders.json", choose)]

    def filter(self, orders: list[Order]) -> Tensor:
        values = self.normalised(self.samples.training).numpy()
        weights = [arfima.autoregression(values[..., each], order, self.window) for each, order in enumerate(orders)]
        return torch.from_numpy(np.stack([arfima.forecasting(each, self.horizon) for each in weights])).float()

    def shape(self, convolution: bool = True) -> Shape:
        """The shape that does best on the validation part, in the swarm's short trainings."""

        def shape_at(point: list[float]) -> Shape:
            log_rate, units, codons = point
            return Shape(rate=round(10**log_rate, 5), units=8 * round(units / 8), codons=round(codons) * convolution)

        def cost(point: list[float]) -> float:
            network, steps = self._new(shape := shape_at(point)), min(self._share(TRIAL_SHARE), LONGEST_TRIAL)
            self._train(network, shape, steps, self.seed, None)
            return self._validate(network)

        path = self.folder / f"shape{'' if convolution else '-plain'}.json"
        rate, units, codons = once(path, lambda: shape_at(swarm(cost, BOUNDS, PARTICLES, MOVES, self.seed)))
        return Shape(rate=rate, units=units, codons=codons)

    def network(self, name: str, shape: Shape, pretrained: bool = True) -> tuple[Network, int]:
        """A trained network, and its rounds of self-adaptive pre-training: on the next codon, while that pays."""
        network, rounds, last = self._new(shape), 0, np.inf
        while pretrained and rounds < MOST_ROUNDS:
            rounds += 1
            seed, checkpoint = (MOST_ROUNDS + 1) * (self.seed + 1) + rounds, self.folder / f"{name}-round-{rounds}.pt"
            self._train(network, shape, self._share(ROUND_SHARE), seed, checkpoint, regression=False)
            if (loss := self._validate(network, regression=False)) > last * (1 - LEAST_GAIN):
                break
            last = loss
        self._train(network, shape, self.steps, self.seed, self.folder / f"{name}.pt")
        return network, rounds

    @torch.no_grad()
    def fused(self, orders: list[Order], network: Network) -> Fused:
        """The whole model, with the least-squares weights for each series and distance on the validation part."""
        model, records = Fused(self.scale, self.filter(orders), network), self.samples.validation
        series, numbers = torch.from_numpy(records.series), torch.from_numpy(records.numbers)
        single, multi, _ = model.modules_at(series, numbers, torch.tensor([self.window]))
        known = torch.from_numpy((records.bases[:, self.window : self.length] != UNKNOWN).all(axis=1))
        apart, missed = (multi - single)[known, 0], (series[:, self.window : self.length] - single[:, 0])[known]
        model.share = ((apart * missed).sum(0) / apart.square().sum(0).clamp(min=1e-9)).clamp(0, 1)
        return model

    def _share(self, share: float) -> int:
        return max(1, round(share * self.steps))

    def _new(self, shape: Shape) -> Network:
        torch.manual_seed(self.seed)
        return Network(shape, self.horizon)

    def _train(
        self, network: Network, shape: Shape, steps: int, seed: int, checkpoint: Path | None, regression: bool = True
    ) -> None:
        def loss_of(rng: np.random.Generator) -> Tensor:
            length = int(rng.choice(self.lengths))
            records = self.corpus.training.draw(max(1, BATCH_BASES // length), length, rng)
            origins = torch.arange(length - self.horizon, 0, -ORIGIN_EVERY)
            return self._loss(network, records, origins if regression else None)

        optimise(network.train(), loss_of, steps=steps, rate=shape.rate, seed=seed, checkpoint=checkpoint)

    @torch.no_grad()
    def _validate(self, network: Network, regression: bool = True) -> float:
        return self._loss(network, self.samples.validation, torch.tensor([self.window]) if regression else None).item()

    def _loss(self, network: Network, records: Records, origins: Tensor | None) -> Tensor:
        """Cross-entropy of the next codon, and the squared error of the forecasts from these origins."""
        values, numbers = self.normalised(records), torch.from_numpy(records.numbers)
        states, triplets = network(values, numbers), torch.from_numpy(triplets_of(records.bases))
        logits = network.codon_logits(states, numbers).flatten(0, 1)
        loss = functional.cross_entropy(logits, triplets.flatten(), ignore_index=TRIPLETS).nan_to_num()
        if origins is None:
            return loss
        ahead = origins[:, None] + torch.arange(self.horizon)
        known = torch.from_numpy(records.bases != UNKNOWN)[:, ahead, None]
        errors = self.scale.errors((network.ahead(states, values, origins) - values[:, ahead]) * known)
        return loss + errors.square().sum() / (WIDTH * known.sum().clamp(min=1))
