"""Sort mean features into the lists of an index, by k-means."""

import numpy as np

from taxastream.base.arrays import Ints
from taxastream.library.centres import MOST_LISTS, Centres
from taxastream.library.index import Index
from taxastream.networks.features import LEVEL_RATIO

SAMPLE_A_LIST = 100
ROUNDS = 10
CHUNK = 4096


def index_of(means: Ints, centres: Ints | None = None) -> tuple[Index, Ints]:
    """The index, and which of the means each of its rows is. Given centres serve until the means have doubled."""
    if centres is None or len(means) > 2 * len(centres) ** 2:
        centres = _k_means(means)
    order, used, starts = _by_list(means, centres)
    return Index(means[order], centres[used], starts=np.append(starts, len(means))), order


def _k_means(means: Ints) -> Ints:
    count = min(int(len(means) ** 0.5), MOST_LISTS)
    sample = means[np.random.default_rng(0).permutation(len(means))[: count * SAMPLE_A_LIST]]
    centres = sample[:count]
    for _ in range(ROUNDS):
        order, _, starts = _by_list(sample, centres)
        totals = np.add.reduceat(sample[order], starts, dtype=np.int32)
        present = np.add.reduceat(sample[order] != 0, starts, dtype=np.int32)
        centres = np.round(totals * LEVEL_RATIO / np.maximum(present, 1)).astype(np.int8)
    return centres


def nearest_lists(means: Ints, centres: Ints) -> Ints:
    ranker, chunks = Centres(centres), np.array_split(means, len(means) // CHUNK + 1)
    return np.concatenate([ranker.closeness(chunk).max(axis=1) % MOST_LISTS for chunk in chunks])


def _by_list(means: Ints, centres: Ints) -> tuple[Ints, Ints, Ints]:
    """The order that sorts the means by list, the lists that have any, and where each of those starts."""
    lists = nearest_lists(means, centres)
    order = np.argsort(lists, kind="stable")
    used, starts = np.unique(lists[order], return_index=True)
    return order, used, starts
