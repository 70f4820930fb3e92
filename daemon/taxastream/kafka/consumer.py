"""A Faust app that hands every message of one topic to its agent, in order, and never moves past unfinished work."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import faust
from aiokafka.errors import KafkaError, KafkaTimeoutError, MessageSizeTooLargeError
from faust.exceptions import ProducerSendError

from taxastream.base.errors import TaxastreamError
from taxastream.kafka.broker import MAX_MESSAGE_BYTES, Broker, Topic
from taxastream.kafka.faust_adapter import App, Fetch, Offsets, Thread

GATHER_SECONDS = 0.04  # after a small fetch, let messages gather: each batch has a fixed cost
SMALL_FETCH_BYTES = 256 << 10
WATCH_SECONDS = 0.4
LEAVE_SECONDS = 3
SESSION_SECONDS = 10  # how long the group waits for a member that was killed

log = logging.getLogger(__name__)


class Message(NamedTuple):
    """A message to send."""

    topic: Topic
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]] = ()
    partition: int | None = None  # by default, that of the key


class Consumer(App):
    def __init__(
        self,
        broker: Broker,
        source: Topic,
        group: str,
        member: str,
        work: Callable[[Fetch], Awaitable[None]],
        start_of: Callable[[int], int] | None = None,
    ) -> None:
        """`start_of` gives the offset at which to take a partition up; by default the group's."""
        super().__init__(group, source, **_faust_settings(broker, member))
        self.work, self.start_of = work, start_of
        self._rejected = broker.topics["rejected"]
        self.taken: Offsets = {}  # handed to `work`
        self.done: Offsets = {}  # reported to `finish`
        self.ends: Offsets = {}
        self._found: Offsets = {}  # where the group stood when each partition was taken up
        self.lag: dict[int, int] = {}
        self.checked = 0.0  # when the lag was asked for; all times are monotonic
        self.progressed = time.monotonic()  # when it last finished something, or had nothing to do
        self._open = True
        self._failure: Exception | None = None
        self._hungry, self._busy, self._next_fetch = asyncio.Event(), False, 0.0
        self._hungry.set()
        self.agent(self.topic(source.name, value_serializer="raw", acks=False), name=group)(self._agent)

    @property
    def behind(self) -> bool:
        return any(self.done[partition] < self.ends.get(partition, 1 << 62) for partition in self.done)

    def replays(self, partition: int, offset: int) -> bool:
        """Whether the group has been further than this."""
        return offset < min(self._found.get(partition, 0), self.ends.get(partition, 1 << 62))

    async def next_fetch(self, timeout: float) -> Fetch | None:
        """The next messages from where the agent stands, so a fetch that Faust drops on the way is made again."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._hungry.wait(), timeout)
        await asyncio.sleep(self._next_fetch - time.monotonic())
        if self._busy or not self._open:
            self._hungry.clear()
            return None
        if not await self._take_up():
            await asyncio.sleep(GATHER_SECONDS)
            return None
        fetch: Fetch | None = await self.ask(Thread.fetch, dict(self.taken), timeout)
        if fetch:
            self._hungry.clear()
            if sum(record.serialized_value_size for record in fetch.records) < SMALL_FETCH_BYTES:
                self._next_fetch = time.monotonic() + GATHER_SECONDS
        return fetch

    async def _agent(self, fetches: faust.StreamT[Fetch]) -> None:
        async for fetch in fetches:
            if self._open and fetch.starts.items() <= self.taken.items():
                self.taken |= fetch.stops
                self._busy = True
                try:
                    await self.work(fetch)
                except Exception as error:  # Faust would restart the agent, and go on past the fetch
                    self._open, self._failure = False, error
                self._busy = False
            self._hungry.set()

    def finish(self, stops: Offsets) -> None:
        """Note that all that follows from the messages before these offsets is safe."""
        self.done |= {partition: stops[partition] for partition in stops.keys() & self.done.keys()}
        if stops:
            self.progressed = time.monotonic()

    def rejection(self, message: Any, cause: str) -> tuple[Message, str]:
        """The message for the rejected topic, and where it came from."""
        origin = {"topic": message.topic, "partition": message.partition, "offset": message.offset}
        where = "{topic}, partition {partition}, offset {offset}".format(**origin)
        log.warning("Rejected %s: %s", where, cause)
        headers = [*message.headers, ("cause", cause.encode())]
        headers += [(f"origin_{name}", str(value).encode()) for name, value in origin.items()]
        if len(message.value or b"") > MAX_MESSAGE_BYTES - (1 << 20):  # it came compressed, and would not fit
            return Message(self._rejected, message.key, None, headers), where
        return Message(self._rejected, message.key, message.value, headers), where

    async def deliver(self, messages: Iterable[Message]) -> None:
        """Return once the broker has them all, however long it is away."""
        waiting = list(messages)
        while waiting:
            try:
                # `send` only queues a message, and gives the future that the broker's answer ends.
                await asyncio.gather(*[await self._queue(message) for message in waiting])
            except (KafkaError, ProducerSendError) as error:
                cause: Any = error.__cause__ if isinstance(error, ProducerSendError) else error
                if not (cause.retriable or isinstance(cause, KafkaTimeoutError)):
                    topics = ", ".join({message.topic.name for message in waiting})
                    hint = f"; set max.message.bytes={MAX_MESSAGE_BYTES}" * isinstance(cause, MessageSizeTooLargeError)
                    raise TaxastreamError(f"the broker refused a message for {topics}: {cause!r}{hint}") from error
                log.warning("The broker did not take a message, which is sent again: %r", cause)
                await asyncio.sleep(1)
            else:
                return

    async def serve(self) -> None:
        """Run Faust, and raise whatever ends it or its agent."""
        watching = asyncio.create_task(self._watch())
        try:
            while not (self._failure or self.crashed or watching.done()):
                await asyncio.wait([watching], timeout=WATCH_SECONDS)
            if self._failure:
                raise self._failure
            cause = self.crash_reason or watching.exception()
            raise TaxastreamError(f"the consumer of {self.source.name} failed: {cause!r}") from cause
        finally:
            watching.cancel()

    async def catch_up(self) -> None:
        """Return once all that is on this member's partitions now, or comes meanwhile, is done."""
        since = time.monotonic()
        while self.checked < since or self.behind:
            await asyncio.sleep(WATCH_SECONDS / 2)

    async def shut(self) -> None:
        """Take nothing more."""
        self._open = False
        while self._busy:
            await asyncio.sleep(GATHER_SECONDS)

    async def leave(self) -> None:
        """Tell the group, so that it need not wait for this member."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stop(), LEAVE_SECONDS)

    async def _watch(self) -> None:
        """Keep the group's offsets and the lag up to date."""
        await self.start()
        settled: Offsets = {}
        while True:
            asked, joined = time.monotonic(), await self._take_up()
            if joined and settled != self.done:
                settled = await self.settle()
            ends = await self.ask(Thread.ends, list(self.done))
            if joined and ends is not None and ends.keys() == self.done.keys():
                self.lag = {partition: max(0, end - self.done[partition]) for partition, end in ends.items()}
                self.ends, self.checked = ends, asked
                if not self.behind:
                    self.progressed = asked
            await asyncio.sleep(WATCH_SECONDS)

    async def settle(self) -> Offsets:
        done = dict(self.done)
        if ahead := {partition: offset for partition, offset in done.items() if not self.replays(partition, offset)}:
            await self.ask(Thread.settle, ahead)
        return done

    async def _take_up(self) -> bool:
        """Bring the offsets in line with the partitions that the group has given; false while it has not decided."""
        rebalances = self.rebalancing_count
        if self.rebalancing or not rebalances:
            return False
        mine = {each.partition for each in self.consumer.assignment()}
        if mine == self.taken.keys():
            return True
        starts = {}
        for new in mine - self.taken.keys():
            self._found[new] = await self.ask(Thread.committed, new)
            starts[new] = self.start_of(new) if self.start_of else self._found[new]
        if self.rebalancing_count != rebalances:
            return False
        if mine != self.taken.keys():
            log.info("Reading %s, partitions: %s", self.source.name, ", ".join(map(str, sorted(mine))) or "none")
        self.taken = {partition: (starts | self.taken)[partition] for partition in mine}
        self.done = {partition: (starts | self.done)[partition] for partition in mine}
        return True

    async def _queue(self, message: Message) -> Awaitable[Any]:
        topic, key, value, headers, partition = message
        return await self.producer.send(topic.name, key, value, partition, None, list(headers))


