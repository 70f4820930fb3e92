"""All methods with one seed. A method's time is the CPU time of every stage that it needs, searches included."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import torch

from taxastream.base.arrays import Floats
from taxastream_training.forecaster.arfima import Order
from taxastream_training.forecaster.corpus import Corpus
from taxastream_training.forecaster.fitting import Fitter
from taxastream_training.forecaster.measures import Judge, Scores
from taxastream_training.forecaster.network import WIDTH, Shape
from taxastream_training.studies.forecaster.rivals import RIVALS, Rival

T = TypeVar("T")

WINDOW, HORIZON = 50, 10
SECONDS = "CPU s"
WHOLE, SHUFFLED, ARFIMA = "SaPt-CNN-LSTM-AR-EA", "The same on shuffled sequence", "ARFIMA alone"
ABLATIONS = {"SaPt": "CNN-LSTM-AR-EA", "CNN": "SaPt-LSTM-AR-EA", "AR": "SaPt-CNN-LSTM-EA", "EA": "SaPt-CNN-LSTM-AR"}


def _timed(stage: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return stage(), time.process_time() - start


def experiments(corpus: Corpus, steps: int, seed: int) -> dict[str, Scores]:
    with TemporaryDirectory() as folder:  # a stage that was resumed would seem faster than it is
        fitter = Fitter(corpus, WINDOW, HORIZON, steps, seed, Path(folder), longer=())
        judge = Judge(fitter)
        replace(fitter, steps=1).network("warm-up", Shape())  # the first step loads half of torch
        orders, for_orders = _timed(fitter.orders)
        baselines, seconds = _timed(judge.baselines)
        results = {name: {**scores, SECONDS: seconds * ("Markov" in name)} for name, scores in baselines.items()}
        for name, make in RIVALS.items():
            rival, seconds = _timed(partial(make, fitter, orders))
            scores = judge.of_series(partial(_forecast, judge, rival))
            results[name] = {**scores, SECONDS: seconds + for_orders * ("ARFIMA" in name)}
        return results | _variants(judge, orders, for_orders)


@torch.no_grad()
def _forecast(judge: Judge, rival: Rival, origin: int) -> Floats:
    windows = judge.fitter.normalised(judge.records)[:, origin - WINDOW : origin]
    last = torch.from_numpy(judge.records.series[:, origin - 1 : origin])
    return judge.fitter.scale.restore(rival(windows), last).numpy()


def _variants(judge: Judge, orders: list[Order], for_orders: float) -> dict[str, Scores]:
    fitter = judge.fitter
    (shape, for_shape), (plain, for_plain) = _timed(fitter.shape), _timed(partial(fitter.shape, convolution=False))
    control = Judge(replace(fitter, corpus=fitter.corpus.shuffled(fitter.seed)))
    variants = {
        WHOLE: (judge, orders, shape, True, for_orders + for_shape),
        ABLATIONS["SaPt"]: (judge, orders, shape, False, for_orders + for_shape),
        ABLATIONS["CNN"]: (judge, orders, plain, True, for_orders + for_plain),
        ABLATIONS["EA"]: (judge, [Order()] * WIDTH, Shape(), True, 0.0),
        SHUFFLED: (control, orders, shape, True, for_orders + for_shape),
    }
    results = {}
    for name, (own, own_orders, own_shape, pretrained, searching) in variants.items():
        (network, _), training = _timed(partial(own.fitter.network, name, own_shape, pretrained))
        model, fusing = _timed(partial(own.fitter.fused, own_orders, network))
        scores = own.of_model(model)
        results[name] = {**scores["Fused"], SECONDS: searching + training + fusing}
        if name == WHOLE:
            results[ABLATIONS["AR"]] = {**scores["CNN-LSTM"], SECONDS: for_shape + training}
            results[ARFIMA] = {**scores["ARFIMA"], SECONDS: for_orders + fusing}
    return results
