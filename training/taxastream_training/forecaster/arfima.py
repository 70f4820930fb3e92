"""The single-sequence module: an ARFIMA(p, d, q) of each series, as a linear filter from a window to its forecasts."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from scipy.special import binom

from taxastream.base.arrays import Floats
from taxastream_training.forecaster.swarm import swarm

BOUNDS = ((0, 9), (-0.49, 0.49), (0, 3))  # of p, d and q
PARTICLES, MOVES = 8, 5
LONG_ORDER = 12  # of the autoregression whose residuals stand in for the shocks


class Order(NamedTuple):
    p: int = 1
    d: float = 0.1
    q: int = 1


def fractional(d: float, terms: int) -> Floats:
    """The weights of (1 - B)^d."""
    return np.asarray(binom(d, np.arange(terms)) * (-1.0) ** np.arange(terms))


def lags(values: Floats, count: int, first: int) -> Floats:
    """[record, at from `first` on, lag]: the `count` values before each, the latest first."""
    return sliding_window_view(values, count + 1, axis=1)[:, first - count :, :-1][..., ::-1]


def regress(past: Floats, values: Floats) -> Floats:
    flat = past.reshape(values.size, past.shape[-1])
    return np.linalg.lstsq(flat.T @ flat, flat.T @ values.ravel())[0]


def autoregression(values: Floats, order: Order, terms: int) -> Floats:
    """The weight of each of the last values in the next, the latest first. `values` is [record, at], with mean 0.

    The ARMA part is fitted to the fractional differences by the two regressions of Hannan and Rissanen.
    """
    differencing = fractional(order.d, terms + 1)
    values = lfilter(differencing, 1, values)
    long, shocks = lags(values, LONG_ORDER, LONG_ORDER), np.zeros_like(values)
    shocks[:, LONG_ORDER:] = values[:, LONG_ORDER:] - long @ regress(long, values[:, LONG_ORDER:])
    first = LONG_ORDER + order.q
    past = np.concatenate([lags(values, order.p, first), lags(shocks, order.q, first)], axis=2)
    ar, ma = np.split(regress(past, values[:, first:]), [order.p])
    roots = np.roots([1, *ma])
    invertible = np.poly(roots / np.maximum(1, abs(roots) ** 2)).real  # mirrored roots give the same spectrum
    return np.asarray(-lfilter([1, *-ar], np.atleast_1d(invertible), differencing)[1:])


def forecasting(weights: Floats, horizon: int) -> Floats:
    """The filter, [window, horizon], that applies an autoregression to its own forecasts again and again."""
    window = len(weights)
    terms = np.eye(window, window + horizon)
    for at in range(window, window + horizon):
        terms[:, at] = terms[:, at - window : at] @ weights[::-1]
    return terms[:, window:]


def choose_order(training: Floats, validation: Floats, window: int, horizon: int, seed: int) -> Order:
    def order_at(point: list[float]) -> Order:
        p, d, q = point
        return Order(p=round(p), d=round(d, 3), q=round(q))

    def cost(point: list[float]) -> float:
        made = validation[:, :window] @ forecasting(autoregression(training, order_at(point), window), horizon)
        return float(np.mean((made - validation[:, window : window + horizon]) ** 2))

    return order_at(swarm(cost, BOUNDS, PARTICLES, MOVES, seed))
