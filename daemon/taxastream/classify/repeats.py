"""Most reads of an accurate sequencer are exact repeats, so what was worked out for one is kept for the next."""

from collections.abc import Callable

import numpy as np

from taxastream.arrays import Bools, Floats, Ints, Words

MOST_KEPT = 40_000  # about 35 MB


class Repeats:
    """Threads may share one. It changes no result, only how long that takes."""

    def __init__(self) -> None:
        self._kept: dict[bytes, bytes] = {}

    def rows(self, packed: Words, likely: Bools, work_out: Callable[[Ints], Floats]) -> Floats:
        """A row for each packed frame. `work_out` gives those of some frames; the `likely` ones may come again."""
        if 4 * np.count_nonzero(likely) <= len(likely):
            return work_out(np.arange(len(likely)))
        if len(self._kept) > MOST_KEPT:
            self._kept = {}
        kept, keys = self._kept, _as_bytes(packed)
        rows = list(map(kept.get, keys))
        wanted = {keys[frame]: frame for frame, row in enumerate(rows) if row is None}
        if wanted:
            new = dict(zip(wanted, _as_bytes(work_out(np.array(list(wanted.values())))), strict=True))
            kept.update(new)
            rows = list(map(new.get, keys, rows))
        return np.frombuffer(b"".join(filter(None, rows)), np.float32).reshape(len(keys), -1)


def _as_bytes(rows: np.ndarray) -> list[bytes]:
    return list(np.frombuffer(rows.data, f"V{rows[0].nbytes}").tolist())
