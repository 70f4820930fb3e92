"""The way of a read from a file: threads call it, its sample's shard clusters it, and the run takes it in.

The first two stages work ahead on all cores. The last takes their results in read order, so no number of cores
changes them. A checkpoint is a step in that order too: it commits the shards' edits as they were at that read.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import Any, NamedTuple, TypeVar

from taxastream.cluster.reads import AlignedReads
from taxastream.cluster.shard import ReadChange, in_read_order
from taxastream.cluster.storage import Edits
from taxastream.reads.chunk import Chunk
from taxastream.run.checkpoints import Interrupts
from taxastream.run.run import Run, Tally
from taxastream.run.shard_process import LARGE_INPUT, Process
from taxastream.run.shards import Cores, Shards
from taxastream.sequence.batch import joined
from taxastream.store.clusters import ClusterStore

JOB_RECORDS, JOB_BYTES = 1024, 1 << 20  # either makes a job
COMMIT_EVERY, WRITE_EVERY = 1.0, 5.0  # seconds
CROSS_CHECK_EVERY = 32_768  # reads, and not seconds, so that the events don't depend on the speed
STEPS_AHEAD = 96  # of the shards over the run, to reach the next sample's file; a batch is 3 steps and about 3 MB

Item = TypeVar("Item")
Result = TypeVar("Result")
Called = tuple[Tally, AlignedReads | None]


class _Step(NamedTuple):
    futures: Sequence[Future[list[Any]]]  # of the shards
    take_in: Callable[[list[Any]], None]  # is given what they all gave


class Pipeline:
    def __init__(self, run: Run, threads: int, progress: Callable[[int, int], None], spare: list[Process]) -> None:
        """`progress` is told how many more bytes and reads are done. For `spare`, see `Shards`."""
        self._run, self._cores, self._progress = run, Cores(threads), progress
        self._clusters = ClusterStore(run.store)
        self._shards = Shards(run.out, self._clusters, run.classifier.model.profile, self._cores, spare)
        self._steps: deque[_Step] = deque()
        self._checkpointing, self._unchecked = False, 0

    def process(self, rounds: Iterable[Iterable[Chunk]], waiting_bytes: Callable[[], float]) -> int:
        """Take in each round of chunks, commit it, and finish the run. Gives the exit status.

        Ctrl-C and SIGTERM stop it between two chunks, with all that was taken in committed.
        """
        run, threads = self._run, self._cores.count
        run.write()
        with self._shards, ThreadPoolExecutor(threads) as pool:
            with Interrupts() as interrupts:
                try:
                    for jobs in map(_gathered, rounds):
                        run.health.arrived = time.time()
                        if threads > 1 and not self._shards.processes and waiting_bytes() > LARGE_INPUT:
                            self._shards.spread()
                        for job in (
                            map(self._call, jobs) if threads == 1 else _in_order(pool, self._call, jobs, 2 * threads)
                        ):
                            with interrupts.deferred():
                                self._add(*job)
                        with interrupts.deferred():
                            self._commit_all()
                except KeyboardInterrupt:
                    if not interrupts.deferring:
                        self._commit_all()
                        run.write(stopping=True)
                    raise
            self._finish_samples()
        return run.finish()

    def _call(self, chunks: list[Chunk]) -> tuple[list[Chunk], list[Called]]:
        """The first stage, on any thread."""
        run, called = self._run, list[Called]()
        with self._cores.taken(wait=True):
            batches = filter(None, (chunk.batch() for chunk in chunks))
            for _, alike in groupby(batches, lambda each: len(each.qualities) > 0):
                batch, alignment, calls = run.classifier.classify(joined(list(alike)), run.metrics.stage)
                tally = run.tally(batch, calls, alignment.stated_error)
                called.append((tally, AlignedReads.of(batch, alignment, calls) if run.survey else None))
        return [replace(chunk, batch=Chunk.batch) for chunk in chunks], called  # so that their reads can go

    def _add(self, chunks: list[Chunk], called: list[Called]) -> None:
        """The second stage begins, and the third takes in what is ready."""
        for tally, reads in called:
            self._steps.append(_Step([], partial(self._take_calls, tally)))
            if reads:
                with self._run.metrics.stage("survey"):
                    self._steps.append(_Step(self._shards.add(reads), partial(self._take_changes, reads.samples())))
        self._steps.append(_Step([], lambda _: self._take_positions(chunks)))
        self._take_in(STEPS_AHEAD)
        if not self._checkpointing and self._run.commits.is_due(COMMIT_EVERY):
            self._checkpoint()
            self._take_in(STEPS_AHEAD)

    def _take_in(self, most_left: int) -> None:
        steps = self._steps
        while steps and (len(steps) > most_left or all(future.done() for future in steps[0].futures)):
            futures, take_in = steps.popleft()
            take_in(list(chain(*(future.result() for future in futures))))

    def _take_calls(self, tally: Tally, _: object) -> None:
        if self._unchecked >= CROSS_CHECK_EVERY:
            self._cross_check()
        self._unchecked += len(tally.calls)
        self._run.count(tally)
        self._progress(0, len(tally.calls))

    def _take_changes(self, samples: list[str], changes: list[ReadChange]) -> None:
        assert self._run.survey
        with self._run.metrics.stage("survey"):
            self._run.survey.add(samples, in_read_order(changes))

    def _take_positions(self, chunks: list[Chunk]) -> None:
        run = self._run
        for source, position in {chunk.source: chunk.position for chunk in chunks}.items():
            run.stale |= run.positions.put(source, position)
        for chunk in chunks:
            if chunk.note:
                run.note(chunk.source, chunk.note)
            if chunk.problem or chunk.source in run.problems:
                run.problem(chunk.source, chunk.problem)
        self._progress(sum(chunk.size for chunk in chunks), 0)

    def _cross_check(self) -> None:
        self._unchecked = 0
        if self._run.survey:
            self._run.survey.cross_check()

    def _checkpoint(self) -> None:
        """One at a time: a shard takes the next as word that the last is committed."""
        self._checkpointing = True
        self._steps.append(_Step(self._shards.flush(), self._commit))

    def _commit(self, edits: list[Edits]) -> None:
        self._clusters.apply(edits)
        self._run.commit()
        self._run.write_if_due(WRITE_EVERY)
        self._checkpointing = False

    def _commit_all(self) -> None:
        self._take_in(0)
        self._cross_check()
        self._checkpoint()
        self._take_in(0)

    def _finish_samples(self) -> None:
        if survey := self._run.survey:
            for sample in (each for each in self._clusters.samples() if each not in survey.finished):
                self._steps.append(_Step([self._shards.finish(sample)], partial(survey.conclude, sample)))
                self._take_in(STEPS_AHEAD)
            self._take_in(0)


def _gathered(chunks: Iterable[Chunk]) -> Iterator[list[Chunk]]:
    """The chunks as jobs. A batch costs as much as 100 reads, so those of small files go together."""
    job, records, size = [], 0, 0
    for chunk in chunks:
        job.append(chunk)
        records, size = records + max(1, chunk.records), size + chunk.size
        if records >= JOB_RECORDS or size >= JOB_BYTES:
            yield job
            job, records, size = [], 0, 0
    if job:
        yield job


def _in_order(
    pool: ThreadPoolExecutor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Like `pool.map`, but it reads only a few items ahead."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
