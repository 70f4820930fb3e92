"""What a run stores of its own health: histograms of statuses, lengths and qualities, and when its reads came."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from taxastream.base.arrays import Floats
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
    """The stored record, with the reads since the last commit."""

    def __init__(self, stored: Mapping[str, Any] | None) -> None:
        self.arrived = time.time()  # when the reads that are being added were found in their folder, or produced
        self._record, self._has_grown = dict(stored or NO_READS), False

    def add(self, batch: ReadBatch, errors: Floats, calls: Calls) -> None:
        """`errors` are those that the reads' qualities state; NaN where there are none."""
        stated = errors[~np.isnan(errors)].astype(np.float64).clip(1e-9, 1)
        qualities = -10 * np.log10(stated) + 1e-3  # float32 falls short of Q20
        values = {"statuses": calls.status, "lengths": np.diff(batch.offsets) // LENGTH_STEP, "qualities": qualities}
        self._record |= {name: _counted(self._record[name], each) for name, each in values.items()}
        self._has_grown = True

    def record(self) -> Mapping[str, Any]:
        """The record to store at a commit."""
        if self._has_grown:
            self._record["timeline"] = _extended(self._record["timeline"], self.arrived, sum(self._record["statuses"]))
            self._has_grown = False
        return dict(self._record)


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
