"""The classify agent: from reads to the calls and samples topics. It keeps no state, so any number may share it."""

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from taxastream.base.errors import InputError
from taxastream.kafka import reads_format
from taxastream.kafka.broker import Broker
from taxastream.kafka.calls_format import Called, encode_problem
from taxastream.kafka.consumer import Consumer, Message
from taxastream.kafka.faust_adapter import FETCH_BYTES, Fetch
from taxastream.kafka.metrics import WorkerMetrics
from taxastream.kafka.reads_format import Reads
from taxastream.kafka.reloader import Reloader
from taxastream.kafka.routes import Routes
from taxastream.sequence.batch import joined

log = logging.getLogger(__name__)


class ClassifyAgent:
    def __init__(
        self,
        broker: Broker,
        member: str,
        reloader: Reloader,
        routes: Routes,
        metrics: WorkerMetrics,
        threads: int,
        sequences: bool,
    ) -> None:
        """`sequences` says whether they are sent on, for the survey."""
        self._topics, self._reloader, self._routes, self._metrics = broker.topics, reloader, routes, metrics
        self._sequences = sequences
        threads = max(
            threads, 1 + (reloader.classifier.device == "cuda")
        )  # one prepares a batch while the GPU has another
        self._pool = ThreadPoolExecutor(threads, "classify")
        self._ahead = asyncio.Semaphore(threads)  # fetches; past these, reads wait on the broker
        self._queue: asyncio.Queue[tuple[Fetch, asyncio.Task[list[Message]]]] = asyncio.Queue()
        self.consumer = Consumer(
            broker, self._topics["reads"], f"{broker.settings.prefix}.classify", member, self._begin
        )

    async def run(self) -> None:
        """Deliver the results of each fetch in turn. It is finished only when the broker has them all."""
        while True:
            fetch, messages = await self._queue.get()
            await self.consumer.deliver(await messages)
            self._metrics.called(fetch.records)
            self.consumer.finish(fetch.stops)
            self._ahead.release()
            self._queue.task_done()

    async def drain(self) -> None:
        await self._queue.join()

    async def _begin(self, fetch: Fetch) -> None:
        self._reloader.use()
        self._queue.put_nowait((fetch, asyncio.create_task(self._messages(fetch))))
        await self._ahead.acquire()

    async def _messages(self, fetch: Fetch) -> list[Message]:
        run = asyncio.get_running_loop().run_in_executor
        records = sorted(fetch.records, key=lambda each: (each.key or b"", each.timestamp))  # few samples in a batch
        batches = reads_format.gathered(records, attrgetter("serialized_value_size"), FETCH_BYTES)
        called = await asyncio.gather(*(run(self._pool, self._work, batch) for batch in batches))
        lost = [self._lost(*loss.describe(self.consumer.source.name)) for loss in fetch.losses]
        return list(chain(*lost, *called))

    def _work(self, messages: list[Any]) -> list[Message]:
        results: list[Message] = []
        kinds: dict[tuple[str, bool], list[Reads]] = {}  # a batch is of one run, and all FASTQ or all FASTA
        for reads in self._decoded(messages, results):
            if reads.batch:
                kinds.setdefault((reads.run, len(reads.batch.qualities) > 0), []).append(reads)
        return [*results, *chain(*map(self._call, kinds.values()))]

    def _decoded(self, messages: list[Any], rejections: list[Message]) -> Iterator[Reads]:
        for alike in (list(each) for _, each in groupby(messages, reads_format.kind_of)):
            if singles := reads_format.decode_singles(alike, self.consumer.source.id):
                yield singles
                continue
            for message in alike:
                try:
                    yield reads_format.decode(message, self.consumer.source.id)
                except InputError as error:
                    rejections += self._rejected(message, str(error))

    def _call(self, messages: list[Reads]) -> list[Message]:
        (classifier, encoder), metrics = self._reloader.loaded, self._metrics.metrics
        batch, alignment, calls = classifier.classify(joined([reads.batch for reads in messages]), metrics.stage)
        if self._metrics.role == "classify":  # else the survey counts them, without repeats
            metrics.count(calls)
        run, spans, routes = messages[0].run, [span for reads in messages for span in reads.spans], self._routes
        called = Called(batch, calls, alignment.stated_error, spans, classifier.versions, sequences=False)
        parts = routes.by_sample(run, replace(called, sequences=True)) if self._sequences else ()
        return [
            routes.to_run(run, encoder.calls(run, called)),
            *(routes.to_samples(run, partition, encoder.calls(run, part)) for partition, part in parts),
        ]

    def _rejected(self, message: Any, cause: str) -> list[Message]:
        rejected, where = self.consumer.rejection(message, cause)
        self._metrics.rejected.inc()
        try:
            run = reads_format.run_of(message)
        except InputError:
            return [rejected]
        return [rejected, self._routes.to_run(run, encode_problem(run, where, f"rejected: {cause}"))]

    def _lost(self, where: str, text: str) -> list[Message]:
        """Messages for every survey worker, since nothing says which runs the lost reads were of."""
        log.error("%s: %s", where, text)
        self._metrics.losses.inc()
        topic, value = self._topics["calls"], encode_problem(None, where, text)
        return [Message(topic, None, value, partition=partition) for partition in range(topic.partitions)]
