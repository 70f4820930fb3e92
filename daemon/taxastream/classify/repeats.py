"""A memo of the search, since most reads of an accurate sequencer are exact repeats."""

from collections.abc import Callable

import numpy as np

from taxastream.base.arrays import Bools, Ints, NamedColumns, Names, Words

MOST_KEPT = 40_000  # about 35 MB


class Repeats:
    """The evidence on reads that were seen before. It changes no result. Threads may share one."""

    def __init__(self) -> None:
        self._kept: dict[bytes, bytes] = {}
        self._names: Names = ()

    def columns(self, packed: Words, likely: Bools, work_out: Callable[[Ints], NamedColumns]) -> NamedColumns:
        """A row for each packed read. `work_out` gives those of some reads; the `likely` ones may come again."""
        if 4 * np.count_nonzero(likely) <= len(likely):
            return work_out(np.arange(len(likely)))
        if len(self._kept) > MOST_KEPT:
            self._kept = {}
        kept, keys = self._kept, _as_bytes(packed)
        rows = list(map(kept.get, keys))
        wanted = {keys[read]: read for read, row in enumerate(rows) if row is None}
        if wanted:
            found = work_out(np.array(list(wanted.values())))
            self._names, new = found.names, dict(zip(wanted, _as_bytes(found.values), strict=True))
            kept.update(new)
            rows = list(map(new.get, keys, rows))
        return NamedColumns(self._names, np.frombuffer(b"".join(filter(None, rows)), np.float32).reshape(len(keys), -1))


def _as_bytes(rows: np.ndarray) -> list[bytes]:
    return list(np.frombuffer(rows.data, f"V{rows[0].nbytes}").tolist())
