"""A stretch of reads from one source, and the position from which that source can be resumed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from taxastream.reads.folder import Stamp
from taxastream.reads.text import NOTHING
from taxastream.sequence.batch import ReadBatch


class Position(TypedDict):
    """How far a source is read. A run stores this very JSON, so its keys and lists are a format."""

    records: int  # taken from each of its files
    digests: list[list[int]]  # for each file, the CRC-32s of those records' headers, bases and qualities
    stamps: list[Stamp | None] | None  # of each file, once all are read to their end; a pipe has none
    apart: NotRequired[bool]  # an earlier run had its barcode too, so its sample's name starts with its run


@dataclass(frozen=True)
class Chunk:
    source: str
    position: Position | None = None  # after this chunk
    batch: Callable[[], ReadBatch] = lambda: NOTHING.batch  # merges and demultiplexes, so call it on a worker thread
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
