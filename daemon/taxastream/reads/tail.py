"""The content of a file that may be gzipped and may still grow."""

import io
import select
import sys
import time
from pathlib import Path
from typing import cast

from isal.igzip_lib import DECOMP_GZIP, IgzipDecompressor, IsalError

from taxastream.base.errors import InputError

STDIN = Path("-")
GZIP_MAGIC = b"\x1f\x8b"
BLOCK, REMEMBERED = 1 << 18, 1 << 10  # bytes


class Tail:
    """Reads a file in blocks, inflating them itself: xopen can't go on in a gzip file that has grown past its end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = 0
        self._raw = b""  # read, and not yet inflated
        self._gzipped: bool | None = None
        self._member: IgzipDecompressor | None = None
        self._damage = ""
        self._last = b""  # the end of what was read
        # A pipe can be opened only once. A file is opened for each block, which makes a share show what is new.
        pipe = sys.stdin.buffer if path == STDIN else None if path.is_file() else path.open("rb")
        self._pipe = cast(io.BufferedReader | None, pipe)

    @property
    def whole(self) -> bool:
        """Whether the file could end here."""
        return self._member is None and not self._raw

    def keeps_up(self, deadline: float) -> bool:
        """Whether more comes before this time. Only a pipe can be slow, and Windows can't ask one."""
        if not self._pipe or sys.platform == "win32" or self._raw or (self._member and not self._member.needs_input):
            return True
        return (left := deadline - time.monotonic()) > 0 and bool(select.select([self._pipe], [], [], left)[0])

    def was_replaced(self) -> bool:
        """Whether the file has changed other than by growing."""
        if self._pipe:
            return False
        try:
            return self._read_at(self.offset - len(self._last), len(self._last)) != self._last
        except OSError:
            return True

    def read(self) -> bytes:
        """The next block, or nothing if there is no more for now."""
        while not self._damage:
            if self._member is None or self._member.needs_input:
                self._raw = self._raw if len(self._raw) >= len(GZIP_MAGIC) else self._raw + self._read_raw()
                if self._gzipped is None and self._raw not in (b"", GZIP_MAGIC[:1]):
                    self._gzipped = self._raw.startswith(GZIP_MAGIC)
                if not self._raw or self._gzipped is None:
                    return b""
            raw, self._raw = self._raw, b""
            if block := self._inflate(raw) if self._gzipped else raw:
                return block
        raise InputError(f"the gzip data is damaged ({self._damage})")

    def _read_raw(self) -> bytes:
        raw = self._pipe.read1(BLOCK) if self._pipe else self._read_at(self.offset, BLOCK)
        self.offset, self._last = self.offset + len(raw), raw[-REMEMBERED:] or self._last
        return raw

    def _read_at(self, offset: int, size: int) -> bytes:
        with self.path.open("rb", buffering=0) as file:
            file.seek(offset)
            return file.read(size)

    def _inflate(self, raw: bytes) -> bytes:
        member = self._member = self._member or IgzipDecompressor(DECOMP_GZIP)
        try:
            block = member.decompress(raw, BLOCK)
        except IsalError as error:  # type: ignore[misc]  # isal's stubs declare it as an instance
            self._damage = str(error)
            return b""
        if member.eof:
            self._raw, self._member = member.unused_data, None
        return block
