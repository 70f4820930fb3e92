"""The classify agent: from the reads topic to the calls topic. It keeps no state, so any number may share the work."""

import asyncio
import logging
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from operator import attrgetter
from typing import Any

from taxastream.errors import InputError
from taxastream.reads.batch import joined
from taxastream.stream import reads_format
from taxastream.stream.broker import Broker
from taxastream.stream.calls_format import Called, encode_problem
from taxastream.stream.core import Core
from taxastream.stream.driver import Fetch
from taxastream.stream.intake import Intake, Message
from taxastream.stream.meters import Meters
from taxastream.stream.reads_format import Reads

log = logging.getLogger(__name__)


class Classifying:
    def __init__(
        self, broker: Broker, member: str, core: Core, meters: Meters, threads: int, sequences: bool, counts: bool
    ) -> None:
        """`sequences` says whether the calls carry them, and `counts` whether reads are counted in the metrics here."""
        self._topics, self._core, self._meters = broker.topics, core, meters
        self._sequences, self._counts = sequences, counts
        # A GPU takes two full messages at once, and a second thread prepares the next batch meanwhile.
        gpu = core.classifier.device == "cuda"
        self._batch_bytes = reads_format.MESSAGE_BYTES * (1 + gpu)
        self._pool = ThreadPoolExecutor(max(threads, 1 + gpu), "classify")
        self._ahead = asyncio.Semaphore(1 + threads // 4)  # fetches; past these, reads wait on the broker
        self._queue: asyncio.Queue[tuple[Fetch, asyncio.Task[list[Message]]]] = asyncio.Queue()
        self.intake = Intake(broker, self._topics["reads"], f"{broker.settings.prefix}.classify", member, self._begin)

    async def run(self) -> None:
        """A fetch is finished only when the broker has all that came of it."""
        while True:
            fetch, messages = await self._queue.get()
            await self.intake.deliver(await messages)
            self._meters.called(fetch.records)
            self.intake.finish(fetch.stops)
            self._ahead.release()
            self._queue.task_done()

    async def drain(self) -> None:
        await self._queue.join()

    async def _begin(self, fetch: Fetch) -> None:
        self._core.use()
        self._queue.put_nowait((fetch, asyncio.create_task(self._messages(fetch))))
        await self._ahead.acquire()

    async def _messages(self, fetch: Fetch) -> list[Message]:
        run = asyncio.get_running_loop().run_in_executor
        batches = _gathered(fetch.records, self._batch_bytes)
        called = await asyncio.gather(*(run(self._pool, self._work, batch) for batch in batches))
        lost = [self._lost(*loss.describe(self.intake.source.name)) for loss in fetch.losses]
        return list(chain(*lost, *called))

    def _work(self, messages: list[Any]) -> list[Message]:
        results: list[Message] = []
        kinds: dict[tuple[str, bool], list[Reads]] = {}  # a batch is of one run, and all FASTQ or all FASTA
        for message in messages:
            try:
                reads = reads_format.decode(message, self.intake.source.id)
            except InputError as error:
                results += self._rejected(message, str(error))
            else:
                if reads.batch:
                    kinds.setdefault((reads.run, len(reads.batch.qualities) > 0), []).append(reads)
        return [*results, *map(self._call, kinds.values())]

    def _call(self, messages: list[Reads]) -> Message:
        (classifier, encoder), metrics = self._core.loaded, self._meters.metrics
        batch = joined([reads.batch for reads in messages])
        with metrics.stage("place"):
            placement = classifier.place(batch)
        with metrics.stage("call"):
            calls = classifier.call(batch, placement)
        if self._counts:
            metrics.count(calls)
        called = Called(batch, calls, [reads.span for reads in messages], classifier.versions, self._sequences)
        return self._to_survey(messages[0].run, encoder.calls(messages[0].run, called))

    def _rejected(self, message: Any, cause: str) -> list[Message]:
        rejected, where = self.intake.rejection(message, cause)
        self._meters.rejected.inc()
        try:
            run = reads_format.run_of(message)
        except InputError:
            return [rejected]
        return [rejected, self._to_survey(run, encode_problem(run, where, f"rejected: {cause}"))]

    def _lost(self, where: str, text: str) -> list[Message]:
        """Nothing says which runs the lost reads were of, so every survey worker is told."""
        log.error("%s: %s", where, text)
        self._meters.losses.inc()
        topic, value = self._topics["calls"], encode_problem(None, where, text)
        return [Message(topic, None, value, partition=partition) for partition in range(topic.partitions)]

    def _to_survey(self, run: str, value: bytes) -> Message:
        """All of a run goes to one partition, so one survey worker sees its samples side by side."""
        topic, key = self._topics["calls"], run.encode()
        return Message(topic, key, value, partition=zlib.crc32(key) % topic.partitions)


def _gathered(messages: Sequence[Any], limit: int) -> Iterator[list[Any]]:
    """Small messages together, up to this many bytes, in the order in which they were produced."""
    batch: list[Any] = []
    size = 0
    for message in sorted(messages, key=attrgetter("timestamp")):
        size += message.serialized_value_size
        if batch and size > limit:
            yield batch
            batch, size = [], message.serialized_value_size
        batch.append(message)
    yield batch
