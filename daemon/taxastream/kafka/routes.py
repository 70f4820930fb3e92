"""Which partition a message goes to: all calls of a run meet in one, and all sequences of a sample in one."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from taxastream.kafka.broker import Topic
from taxastream.kafka.calls_format import Called
from taxastream.kafka.consumer import Message
from taxastream.reads.samples import SampleSheet, label


@dataclass(frozen=True)
class Routes:
    topics: Mapping[str, Topic]
    sheet: SampleSheet

    def to_run(self, run: str, value: bytes) -> Message:
        topic, key = self.topics["calls"], run.encode()
        return Message(topic, key, value, partition=zlib.crc32(key) % topic.partitions)

    def to_samples(self, run: str, partition: int, value: bytes) -> Message:
        return Message(self.topics["samples"], run.encode(), value, partition=partition)

    def by_sample(self, run: str, called: Called) -> Iterator[tuple[int, Called]]:
        """The part for each partition of the samples topic. A span that may have to wait for another goes alone."""
        partitions, sizes = self.topics["samples"].partitions, np.array([span.reads for span in called.spans])
        homes = [zlib.crc32(ascii((run, name)).encode()) % partitions for name in self.named(called).batch.samples]
        parts: dict[tuple[int, int], list[int]] = {}
        for at, sample in enumerate(called.batch.sample_of[sizes.cumsum() - sizes].tolist()):
            parts.setdefault((homes[sample], at if called.spans[at].after else -1), []).append(at)
        for (partition, _), spans in parts.items():
            kept = np.zeros(len(sizes), np.bool_)
            kept[spans] = True
            yield partition, replace(called.only(kept.repeat(sizes)), spans=[called.spans[at] for at in spans])

    def named(self, called: Called) -> Called:
        """With the sheet's names for its samples, of which two may be one."""
        if not self.sheet.names:
            return called
        names = [self.sheet.names.get(label(sample), sample) for sample in called.batch.samples]
        return replace(called, batch=replace(called.batch, samples=names))