def _faust_settings(broker: Broker, member: str) -> dict[str, Any]:
    settings = broker.settings
    credentials: Any = broker.tls and faust.SSLCredentials(broker.tls)
    if settings.sasl_user:
        credentials = faust.SASLCredentials(
            username=settings.sasl_user,
            password=settings.sasl_password,
            mechanism=settings.sasl_mechanism,
            ssl_context=broker.tls,
        )
    return {
        "broker": [f"kafka://{server}" for server in broker.servers],
        "broker_credentials": credentials,
        "broker_client_id": member,  # partitions are dealt in the order of these, so a member gets its own back
        "broker_session_timeout": SESSION_SECONDS,
        "broker_heartbeat_interval": 1,
        "broker_request_timeout": 3 * SESSION_SECONDS,
        "broker_rebalance_timeout": 2 * SESSION_SECONDS,
        "consumer_max_fetch_size": 2 << 20,
        "consumer_metadata_max_age_ms": 30_000,
        "producer_max_request_size": MAX_MESSAGE_BYTES,
        "producer_request_timeout": 3 * SESSION_SECONDS,
        "stream_wait_empty": False,
        "table_standby_replicas": 0,  # gives Kafka's round-robin assignor, which lets other members be of any kind
        "topic_allow_declare": False,
        "topic_disable_leader": True,
        "web_enabled": False,  # it would listen on every interface
    }
