"""Sort mean features into the cells of an index, by k-means."""

import numpy as np

from taxastream.base.arrays import Ints
from taxastream.library.centres import MOST_LISTS, Centres
from taxastream.library.index import Index
from taxastream.networks.features import LIBRARY_LEVELS, READ_LEVELS

SAMPLE_A_CELL = 100
ROUNDS = 10
CHUNK = 4096


def index_of(means: Ints, centres: Ints | None = None) -> tuple[Index, Ints]:
    """The index, and which of the means each of its rows is. Given centres serve until the means have doubled."""
    if centres is None or len(means) > 2 * len(centres) ** 2:
        centres = _k_means(means)
    order, used, starts = _by_cell(means, centres)
    return Index(means[order], centres[used], np.append(starts, len(means))), order


def _k_means(means: Ints) -> Ints:
    count = min(int(len(means) ** 0.5), MOST_LISTS)
    sample = means[np.random.default_rng(0).permutation(len(means))[: count * SAMPLE_A_CELL]]
    centres = sample[:count]
    for _ in range(ROUNDS):
        order, _, starts = _by_cell(sample, centres)
        totals, present = (
            np.add.reduceat(each, starts, dtype=np.int32) for each in (sample[order], sample[order] != 0)
        )
        centres = np.round(totals * (READ_LEVELS // LIBRARY_LEVELS) / np.maximum(present, 1)).astype(np.int8)
    return centres


def nearest_lists(means: Ints, centres: Ints) -> Ints:
    ranker = Centres(centres)
    return np.concatenate(
        [ranker.closeness(chunk).max(axis=1) % MOST_LISTS for chunk in np.array_split(means, len(means) // CHUNK + 1)]
    )


def _by_cell(means: Ints, centres: Ints) -> tuple[Ints, Ints, Ints]:
    """The order that sorts the means by cell, the cells that have any, and where each of those starts."""
    cells = nearest_lists(means, centres)
    order = np.argsort(cells, kind="stable")
    used, starts = np.unique(cells[order], return_index=True)
    return order, used, starts
