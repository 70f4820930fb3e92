"""An inverted-file index, to find the mean features that are nearest a read's.

The means are sorted into lists around k-means centres. A search goes through the lists from the nearest, ranks their
means by how many features differ in sign from the read's, and takes the cosine of only the best of those.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Floats, Ints, Words
from taxastream.base.jit import i16, i32, i64, kernel, step, u64
from taxastream.base.simd import LANES, at_least, load, lowest_bit, popcount, prefetch, spread
from taxastream.library.centres import MOST_LISTS, Centres
from taxastream.networks.features import WIDTH, cosine, signs

NONE = -1
FARTHEST = 2.0  # of 1 - cosine
RIVAL_OVERLAP = 0.4  # of what the best match covers: a reference with less is too short to be its rival
CLOSE = 0.14  # of the signs differ, at about 1.5% of the bases: after such a match the search is cut short
CLOSE_SHARE = 0.25  # of the effort


class Effort(NamedTuple):
    scanned: int  # means compared by sign, for a whole barcode; a part of one gets up to twice as many
    candidates: int  # means compared by cosine


class Candidates(NamedTuple):
    """The nearest means that a search found. Each field is [read, candidate], in no order."""

    groups: Ints  # rows of the index; NONE, at the end, where it has too few
    gaps: Floats  # 1 - cosine
    overlaps: Floats  # the share of the read that the mean covers


@dataclass(frozen=True)
class Index:
    means: Ints  # [group, WIDTH], int8, sorted by list
    centres: Ints  # [list, WIDTH], int8
    starts: Ints  # [list + 1]: the first group of each list

    @cached_property
    def _centres(self) -> Centres:
        return Centres(self.centres)

    @cached_property
    def _signs(self) -> Words:
        """[word, group]: the signs of the means. Where a mean has no features, it takes those of its centre."""
        of_centres = np.repeat(signs(self.centres > 0), np.diff(self.starts), axis=0)
        return np.ascontiguousarray((signs(self.means > 0) | signs(self.means == 0) & of_centres).T)

    def nearest(self, features: Ints, effort: Effort) -> Candidates:
        shape = (len(features), effort.candidates)
        groups = np.full(shape, NONE, np.int32)
        gaps, overlaps = np.full(shape, FARTHEST, np.float32), np.zeros(shape, np.float32)
        positive, present, closeness = signs(features > 0), signs(features != 0), self._centres.closeness(features)
        _scan_lists(positive, present, closeness, self._signs, self.starts, effort.scanned, groups)
        _cosines(features, self.means, groups, gaps, overlaps)
        return Candidates(groups, gaps, overlaps)


@kernel
def _scan_lists(
    positive: Words, present: Words, closeness: Ints, means: Words, starts: Ints, effort: int, groups: Ints
) -> None:
    """Fill `groups` with the means whose signs differ least from each read's, among the lists nearest to it."""
    differing, rows = np.empty(2 * effort + LANES, np.int16), np.empty(2 * effort, np.int32)
    for read in range(len(groups)):
        width = 1
        for word in range(present.shape[1]):
            width += i64(popcount(present[read, word]))
        budget, scanned, fewest = min(2 * effort, effort * WIDTH // width), 0, WIDTH
        for _ in range(closeness.shape[1]):
            centre = _take_closest(closeness[read])
            start, count = starts[centre], min(starts[centre + 1] - starts[centre], budget - scanned)
            least = _compare_signs(positive[read], present[read], means, start, count, differing, rows, scanned)
            fewest, scanned = min(fewest, least), scanned + count
            if scanned >= budget * (CLOSE_SHARE if fewest < CLOSE * width else 1):
                break
        _keep_fewest(differing, rows, scanned, groups[read])


@step
def _take_closest(closeness: Ints) -> int:
    """The number of the closest centre, which is struck out for the next call."""
    largest = lowest = i32(-(2**31))
    for centre in range(len(closeness)):
        largest = max(largest, closeness[centre])
    taken: int = largest & (MOST_LISTS - 1)
    closeness[taken] = lowest
    return taken


@step
def _compare_signs(
    positive: Words, present: Words, means: Words, start: int, count: int, differing: Ints, rows: Ints, at: int
) -> int:
    """Write, from `at` on, the rows of `means` from `start` and how many of their signs differ. Returns the fewest."""
    p0, p1, p2, p3 = positive[0], positive[1], positive[2], positive[3]
    m0, m1, m2, m3 = present[0], present[1], present[2], present[3]
    fewest = u64(WIDTH)
    for i in range(count):
        row, slot = u64(start + i), u64(at + i)
        total = popcount((means[0, row] ^ p0) & m0) + popcount((means[1, row] ^ p1) & m1)
        total += popcount((means[2, row] ^ p2) & m2) + popcount((means[3, row] ^ p3) & m3)
        differing[slot], rows[slot], fewest = total, row, min(fewest, total)
    return int(i64(fewest))


@step
def _keep_fewest(differing: Ints, rows: Ints, count: int, best: Ints) -> None:
    """Fill `best` with the rows that differ least, the earlier of equals first."""
    for lane in range(LANES):
        differing[u64(count + lane)] = WIDTH + 1
    low, high, below = 0, WIDTH, 0  # search for the least limit that lets enough through
    while low < high:
        limit, passing = (low + high) // 2, 0
        for start in range(0, count, LANES):
            passing += popcount(at_least(spread(i16(limit)), load(differing, start)))
        if passing >= min(len(best), count):
            high = limit
        else:
            low, below = limit + 1, passing
    found, at_limit = 0, len(best) - below
    for start in range(0, count, LANES):
        lanes = at_least(spread(i16(low)), load(differing, start))
        while lanes:
            at, lanes = u64(start + lowest_bit(lanes)), lanes & lanes - 1
            if differing[at] < low or at_limit > 0:
                at_limit -= differing[at] == low
                best[found] = rows[at]
                found += 1


@kernel
def _cosines(features: Ints, means: Ints, groups: Ints, gaps: Floats, overlaps: Floats) -> None:
    for read in range(len(groups)):
        for slot in range(groups.shape[1]):
            prefetch(means, groups[min(read + 1, len(groups) - 1), slot])
            if groups[read, slot] != NONE:
                similarity, overlaps[read, slot] = cosine(features, read, means, groups[read, slot])
                gaps[read, slot] = 1 - similarity
