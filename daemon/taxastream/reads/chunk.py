"""A stretch of one source, on its way to becoming a batch."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from taxastream.sequence.batch import ReadBatch


def _nothing() -> ReadBatch:
    return ReadBatch.of("", [], [])


@dataclass(frozen=True)
class Chunk:
    source: str
    position: Any = None  # JSON: how far the source is read once this chunk is taken in
    batch: Callable[[], ReadBatch] = _nothing  # merges and demultiplexes, so call it on a worker thread
    records: int = 0
    size: int = 0  # about how many bytes on disk it stands for
    problem: str | None = None  # why the source can't be read past this chunk
    note: str | None = None  # what was left out on purpose
    pause: bool = False  # the next chunk may be long in coming


def rounds_of(chunks: Iterable[Chunk]) -> Iterator[Iterator[Chunk]]:
    """The chunks up to each pause. Use each round up before taking the next."""

    def until_pause(chunk: Chunk | None) -> Iterator[Chunk]:
        while chunk:
            yield chunk
            chunk = None if chunk.pause else next(rest, None)

    rest = iter(chunks)
    return map(until_pause, rest)
