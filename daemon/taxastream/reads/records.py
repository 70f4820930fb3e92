"""Whole FASTQ, FASTA or BAM records, from a file that may stop in the middle of one."""

import codecs
import time
from pathlib import Path

from isal.isal_zlib import crc32

from taxastream.base.errors import InputError
from taxastream.reads import bam
from taxastream.reads.tail import Tail
from taxastream.reads.text import BARE_CR, CUT_SHORT, FASTA, FASTQ, LONGEST, NOT_READS, NOTHING, Records, split

BUFFER = 1 << 22  # bytes
LONGEST_LINE = 2 * LONGEST  # the rest of a line is dropped as it comes, which bounds memory
PATIENCE = 0.5  # seconds that whole records wait for a slow pipe to fill the buffer
BAM = bam.MAGIC[0]
EMPTY_DIGEST = (0, 0, 0)


class RecordFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.count = 0  # records taken
        self.digest = list(EMPTY_DIGEST)  # of those records: see chunk.Position
        self.paused = False  # the last records came early, since their pipe is slow
        self._tail: Tail | None = None
        self._buffer = bytearray()
        self._kind = 0  # the first byte of the format, once it is known
        self._bare_cr = False

    @property
    def whole(self) -> bool:
        """Whether nothing is missing from what has been read, though a last record may wait for the end."""
        waiting = self._buffer.strip() and self._kind != FASTA
        return not waiting and (self._tail is None or self._tail.whole)

    @property
    def bytes_read(self) -> int:
        return self._tail.offset if self._tail else 0

    @property
    def drained(self) -> bool:
        return self.whole and not self._buffer.strip()

    def was_replaced(self) -> bool:
        return self._tail is not None and self._tail.was_replaced()

    def peek(self, limit: int, final: bool) -> Records:
        """The next records, as far as they are whole. `final` says that the file won't grow."""
        try:
            return self._next(limit, final)
        except (InputError, OSError) as error:
            return NOTHING._replace(problem=getattr(error, "strerror", None) or str(error))

    def consume(self, records: Records) -> None:
        """Move past the records that `peek` gave last."""
        parts = records.headers.encode(), records.batch.bases.data, records.batch.qualities.data
        self.digest = list(map(crc32, parts, self.digest))
        self.count += len(records.batch)
        del self._buffer[: records.size]

    def _next(self, limit: int, final: bool) -> Records:
        tail = self._tail = self._tail or Tail(self.path)
        deadline = time.monotonic() + PATIENCE
        while True:
            self.paused = len(self._buffer) < BUFFER and not tail.keeps_up(deadline)
            if self.paused or len(self._buffer) >= BUFFER:
                if (records := self._split(limit)).batch or records.problem:
                    return records
                if len(self._buffer) > 3 * LONGEST_LINE and self._kind in (FASTQ, FASTA):
                    self._clip()
            try:
                block = tail.read()
            except InputError:
                if (records := self._split(limit)).batch:  # the damage will be met again once these are taken
                    return records
                raise
            if block:
                self._buffer += block.replace(b"\r", b"\n") if self._bare_cr else block
                continue
            records = self._split(limit, final and tail.whole)
            if final and not records.batch and not records.problem and not self.drained:
                raise InputError(CUT_SHORT if tail.whole else "the gzip file is cut short")
            return records

    def _split(self, limit: int, final: bool = False) -> Records:
        if not self._buffer or not (self._kind or self._find_kind()):
            return NOTHING
        if self._kind == BAM:
            return bam.split(self._buffer, limit)
        if not self.count and BARE_CR.match(self._buffer):
            self._buffer, self._bare_cr = self._buffer.replace(b"\r", b"\n"), True
        return split(self._buffer, self._kind, limit, final)

    def _find_kind(self) -> int:
        if self._buffer.startswith(bam.MAGIC):
            if (length := bam.header_length(self._buffer)) is not None:
                del self._buffer[:length]
                self._kind = BAM
        elif not bam.MAGIC.startswith(self._buffer) and not codecs.BOM_UTF8.startswith(self._buffer):
            self._buffer = self._buffer.removeprefix(codecs.BOM_UTF8).lstrip()
            if self._buffer.startswith(b"@HD\t"):
                raise InputError("this is SAM; turn it into reads with `samtools fastq -T '*'`")
            if self._buffer[:1] not in b"@>":
                raise InputError(NOT_READS)
            self._kind = self._buffer[0] if self._buffer else 0
        return self._kind

    def _clip(self) -> None:
        record = self._buffer.lstrip()
        if self._kind == FASTA:
            self._buffer = record[:LONGEST_LINE] + record[LONGEST_LINE:][-1:]
        else:
            self._buffer = bytearray(b"\n".join(line[:LONGEST_LINE] for line in record.split(b"\n")))
