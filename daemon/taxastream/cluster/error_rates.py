"""How often reads have a wrong base, learned from a pileup.

No one rate will do. Most sites have few errors and some have many, often on one strand alone. So each wrong base of
each site and strand has a rate of its own, and what is learned is how those rates are spread: log-normally, with a
median for transitions and one for transversions. The wider the spread, the more reads it takes to show a variant.
"""

import math

import numpy as np

from taxastream.base.arrays import Bools, Floats, Ints
from taxastream.base.jit import kernel

# The spread of rates is a mixture of beta distributions, with these means and this shape.
RATES, SHAPE = np.geomspace(1e-5, 0.5, 24), 4.0
MEDIANS, WIDTHS = np.geomspace(1e-5, 0.1, 28), np.array([0.25, 0.5, 0.8, 1.1, 1.4, 1.7, 2.0, 2.4])
VARIANTS = 0.002  # of the wrong bases, which may be true variants, and so say nothing of the spread
# [rate]: the share of such rates that hold for both strands, as those of PCR do, which are seldom high
BOTH_STRANDS = 0.1 * np.minimum(0.02 / RATES, 1) ** 2
WITHOUT_INDELS = np.minimum(0.05 / RATES, 1) ** 4  # and the share that is left on a platform such as Illumina

_MIXTURES = np.exp(-0.5 * (np.log(RATES / MEDIANS[:, None, None]) / WIDTHS[:, None]) ** 2).reshape(-1, len(RATES))
_MIXTURES /= _MIXTURES.sum(axis=1, keepdims=True)
_WITH_VARIANTS = _MIXTURES + VARIANTS * (RATES > 0.01) / (RATES > 0.01).sum()


def learn_spread(errors: Ints, depths: Ints) -> Floats:
    """The weights of RATES, from the count of each wrong base and the depth at its site."""
    step = int(depths.max(initial=0)) // 8 + 1
    keys = np.bincount((errors * 9 + (depths + step // 2) // step)[depths > 0], minlength=1)
    found = np.flatnonzero(keys)
    logs = _log_chances(found // 9, np.maximum(found % 9 * step, found // 9))
    fits = keys[found] @ np.log(np.exp(logs - logs.max(axis=1, keepdims=True)) @ _WITH_VARIANTS.T + 1e-300)
    weights: Floats = np.exp(fits - fits.max()) @ _MIXTURES
    weights /= weights.sum()
    return weights


def log_chance(spreads: Floats, errors: Ints, depths: Ints, transitions: Bools) -> Floats:
    """[site]: the log probability that just these reads have the error. Counts are [strand, site].

    `spreads` is that of transversions, and that of transitions.
    """
    counts = (np.vstack([each, each.sum(axis=0)]).ravel() for each in (errors, depths))
    logs = _log_chances(*counts).reshape(3, -1, len(RATES)) + np.log(spreads + 1e-300)[transitions.astype(np.intp)]
    logs[2] += np.log(BOTH_STRANDS)
    forward, reverse, both = np.logaddexp.reduce(logs, axis=2)
    chances: Floats = np.logaddexp(forward + reverse, both)
    return chances


@kernel
def _log_chances(errors: Ints, depths: Ints) -> Floats:
    """[site, rate]: the beta-binomial log probability, without the number of ways to choose the reads."""
    logs = np.empty((len(errors), len(RATES)))
    for rate in range(len(RATES)):
        total = SHAPE / RATES[rate]
        scale = math.lgamma(total) - math.lgamma(SHAPE) - math.lgamma(total - SHAPE)
        for site in range(len(errors)):
            wrong, right = errors[site] + SHAPE, depths[site] - errors[site] + total - SHAPE
            logs[site, rate] = scale + math.lgamma(wrong) + math.lgamma(right) - math.lgamma(wrong + right)
    return logs
