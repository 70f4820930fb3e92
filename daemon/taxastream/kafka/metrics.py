"""The metrics that only a worker has."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from prometheus_client import Counter, Gauge, Histogram, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from taxastream.kafka.consumer import Consumer
from taxastream.metrics import Metrics

LATENCY_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class WorkerMetrics(Collector):
    def __init__(self, metrics: Metrics, role: str) -> None:
        self.metrics, self.role = metrics, role
        self.consumers: list[Consumer] = []
        named: dict[str, Any] = {"namespace": "taxastream", "registry": metrics.registry}
        self.rejected = Counter("rejected_messages", "Messages that were sent to the rejected topic.", **named)
        self.losses = Counter("losses", "Times that messages left a topic before they were read.", **named)
        self.runs = Gauge("open_runs", "Runs that are held in memory.", **named)
        self.healthy = Gauge("healthy", "1 while /healthz passes.", **named)
        self._latency = Histogram(
            "call_latency_seconds",
            "From a message of reads being produced to its calls being on their topic.",
            buckets=LATENCY_SECONDS,
            **named,
        )
        Gauge("worker_info", "The role of this worker.", ["role"], **named).labels(role).set(1)
        metrics.registry.register(self)

    def called(self, messages: Sequence[Any]) -> None:
        now = time.time()
        for message in messages:
            self._latency.observe(max(0, now - message.timestamp / 1000))

    def collect(self) -> Iterator[Metric]:
        lag = GaugeMetricFamily(
            "taxastream_consumer_lag", "Messages that wait for this worker.", labels=["topic", "partition"]
        )
        for consumer in self.consumers:
            for partition, messages in consumer.lag.items():
                lag.add_metric([consumer.source.name, str(partition)], messages)
        yield lag
