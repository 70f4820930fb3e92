"""A source of reads: one file, or one pair of mate files."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from taxastream.reads.chunk import Chunk, Position
from taxastream.reads.folder import Stamp, stamp
from taxastream.reads.headers import Sampler, without_duplex_parents
from taxastream.reads.pairs import merge
from taxastream.reads.records import EMPTY_DIGEST, RecordFile
from taxastream.reads.tail import STDIN
from taxastream.reads.text import Records
from taxastream.sequence.batch import ReadBatch

BATCH = 2048  # records; the tables of each stage then stay in the cache for long enough
DUPLEX_NOTE = "the simplex parents of duplex reads are left out, so that each molecule counts once"


def matching_mates(first: ReadBatch, second: ReadBatch) -> int:
    """How many reads at the front have their mate's id, but for a last 1, 2 or 3 as in `/1` and `/2`."""
    if first.ids != second.ids:
        for at, (one, other) in enumerate(zip(first.ids, second.ids, strict=True)):
            if one != other and not (one[:-1] == other[:-1] and one[-1:] in "123" and other[-1:] in "123"):
                return at
    return len(first)


class Source:
    """Gives the records after its `position` as chunks, and moves that position on."""

    def __init__(
        self, name: str, paths: Sequence[Path], sampler: Sampler, finish: Callable[[ReadBatch], ReadBatch]
    ) -> None:
        self.name, self.paths = name, paths
        self.position: Position = {"records": 0, "digests": [list(EMPTY_DIGEST) for _ in paths], "stamps": None}
        self._sampler, self._finish = sampler, finish
        self._files: list[RecordFile] = []
        self._problem: str | None = None
        self._bytes = 0

    @property
    def whole(self) -> bool:
        return not self._problem and all(file.whole for file in self._files)

    def stamps(self) -> list[Stamp | None]:
        return [stamp(path) if path.is_file() and path != STDIN else None for path in self.paths]

    def verify(self, stamps: list[Stamp | None]) -> str | None:
        """Read up to the position again, if the files may have changed, and say so if their content has."""
        if self._files or self._is_done(stamps):
            return None
        self._files, records = [RecordFile(path) for path in self.paths], self.position["records"]
        while (left := records - self._files[0].count) and (mates := self._take(min(left, BATCH), final=True)):
            self._sampler(mates[0])
        if [file.digest for file in self._files] != self.position["digests"]:
            self._problem = f"it no longer starts with the {records:,} records that were read from it"
            return self._problem
        return None

    def _is_done(self, stamps: list[Stamp | None]) -> bool:
        return stamps == self.position["stamps"] and None not in stamps

    def read(self, final: bool) -> Iterator[Chunk]:
        """The new records, as chunks. `final` says that the files won't grow."""
        stamps = self.stamps()  # before reading, so that what is written meanwhile counts as a change
        if self._is_done(stamps) and not self._problem:
            return
        # A file with a problem may have been mended since, or be a copy that is filled in out of order.
        if self._problem or any(file.was_replaced() for file in self._files):
            self._files, self._problem = [], None
            self.position = self.position | {"stamps": None}
        self.verify(stamps)
        while chunk := self._next(final):
            yield chunk
        if not self._problem and all(file.drained for file in self._files):
            self._advance(self.position["records"], stamps)
        yield self._chunk(problem=self._problem)

    def _next(self, final: bool) -> Chunk | None:
        if not (mates := self._take(BATCH, final, ending=final)):
            return None
        self._advance(self._files[0].count, None)
        batch = self._sampler(mates[0])
        kept = without_duplex_parents(batch, mates[0].headers) if len(mates) == 1 else batch
        note = DUPLEX_NOTE if len(kept) < len(batch) else self._sampler.note
        prepare = partial(self._prepare, kept, *(each.batch for each in mates[1:]))
        return self._chunk(records=len(kept), batch=prepare, note=note, pause=any(file.paused for file in self._files))

    def _advance(self, records: int, stamps: list[Stamp | None] | None) -> None:
        digests = [file.digest for file in self._files]
        self.position = self.position | {"records": records, "digests": digests, "stamps": stamps}

    def _chunk(self, **content: Any) -> Chunk:
        before, self._bytes = self._bytes, sum(file.bytes_read for file in self._files)
        return Chunk(self.name, self.position, size=self._bytes - before, **content)

    def _take(self, limit: int, final: bool, ending: bool = False) -> list[Records]:
        """The same number of records from each file, or none. With `ending`, a mate that has no more is a problem."""
        if self._problem:
            return []
        mates = [file.peek(limit, final) for file in self._files]
        counts = [len(records.batch) for records in mates]
        count, taken = min(counts), self._files[0].count
        for file, records in zip(self._files, mates, strict=True):
            if records.problem and len(records.batch) == count:
                where = f"{file.path.name}, record" if len(mates) > 1 else "record"
                self._problem = f"{where} {taken + count + 1:,}: {records.problem}"
        if ending and any(counts) and not count and not self._problem:
            self._problem = f"{self.paths[counts.index(0)].name} ends after {taken:,} records, before its mate does"
        if 0 < count < max(counts):
            mates = [file.peek(count, final) for file in self._files]
        if count and len(mates) > 1 and (matched := matching_mates(mates[0].batch, mates[1].batch)) < count:
            self._problem = f"record {taken + matched + 1:,}: its mate in {self.paths[1].name} has another id"
            count, mates = matched, [file.peek(matched, final) for file in self._files] if matched else []
        if not count:
            return []
        for file, records in zip(self._files, mates, strict=True):
            file.consume(records)
        return mates

    def _prepare(self, batch: ReadBatch, mates: ReadBatch | None = None) -> ReadBatch:
        return self._finish(batch if mates is None else merge(batch, mates))
