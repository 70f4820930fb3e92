"""Chunks in, on all cores; into the run, in order."""

import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple, TypeVar

from taxastream.align.alignment import ProfileAlignment
from taxastream.classify.calls import Calls
from taxastream.reads.chunk import Chunk
from taxastream.run.run import Run
from taxastream.sequence.batch import ReadBatch, joined

JOB_RECORDS, JOB_BYTES = 1024, 1 << 20  # either makes a job
COMMIT_EVERY = 1.0  # seconds
WRITE_EVERY = 5.0
UPKEEP_SHARE = 0.03  # of the time, at most, for commits, and as much for tables

Item = TypeVar("Item")
Result = TypeVar("Result")


class Called(NamedTuple):
    batch: ReadBatch
    alignment: ProfileAlignment
    calls: Calls
    rows: bytes


def process(
    run: Run, rounds: Iterable[Iterable[Chunk]], threads: int, progress: Callable[[int, int], None] = lambda *_: None
) -> int:
    """Take in each round of chunks, commit it, and finish the run. Gives the exit status.

    Ctrl-C and SIGTERM stop it between two chunks, with all that was taken in committed.
    `progress` is told how many more bytes and reads are done.
    """

    def call(batch: ReadBatch) -> Called:
        with run.metrics.stage("place"):
            alignment = run.classifier.align(batch)
        with run.metrics.stage("call"):
            calls = run.classifier.call(batch, alignment)
        return Called(batch, alignment, calls, run.rows(batch, calls))

    def work(chunks: list[Chunk]) -> tuple[list[Chunk], list[Called]]:
        batches = filter(None, (chunk.batch() for chunk in chunks))
        return chunks, [
            call(joined(list(alike))) for _, alike in groupby(batches, lambda each: len(each.qualities) > 0)
        ]

    commit, write = _Chore(run.commit, COMMIT_EVERY), _Chore(run.write, WRITE_EVERY)
    run.write()
    with _Interrupts() as interrupts, ThreadPoolExecutor(threads) as pool:
        try:
            for jobs in map(_gathered, rounds):
                run.health.arrived = time.time()
                for chunks, called in map(work, jobs) if threads == 1 else _in_order(pool, work, jobs, 2 * threads):
                    with interrupts.held():
                        _take_in(run, chunks, called)
                        write.wanted = True
                        if commit.do_if_due():
                            write.do_if_due()
                    progress(sum(chunk.size for chunk in chunks), sum(len(each.batch) for each in called))
                with interrupts.held():
                    run.commit()
                    write.wanted = write.wanted and not write.do_if_due()
        except KeyboardInterrupt:
            if not interrupts.holding:
                run.commit()
                run.write(stopping=True)
            raise
    return run.finish()


def _gathered(chunks: Iterable[Chunk]) -> Iterator[list[Chunk]]:
    """A batch costs as much as 100 reads, so those of small files go together."""
    job, records, size = [], 0, 0
    for chunk in chunks:
        job.append(chunk)
        records, size = records + max(1, chunk.records), size + chunk.size
        if records >= JOB_RECORDS or size >= JOB_BYTES:
            yield job
            job, records, size = [], 0, 0
    if job:
        yield job


def _take_in(run: Run, chunks: list[Chunk], called: list[Called]) -> None:
    for each in called:
        run.add(*each)
        run.metrics.count(each.calls)
    for source, position in {chunk.source: chunk.position for chunk in chunks}.items():
        run.advance(source, position)
    for chunk in chunks:
        if chunk.note:
            run.note(chunk.source, chunk.note)
        if chunk.problem or chunk.source in run.problems:
            run.problem(chunk.source, chunk.problem)


def _in_order(
    pool: ThreadPoolExecutor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Unlike `pool.map`, it reads only a few items ahead."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class _Chore:
    """Work that is done at intervals, and less often as it gets slower."""

    def __init__(self, work: Callable[[], object], interval: float) -> None:
        self.wanted = True
        self._work, self._interval = work, interval
        self._due = time.monotonic() + interval

    def do_if_due(self) -> bool:
        start = time.monotonic()
        if start < self._due:
            return False
        self._work()
        self._due = start + max(self._interval, (time.monotonic() - start) / UPKEEP_SHARE)
        return True


class _Interrupts:
    """Turns SIGINT and SIGTERM into KeyboardInterrupt, but not while the run is being changed, unless repeated."""

    holding = False
    _pending = False

    def __enter__(self) -> "_Interrupts":
        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        self._handlers = {number: signal.signal(number, self._handle) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _handle(self, *_: object) -> None:
        if self._pending or not self.holding:
            raise KeyboardInterrupt
        self._pending = True

    @contextmanager
    def held(self) -> Iterator[None]:
        self.holding = True
        yield
        self.holding = False
        if self._pending:
            raise KeyboardInterrupt
