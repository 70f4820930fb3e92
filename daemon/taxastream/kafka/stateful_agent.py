"""An agent that keeps state: from a topic to the runs' stores, and from those to another topic.

A survey worker has two. One turns the samples topic into clusters, the other the calls topic into tables and alerts.
"""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from taxastream.kafka import calls_format
from taxastream.kafka.broker import Broker
from taxastream.kafka.consumer import WATCH_SECONDS, Consumer, Message
from taxastream.kafka.faust_adapter import Fetch, Offsets
from taxastream.kafka.metrics import WorkerMetrics
from taxastream.kafka.runs import Runs

CHECKPOINT_SECONDS = 0.3

Result = TypeVar("Result")

log = logging.getLogger(__name__)


class StatefulAgent:
    def __init__(
        self, broker: Broker, group: str, member: str, runs: Runs, metrics: WorkerMetrics, upstream: Consumer | None
    ) -> None:
        """`upstream` is that of this worker's classify agent."""
        self._runs, self._metrics, self._upstream = runs, metrics, upstream
        # Sent together, a message could overtake one that fails. An update that is overtaken would be dropped.
        self._one_by_one = runs.topic == broker.topics["samples"]
        self._thread = ThreadPoolExecutor(1, group)  # the only one that touches the runs
        self._checkpointing = asyncio.Lock()
        self._failure: Exception | None = None
        self._applied: Offsets = {}  # since the last checkpoint
        # The store says where to go on, not the group: a worker that lacks a partition's runs replays it.
        self.consumer = Consumer(broker, runs.topic, group, member, self._take_in, runs.position)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(CHECKPOINT_SECONDS)
            await self._checkpoint()

    async def catch_up(self) -> None:
        await self.consumer.catch_up()
        while await self._on_thread(self._runs.awaits):
            await asyncio.sleep(WATCH_SECONDS / 2)

    async def drain(self) -> None:
        await self._checkpoint(closing=True)

    async def _take_in(self, fetch: Fetch) -> None:
        await self.consumer.deliver(await self._on_thread(self._apply, fetch))
        self._applied |= fetch.stops

    async def _checkpoint(self, closing: bool = False) -> None:
        """Commit the runs, then deliver their results, then move on. After a crash between two steps, the messages
        come again: the deduplicators drop them, and the results that are not marked as sent go out."""
        async with self._checkpointing:
            stops, self._applied = self._applied, {}
            ends = {} if self._upstream and self._upstream.behind else self.consumer.ends
            done = self.consumer.done | stops  # may be past the ends, which are asked for only now and then
            caught_up = {each: each in ends and done[each] >= ends[each] for each in self.consumer.done}
            current = {each for each in caught_up if not self.consumer.replays(each, done[each])}
            results = await self._on_thread(self._runs.commit, caught_up, current, closing)
            for some in ([each] for each in results) if self._one_by_one else [results]:
                await self.consumer.deliver(some)
            await self._on_thread(self._runs.move_on, stops)
            self.consumer.finish(stops)

    def _apply(self, fetch: Fetch) -> list[Message]:
        """Hand a fetch to the runs. Gives the messages that need no commit."""
        messages = []
        for loss in fetch.losses:
            if loss.start < loss.stop and self._runs.is_repeat(loss.partition, loss.stop - 1):
                continue  # a run that is called again notices what it lacks
            where, text = loss.describe(self.consumer.source.name)
            log.error("%s: %s", where, text)
            self._metrics.losses.inc()
            first = min((each.timestamp for each in fetch.records if each.partition == loss.partition), default=None)
            self._runs.lose(loss.partition, where, text, first and first / 1000)
        for record in fetch.records:
            try:
                message = calls_format.decode(record.value or b"")
                if not self._runs.is_repeat(record.partition, record.offset, message.run):
                    messages += self._runs.add(message, record.partition, record.timestamp / 1000)
            except calls_format.MalformedError as error:
                messages.append(self.consumer.rejection(record, str(error))[0])
                self._metrics.rejected.inc()
        return messages

    async def _on_thread(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Run on the runs' thread. After an error they may hold half of a change, so nothing more may commit them."""

        def guarded() -> Result:
            if self._failure:
                raise self._failure
            try:
                return function(*arguments)
            except Exception as error:
                self._failure = error
                raise

        return await asyncio.get_running_loop().run_in_executor(self._thread, guarded)
