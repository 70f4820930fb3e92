"""Faust, changed to hand its agent a whole fetch at a time, from where that agent stands.

No other file touches the private parts of Faust or aiokafka, and both are pinned to the versions that this one knows.

Left as it is, Faust spends 100 microseconds on each message, acknowledges those that it skips during a rebalance, and
passes over what retention has removed without a word. Here it acknowledges nothing and seeks nowhere by itself.
"""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import faust
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as faust_driver
from mode.threads import WorkerThread

from taxastream.kafka.broker import Topic

BROKER_WAIT_MS = 400  # other requests queue behind a fetch that waits for messages; Faust lets it wait 1,500
FETCH_BYTES = 4 << 20  # some 3,000 reads, which the classifier takes as one batch

Offsets = dict[int, int]  # by partition: the offset of the next message


class Loss(NamedTuple):
    """Messages that left the topic before they were read."""

    partition: int
    start: int
    stop: int  # below `start` if the partition was cut back or made again

    def describe(self, topic: str) -> tuple[str, str]:
        """Where it is, and what happened."""
        what = "retention removed" if self.start < self.stop else "the broker lost"
        low, high = sorted((self.start, self.stop))
        where = f"{topic}, partition {self.partition}, offsets {low} to {high - 1}"
        return where, f"{what} these messages, so reads may be missing from the counts"


@dataclass(frozen=True)
class Fetch:
    starts: Offsets
    stops: Offsets
    records: Sequence[ConsumerRecord]  # every message between the two, but for the losses
    losses: Sequence[Loss]


class _Daemon(WorkerThread):
    def start(self) -> None:
        self.daemon = True  # a consumer can't stop while its broker is away, and would keep the process from ending
        super().start()


class Thread(faust_driver.AIOKafkaConsumerThread):
    """aiokafka lives on this thread, and these methods run there."""

    logger, Worker = logging.getLogger("faust"), _Daemon

    def _create_worker_consumer(self, transport: faust_driver.Transport) -> AIOKafkaConsumer:
        consumer = super()._create_worker_consumer(transport)
        consumer._fetch_max_wait_ms, consumer._fetch_max_bytes = BROKER_WAIT_MS, FETCH_BYTES
        consumer._isolation_level = "read_committed"
        return consumer

    async def on_start(self) -> None:
        await super().on_start()
        # While the agent is busy, aiokafka would ask again without the partitions that have messages, and wait there.
        self._ensure_consumer()._fetcher._prefetch_backoff = 10

    async def on_thread_stop(self) -> None:
        with suppress(asyncio.CancelledError):  # aiokafka lets it out of a fetch that waits to be tried again
            await super().on_thread_stop()

    async def fetch(self, topic: str, starts: Offsets, timeout: float) -> Fetch | None:
        """What follows these offsets, or None if nothing does or the group changed meanwhile."""
        consumer, rebalances = self._ensure_consumer(), self.app.rebalancing_count
        partitions = {TopicPartition(topic, partition): start for partition, start in starts.items()}
        stops, losses = {}, []
        try:
            for partition, start in partitions.items():
                if await consumer.position(partition) != start:
                    consumer.seek(partition, start)
            records = await consumer.getmany(*partitions, timeout_ms=timeout * 1000)
            for partition, start in partitions.items():
                stop, found = await consumer.position(partition), records.get(partition)
                first = found[0].offset if found else stop
                if first > start:  # the markers of a transaction leave such a gap too
                    first = max(start, (await consumer.beginning_offsets([partition]))[partition])
                    stop = max(stop, first)
                if first != start:
                    losses.append(Loss(partition.partition, start, first))
                if stop != start or found:
                    stops[partition.partition] = stop
        except IllegalStateError:
            return None  # a partition went to another member
        except KafkaError as error:
            if error.retriable:
                return None
            raise
        if not stops or self.app.rebalancing or self.app.rebalancing_count != rebalances:
            return None
        return Fetch({each: starts[each] for each in stops}, stops, list(itertools.chain(*records.values())), losses)

    async def committed(self, topic: str, partition: int) -> int:
        return await self._ensure_consumer().committed(TopicPartition(topic, partition)) or 0

    async def settle(self, topic: str, done: Offsets) -> None:
        """Tell the group. If it doesn't hear, some work is done again, which is harmless."""
        with suppress(KafkaError):
            await self._ensure_consumer().commit({TopicPartition(topic, each): done[each] for each in done})

    async def ends(self, topic: str, partitions: Sequence[int]) -> Offsets | None:
        """Where the partitions end, or None if the broker or the group is out of reach."""
        consumer = self._ensure_consumer()
        consumer._coordinator.check_errors()  # after a fatal one, Faust would stay alive and idle
        with suppress(KafkaError):
            ends = await consumer.end_offsets([TopicPartition(topic, partition) for partition in partitions])
            if consumer._coordinator.coordinator_id is not None:
                return {each.partition: end for each, end in ends.items()}
        return None


class _Consumer(faust_driver.Consumer):
    logger = logging.getLogger("faust")
    _thread: Thread
    _serials = itertools.count()  # Faust drops a message whose offset is below that of the last

    def _new_consumer_thread(self) -> Thread:
        return Thread(self, loop=self.loop, beacon=self.beacon)

    async def _wait_next_records(self, timeout: float) -> tuple[Any, None]:
        app: Any = self.app
        fetch = await app.next_fetch(timeout)
        if fetch is None:
            return None, None
        topic, partition = app.source.name, next(iter(fetch.stops))
        record = ConsumerRecord(topic, partition, next(self._serials), 0, 0, None, fetch, None, 0, 0, ())
        return {TopicPartition(topic, partition): [record]}, None

    async def seek_to_committed(self) -> Mapping[Any, int]:
        return {}


class _Tables(TableManager):
    logger = logging.getLogger("faust")

    async def on_start(self) -> None:
        """There are none, so the second that Faust waits for them can be saved."""
        await self._update_channels()
        await self.recovery.start()


class _Transport(faust_driver.Transport):
    Consumer = _Consumer


class App(faust.App):
    """An app that reads one topic, by asking its `next_fetch`."""

    logger = logging.getLogger("faust")

    def __init__(self, group: str, source: Topic, **settings: Any) -> None:
        super().__init__(group, TableManager=_Tables, **settings)
        self.source = source

    async def ask(self, method: Callable[..., Awaitable[Any]], *arguments: Any) -> Any:
        """Run a method of `Thread` on that thread. Faust's own way there takes one call at a time."""
        thread: Any = self.consumer._thread  # type: ignore[attr-defined]
        call: Any = method(thread, self.source.name, *arguments)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, thread.thread_loop))

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """Faust would make some for its tables, in the working directory."""
