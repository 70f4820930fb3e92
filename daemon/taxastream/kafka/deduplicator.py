"""Which reads a run has counted, so that one that comes again is dropped."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Bools
from taxastream.store.worker import Ranges


class Span(NamedTuple):
    """Consecutive reads of a sample in a message, by their numbers in a source: a number each, or one for all."""

    source: str
    start: int
    stop: int
    reads: int
    after: tuple[str, int] | None = None  # the source and number of the sample's read that was fed before them


class Deduplicator:
    """Its ranges are in the run's store, so they commit with the counts."""

    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges

    def has(self, source: str, number: int) -> bool:
        return self._holds(source, number, number + 1)

    def covers(self, other: "Deduplicator") -> bool:
        return all(self._holds(source, start, stop) for source, start, stop in other._ranges)

    def enter(self, spans: Sequence[Span]) -> Bools:
        """Note these reads, and say of each whether it is new."""
        new = np.ones(sum(span.reads for span in spans), np.bool_)
        at = 0
        for source, start, stop, reads, _ in spans:
            low, high = start, stop
            for begin, end in self._ranges.touching(source, start, stop):
                if begin < stop and start < end:
                    repeated = slice(max(0, begin - start), end - start) if stop - start == reads else slice(None)
                    new[at : at + reads][repeated] = False
                low, high = min(low, begin), max(high, end)
            self._ranges.put(source, low, high)
            at += reads
        return new

    def _holds(self, source: str, start: int, stop: int) -> bool:
        return any(begin <= start and stop <= end for begin, end in self._ranges.touching(source, start, stop))
