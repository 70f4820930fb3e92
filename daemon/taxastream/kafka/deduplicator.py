"""Which reads a run has counted, so that one that comes again is dropped."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Bools


class Span(NamedTuple):
    """Consecutive reads of a sample in a message, by their numbers in a source: a number each, or one for all."""

    source: str
    start: int
    stop: int
    reads: int
    after: tuple[str, int] | None = None  # the source and number of the sample's read that was fed before them


class Ledger:
    """Kept in the run's store, so it commits with the counts. Spans that touch become one row."""

    def __init__(self, connection: sqlite3.Connection, table: str = "counted") -> None:
        self._store, self._table = connection, table
        connection.execute(
            f"CREATE TABLE IF NOT EXISTS {table} (source TEXT, start INT, stop INT, PRIMARY KEY (source, stop))"
            " WITHOUT ROWID"
        )

    def has(self, source: str, number: int) -> bool:
        return self._holds(source, number, number + 1)

    def covers(self, other: "Ledger") -> bool:
        return all(self._holds(*row) for row in self._store.execute(f"SELECT source, start, stop FROM {other._table}"))

    def enter(self, spans: Sequence[Span]) -> Bools:
        """Note these reads, and say of each whether it is new."""
        new = np.ones(sum(span.reads for span in spans), np.bool_)
        at = 0
        for source, start, stop, reads, _ in spans:
            low, high = start, stop
            for begin, end in self._touching(source, start, stop):
                if begin < stop and start < end:
                    repeated = slice(max(0, begin - start), end - start) if stop - start == reads else slice(None)
                    new[at : at + reads][repeated] = False
                low, high = min(low, begin), max(high, end)
            row = source, low, high
            self._store.execute(f"DELETE FROM {self._table} WHERE source = ? AND stop BETWEEN ? AND ?", row)
            self._store.execute(f"INSERT INTO {self._table} VALUES (?, ?, ?)", row)
            at += reads
        return new

    def _holds(self, source: str, start: int, stop: int) -> bool:
        return any(begin <= start and stop <= end for begin, end in self._touching(source, start, stop))

    def _touching(self, source: str, start: int, stop: int) -> list[tuple[int, int]]:
        query = f"SELECT start, stop FROM {self._table} WHERE source = ? AND stop >= ? ORDER BY stop"
        touching = []
        for begin, end in self._store.execute(query, (source, start)):
            if begin > stop:
                break
            touching.append((begin, end))
        return touching
