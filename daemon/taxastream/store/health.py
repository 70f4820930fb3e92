"""What a run stores of its own health: histograms of statuses, lengths and qualities, and when its reads came."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from taxastream.base.arrays import Bytes, Floats, Ints
from taxastream.classify.calls import Calls, Status
from taxastream.sequence.batch import ReadBatch

LENGTH_STEP, LENGTH_BINS = 25, 81  # bases; the last bin takes all that is longer
QUALITY_BINS = 46  # Phred; the last takes all that is better
MOST_POINTS = 240  # of the timeline

NO_READS: Mapping[str, Any] = {
    "statuses": [0] * len(Status),
    "lengths": [0] * LENGTH_BINS,
    "qualities": [0] * QUALITY_BINS,
    "timeline": [],
}


class Health:
    """The stored record, and the reads since. `add` only holds on to three small arrays until the next commit."""

    def __init__(self, stored: Mapping[str, Any] | None) -> None:
        self.arrived = time.time()  # when the reads that are being added were found in their folder, or produced
        self._record = stored or NO_READS
        self._offsets: list[Ints] = []
        self._statuses: list[Bytes] = []
        self._errors: list[Floats] = []

    def add(self, batch: ReadBatch, errors: Floats, calls: Calls) -> None:
        """`errors` are those that the reads' qualities state; NaN where there are none."""
        self._offsets.append(batch.offsets)
        self._statuses.append(calls.status)
        self._errors.append(errors)

    def record(self) -> Mapping[str, Any]:
        """The record to store, with all that was added."""
        if self._offsets:
            lengths = np.concatenate([offsets[1:] - offsets[:-1] for offsets in self._offsets])
            errors = np.concatenate(self._errors, dtype=np.float64)
            qualities = -10 * np.log10(errors[~np.isnan(errors)].clip(1e-9, 1)) + 1e-3  # float32 falls short of Q20
            old = self._record
            statuses = _counted(old["statuses"], np.concatenate(self._statuses))
            self._record = {
                "statuses": statuses,
                "lengths": _counted(old["lengths"], lengths // LENGTH_STEP),
                "qualities": _counted(old["qualities"], qualities),
                "timeline": _extended(old["timeline"], self.arrived, sum(statuses)),
            }
            self._offsets, self._statuses, self._errors = [], [], []
        return self._record


def _counted(counts: list[int], values: np.ndarray) -> list[int]:
    bins = np.minimum(values, len(counts) - 1).astype(np.intp)
    return list((np.bincount(bins, minlength=len(counts)) + counts).tolist())


def _extended(timeline: list[list[float]], arrived: float, reads: int) -> list[list[float]]:
    """With a point for this commit: its time, the reads so far, and the seconds since the last of them arrived."""
    now = time.time()
    points = [
        *(timeline or [[round(min(arrived, now), 2), 0, 0]]),
        [round(now, 2), reads, round(max(0, now - arrived), 2)],
    ]
    if len(points) > MOST_POINTS:  # the point whose neighbours are closest goes, so the rest stay evenly spread
        del points[min(range(2, len(points) - 1), key=lambda at: points[at + 1][0] - points[at - 1][0])]
    return points
