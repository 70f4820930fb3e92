"""What a process tells Prometheus. Every label takes its values from a fixed set, or from a topic's partitions."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from itertools import product
from typing import Any, Literal, get_args

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from taxastream.base.arrays import Floats
from taxastream.classify.calls import STATUS_LABELS, Calls
from taxastream.survey.alerts import Alert

Stage = Literal["place", "call", "survey", "commit"]

STAGE_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
SIMILARITIES = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995)
SURPRISES = (-40, -30, -20, -10, 0, 10, 20, 40, 80)
PLACES = (100, 200, 300, 400, 500, 600)


class Metrics:
    """The metrics of one process. Threads may share one."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(namespace="taxastream", registry=self.registry)
        named: dict[str, Any] = {"namespace": "taxastream", "registry": self.registry}
        reads = Counter("reads", "Reads taken in, by the status of their call.", ["status"], **named)
        self._reads = {label: reads.labels(label) for label in STATUS_LABELS}
        self._stages = Histogram(
            "stage_seconds", "Time that a batch spends in a stage.", ["stage"], buckets=STAGE_SECONDS, **named
        )
        self._alerts = Counter("alerts", "Alert events.", ["kind", "level"], **named)
        self._surprise = Histogram(
            "alert_surprise", "Surprise of the consensus in an alert event, in bits.", buckets=SURPRISES, **named
        )
        self._place = Histogram(
            "alert_surprise_position", "Middle base of its most surprising stretch.", buckets=PLACES, **named
        )
        self._info = Gauge("info", "What classifies the reads.", ["device", "model", "library", "weights"], **named)
        self._similarity = _Similarity()
        self.registry.register(self._similarity)
        # A series that first appears at 1 shows no increase, so a rule on it would miss the first event.
        for kind, level in product(("novel", "watchlist"), ("provisional", "confirmed", "withdrawn")):
            self._alerts.labels(kind, level)
        for stage in get_args(Stage):
            self._stages.labels(stage)

    def describe(self, device: str, versions: Mapping[str, str]) -> None:
        self._info.clear()
        self._info.labels(device, versions["model"], versions["library"], versions["weights"]).set(1)

    def stage(self, name: Stage) -> AbstractContextManager[Any]:
        """Times the block that it guards."""
        return self._stages.labels(name).time()

    def count(self, calls: Calls) -> None:
        self.count_statuses(dict(zip(STATUS_LABELS, np.bincount(calls.status).tolist(), strict=False)))
        self._similarity.observe(calls.similarity)

    def count_statuses(self, by_status: Mapping[str, int]) -> None:
        """Count reads without their calls, such as those that a run took in before this process opened it."""
        for status, reads in by_status.items():
            self._reads[status].inc(reads)

    def alert(self, alert: Alert) -> None:
        self._alerts.labels(alert.kind, alert.level).inc()
        if alert.surprise:
            self._surprise.observe(alert.surprise["bits"])
            self._place.observe((alert.surprise["start"] + alert.surprise["end"]) / 2)


class _Similarity(Collector):
    """A histogram that takes a batch at a time. The library's own takes a lock and a microsecond for each value."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bounds = np.array(SIMILARITIES, np.float32)
        self._counts = np.zeros(len(SIMILARITIES) + 1, np.int64)
        self._sum = 0.0

    def observe(self, similarities: Floats) -> None:
        values = similarities[~np.isnan(similarities)]
        counts = np.bincount(self._bounds.searchsorted(values), minlength=len(self._counts))
        with self._lock:
            self._counts += counts
            self._sum += float(values.sum(dtype=np.float64))

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            buckets = list(zip([*map(str, SIMILARITIES), "+Inf"], self._counts.cumsum().tolist(), strict=True))
            total = self._sum
        yield HistogramMetricFamily(
            "taxastream_similarity", "Cosine between a read and its nearest taxon.", buckets, total
        )
