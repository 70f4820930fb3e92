"""Markov chains of the next base: what a model must beat to have learned more than short words."""

from collections.abc import Iterator

import numpy as np

from taxastream.base.arrays import Bytes, Floats, Ints
from taxastream.forecast.codons import UNALIGNED
from taxastream.forecast.series import INCREMENTS, KEEP, UNKNOWN
from taxastream_training.forecaster.corpus import Part, Records

PRIOR = 8.0  # counts that the order below lends to each context
AT_ONCE = 4096  # sequences


def _words(bases: Bytes, length: int) -> Ints:
    """The word that ends at each base. Unknown bases, and those before the start, count as A."""
    words = (codes := bases.astype(np.int32) % UNKNOWN).copy()
    for back in range(1, length):
        words[..., back:] += codes[..., :-back] << 2 * back
    return words


def _positions(numbers: Ints) -> Ints:
    """The position of each base, from the number of each codon."""
    return (3 * numbers[..., None] + np.arange(3)).reshape(*numbers.shape[:-1], -1)


def _runs(part: Part) -> Iterator[tuple[Bytes, Ints, Floats]]:
    """The bases of some spans end to end, with their codon numbers and weights."""
    for start in range(0, len(part.bases), AT_ONCE):
        rows = list(enumerate(part.spans[start : start + AT_ONCE].tolist(), start))
        bases = [part.bases[row][3 * first : 3 * end] for row, (first, end) in rows]
        weights = part.weights[start : start + AT_ONCE] / part.weights.mean() if part.aligned else np.ones(len(rows))
        numbers = np.concatenate([part.numbers[row][first:end] for row, (first, end) in rows])
        yield np.concatenate(bases), numbers, np.repeat(weights, list(map(len, bases)))


class Chains:
    """Markov chains of every order up to the highest. With `by_position`, each position has chains of its own."""

    def __init__(self, part: Part, highest: int, by_position: bool = False) -> None:
        self.by_position, words = by_position, 4 ** (highest + 1)
        counts = np.zeros((3 * (UNALIGNED + 1) if by_position else 1) * words)
        for bases, numbers, weights in _runs(part):
            keys = _words(bases, highest + 1) + by_position * words * _positions(numbers.astype(np.int32))
            counts += np.bincount(keys, weights * (bases != UNKNOWN), len(counts))
        self.tables: list[Floats] = []  # [order][position, context, base]
        for order in range(highest + 1):
            seen = counts.reshape(-1, 4 ** (highest - order), 4**order, 4).sum(axis=1)
            below = np.tile(self.tables[-1], (1, 4, 1)) if order else 0.25
            self.tables.append((seen + PRIOR * below) / (seen.sum(axis=2, keepdims=True) + PRIOR))

    def next_bases(self, records: Records, order: int) -> Floats:
        """[record, base, 4]: the probabilities of each base, from those before it."""
        return self.tables[order][self.by_position * _positions(records.numbers), _words(records.bases, order + 1) // 4]

    def expected(self, records: Records, order: int, window: int, horizon: int) -> Floats:
        """[record, horizon, series]: the mean of the series over all that the chain may go on with."""
        table, contexts = self.tables[order][0], _words(records.bases, order + 1)[:, window] // 4
        following = (4 * np.arange(len(table))[:, None] + np.arange(4)) % len(table)
        increments, values = table @ INCREMENTS[:UNKNOWN], [records.series[:, window - 1]]
        for _ in range(horizon):
            values.append(KEEP * values[-1] + increments[contexts])
            increments = np.einsum("cb,cbs->cs", table, increments[following])
        return np.stack(values[1:], axis=1)
