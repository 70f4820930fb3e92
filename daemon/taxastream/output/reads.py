"""reads.tsv: a row for each read."""

import os
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from taxastream.base.arrays import Bytes, Floats, Ints
from taxastream.base.errors import SettingError
from taxastream.base.jit import i64, kernel
from taxastream.base.tsv import cell
from taxastream.classify.calls import REASON_LABELS, STATUS_LABELS, Calls
from taxastream.reads.text import copy
from taxastream.sequence.batch import ReadBatch
from taxastream.sequence.taxonomy import RANKS, ROOT, Taxonomy

READ_COLUMNS = ("read_id", "sample", "status", *RANKS, "similarity", "identity", "nearest", "reason")

_UNSAFE_START = re.compile('\t[-=+@" ]')
_TAB, _NEWLINE = b"\t\n"


class ReadRows:
    """Makes the rows of reads.tsv by looking up each cell, so that no Python runs per read. Threads may share one."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        similarities, identities = (
            [f"{n / 1000:.3f}" for n in range(-1000, 1001)],
            [f"{n / 10:.1f}" for n in range(1001)],
        )
        kinds = _safe(taxonomy.names), STATUS_LABELS, REASON_LABELS, similarities, identities
        self._paths = taxonomy.paths
        self._cells, self._starts = _tabbed(list(chain(*kinds)))
        self._longest = int(np.diff(self._starts).max())
        self._statuses, self._reasons, self._similarities, self._identities, _ = np.cumsum(list(map(len, kinds)))

    def __call__(self, batch: ReadBatch, calls: Calls) -> bytes:
        own, starts = _tabbed([*_safe(batch.ids), *_safe(batch.samples)])
        columns = [  # of READ_COLUMNS
            np.arange(len(batch)),
            len(batch) + batch.sample_of,
            self._statuses + calls.status,
            self._paths[calls.taxon],
            _steps(calls.similarity, -1, 1, 1000, self._similarities),
            _steps(calls.identity, 0, 100, 10, self._identities),
            calls.nearest,
            self._reasons + calls.reason,
        ]
        picks = np.column_stack(columns).astype(np.int64)
        longest_row = np.diff(starts[len(batch) :]).max(initial=0) + picks.shape[1] * self._longest
        rows = np.empty(len(own) + len(batch) * longest_row, np.uint8)
        return rows[: _join(own, starts, self._cells, self._starts, picks, rows)].tobytes()


def _safe(texts: Sequence[str]) -> Sequence[str]:
    """Each text as a `cell`. One look at them all shows that most batches need no change."""
    plain = "".join(texts).isprintable() and not _UNSAFE_START.search("\t".join(["", *texts]))
    return texts if plain else list(map(cell, texts))


def _tabbed(texts: list[str]) -> tuple[Bytes, Ints]:
    """The texts with a tab after each, and where each starts."""
    letters = np.frombuffer("\t".join([*texts, ""]).encode(errors="replace"), np.uint8)
    return letters, np.flatnonzero(np.append(True, letters == _TAB))


def _steps(values: Floats, low: int, high: int, scale: int, first: int) -> Floats:
    """The cell of each number. NaN gets ROOT's name, which is empty."""
    return np.asarray(np.fmax(np.rint((values.clip(low, high) - low) * scale) + first, ROOT))


@kernel
def _join(own: Bytes, own_starts: Ints, cells: Bytes, starts: Ints, picks: Ints, rows: Bytes) -> int:
    """A row's first two picks are of the batch's `own` cells. Gives the length of the rows."""
    size: int = i64(0)
    for row in range(picks.shape[0]):
        for column in range(picks.shape[1]):
            pick = picks[row, column]
            if column < 2:
                size = copy(own, own_starts[pick], own_starts[pick + 1] - own_starts[pick], rows, size)
            else:
                size = copy(cells, starts[pick], starts[pick + 1] - starts[pick], rows, size)
        rows[size - 1] = _NEWLINE
    return size


class ReadsFile:
    """reads.tsv, open to append. The store has its length at each commit; rows past that will come again."""

    def __init__(self, out: Path, length: int) -> None:
        path = out / "reads.tsv"
        if length and (not path.exists() or path.stat().st_size < length):
            raise SettingError(f"{path} has lost rows since the run wrote it; choose another OUT")
        self._file = path.open("ab", buffering=0)
        self._file.truncate(length)
        self._length, self._synced = length, length
        if not length:
            self.write("\t".join(READ_COLUMNS).encode() + b"\n")

    def write(self, rows: bytes) -> None:
        self._length += len(rows)
        while rows:
            rows = rows[self._file.write(rows) :]

    def sync(self) -> int:
        """Make the rows safe from a power cut, and give the length."""
        if self._synced != self._length:
            os.fsync(self._file.fileno())
            self._synced = self._length
        return self._length

    def close(self) -> None:
        self._file.truncate(self._synced)
        self._file.close()
