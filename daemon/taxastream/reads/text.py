"""FASTQ and FASTA text, parsed straight into the arrays of a batch. An object for each read would cost more."""

import codecs
import re
from typing import Any, NamedTuple

import numpy as np
from numba import types

from taxastream.base.arrays import Bytes, Ints
from taxastream.base.jit import i64, kernel, step, u64
from taxastream.sequence.batch import NO_SAMPLE, ReadBatch

FASTQ, FASTA = b"@>"
LONGEST = 1 << 21  # bytes; a longer header or read is cut to this, which leaves a read that is still too long to call
NOT_READS = "this is not FASTQ, FASTA or unaligned BAM"
CUT_SHORT = "the record is cut short"
BARE_CR = re.compile(rb"[^\r\n]*+\r+[^\r\n]")  # the first line ends as on an old Mac

_NEWLINE, _SPACE, _PLUS, _COMMENT = b"\n +#"
_NONE, _CUT, _NO_AT, _NO_PLUS, _LENGTHS = range(5)
_PROBLEMS = (
    None,
    CUT_SHORT,
    "the header does not start with '@'",
    "the third line does not start with '+'; FASTQ must have four lines a record",
    "the sequence and the qualities differ in length",
)
_memcpy: Any = types.ExternalFunction("memcpy", types.intp(types.uintp, types.uintp, types.intp))
_memchr: Any = types.ExternalFunction("memchr", types.intp(types.uintp, types.int32, types.intp))


class Records(NamedTuple):
    batch: ReadBatch  # of no sample yet
    headers: str = ""  # each with a newline after it
    ends: Ints = np.zeros(0, np.int64)  # [record]: where it ends in the text
    problem: str | None = None  # what is wrong with the next record

    @property
    def size(self) -> int:
        return int(self.ends[-1]) if len(self.ends) else 0


NOTHING = Records(ReadBatch.of(NO_SAMPLE, [], []))


def parse(text: bytes) -> Records:
    """The records of a whole text, up to the first malformed one. Their `ends` count from the first record."""
    text = text.removeprefix(codecs.BOM_UTF8).lstrip()
    if not text or text[0] not in (FASTQ, FASTA):
        return NOTHING._replace(problem=NOT_READS if text else None)
    text = text.replace(b"\r", b"\n") if BARE_CR.match(text) else text
    return split(text, text[0], len(text) // 2 + 1, final=True)


def split(text: bytes | bytearray, kind: int, limit: int, final: bool) -> Records:
    """Up to `limit` whole records from the front. `final` says that the text ends here."""
    source = np.frombuffer(memoryview(text).toreadonly(), np.uint8)
    ids, headers, bases, qualities = (np.empty(len(text), np.uint8) for _ in range(4))
    offsets, ends = np.empty(limit + 1, np.int64), np.empty(limit, np.int64)
    count, ids_size, headers_size, problem = _split(source, kind, final, ids, headers, bases, qualities, offsets, ends)
    bases, qualities = _ascii(bases[: offsets[count]]), _ascii(qualities[: offsets[count] if kind == FASTQ else 0])
    names = _decoded(ids[:ids_size]).split("\n")[:-1]
    batch = ReadBatch(names, (NO_SAMPLE,), np.zeros(count, np.int32), offsets[: count + 1], bases, qualities)
    return Records(batch, _decoded(headers[:headers_size]), ends[:count], _PROBLEMS[problem])


def _ascii(letters: Bytes) -> Bytes:
    if letters.max(initial=0) > 127:
        letters[letters > 127] = ord("?")
    letters.flags.writeable = False
    return letters


def _decoded(text: Bytes) -> str:
    return str(text.data, errors="replace")


@step
def _line(text: Bytes, start: int) -> tuple[int, int]:
    """Where the line's content ends, and where the next line starts: past the text's end if there is no newline."""
    address = text.ctypes.data
    found = _memchr(address + u64(start), _NEWLINE, len(text) - start) if start < len(text) else 0
    end = stop = found - i64(address) if found else start if start > len(text) else len(text)
    while stop > start and text[u64(stop - 1)] <= _SPACE:
        stop -= 1
    return stop, end + 1


@step
def _past_blanks(text: Bytes, at: int) -> int:
    while at < len(text) and (text[u64(at)] == _SPACE or 9 <= text[u64(at)] <= 13):
        at += 1
    return at


@step
def copy(text: Bytes, start: int, length: int, out: Bytes, to: int) -> int:
    """Copy bytes, and give where they end in `out`. A loop would take longer to compile, and to run on a few."""
    if length > 0:
        out[to + length - 1] = text[start + length - 1]  # what a build with bounds checks can see
        _memcpy(out.ctypes.data + u64(to), text.ctypes.data + u64(start), length)
    return to + length


@kernel
def _split(
    text: Bytes,
    kind: int,
    final: bool,
    ids: Bytes,
    headers: Bytes,
    bases: Bytes,
    qualities: Bytes,
    offsets: Ints,
    ends: Ints,
) -> tuple[int, int, int, int]:
    """Parse into the arrays. Gives the count of records, their bytes in `ids` and `headers`, and the problem met."""
    count = taken = ids_size = headers_size = offsets[0] = problem = i64(0)
    for _ in range(len(ends)):
        start = _past_blanks(text, taken)
        if start == len(text):
            break
        header_end, at = _line(text, start)
        to, length = offsets[count], i64(0)
        if text[start] != kind:
            problem = _NO_AT
        elif kind == FASTA:
            while True:
                at = _past_blanks(text, at)
                if at >= len(text) or text[at] == FASTA:
                    break
                stop, following = _line(text, at)
                if text[at] != _COMMENT:
                    length = copy(text, at, min(stop - at, LONGEST - length), bases, to + length) - to
                at = following
            if at >= len(text) and not final:
                break
        else:
            stop, third = _line(text, at)
            fourth = _line(text, third)[1]
            last, following = _line(text, fourth)
            length, stated = min(stop - at, LONGEST), min(last - fourth, LONGEST)
            if third < len(text) and text[third] != _PLUS:
                problem = _NO_PLUS
            elif following > len(text) and not final:
                break
            elif fourth > len(text) or (following > len(text) and stated < length):
                problem = _CUT
            elif stated != length:
                problem = _LENGTHS
            else:
                copy(text, at, length, bases, to)
                copy(text, fourth, length, qualities, to)
            at = following
        if problem:
            break
        start = min(_past_blanks(text, start + 1), header_end)
        header_length, id_length = min(header_end - start, LONGEST), 0
        while id_length < header_length and text[u64(start + id_length)] > _SPACE:
            id_length += 1
        ids_size = copy(text, start, id_length, ids, ids_size) + 1
        headers_size = copy(text, start, header_length, headers, headers_size) + 1
        ids[ids_size - 1] = headers[headers_size - 1] = _NEWLINE
        ends[count] = taken = min(at, len(text))
        count += 1
        offsets[count] = to + length
    return count, ids_size, headers_size, problem
