"""Unaligned BAM. dnaio reads the records; this finds where they end, and the tags, which it does not give."""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from itertools import pairwise

import numpy as np

from taxastream.base.errors import InputError
from taxastream.reads.text import Records
from taxastream.sequence.batch import NO_SAMPLE, ReadBatch

MAGIC = b"BAM\1"
END_OF_FILE = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")  # SAM specification, 4.1.2
MAX_RECORD = 1 << 28  # bytes
HIGHEST = ord("~")  # of the qualities
FIXED = 36  # bytes of a record before its name

_SIZES = struct.Struct("<12xB3xH2xI")  # of a record's name, its CIGAR and its sequence
_NUMBERS = {b"c": "b", b"C": "B", b"s": "h", b"S": "H", b"i": "i", b"I": "I", b"f": "f"}
_WANTED = b"BC|al|RG|dx"
_SCALAR = rb"(?:[AcC].|[sS]..|[iIf]....|[ZH][^\0]*\0)"
_NEXT_TAG = re.compile(rb"(?:(?!%b)..%b)*+(..)(%b|B.....)" % (_WANTED, _SCALAR, _SCALAR), re.DOTALL)


def header_length(data: bytearray) -> int | None:
    """None while the header is not whole."""
    if len(data) < 8:
        return None
    length = 12 + _size(data, 4)
    if len(data) < length:
        return None
    if _size(data, length - 4):
        raise InputError("this BAM file is aligned; turn it into reads with `samtools fastq`")
    return length


def split(data: bytearray, limit: int) -> Records:
    """Up to `limit` whole records from the front, with their tags in the header, as Dorado writes them in FASTQ."""
    import dnaio

    starts, problem = [0], None
    try:
        while len(starts) <= limit and (end := starts[-1] + 4 + _size(data, starts[-1])) <= len(data):
            starts.append(end)
    except InputError as error:
        problem = str(error)
    text, headers = bytes(memoryview(data)[: starts[-1]]), []
    records: list[dnaio.SequenceRecord] = []
    try:
        for start, end in pairwise(starts):  # dnaio trusts these sizes
            name, cigar, bases = _SIZES.unpack_from(text, start)
            if not name or (tags := start + FIXED + name + 4 * cigar + (bases + 1) // 2 + bases) > end:
                raise ValueError("its fields are longer than it is")
            headers.append("".join(_tags(text, tags, end)))
    except (ValueError, KeyError, struct.error) as error:
        problem = f"the record is malformed ({error})"
    try:
        records.extend(dnaio.BamReader(BytesIO(text[: starts[len(headers)]]), with_header=False))
    except NotImplementedError:
        problem = "this BAM record is aligned or paired; turn the file into reads with `samtools fastq`"
    except ValueError as error:
        problem = f"the record is malformed ({error})"
    ids, qualities = [record.id for record in records], [record.qualities or "" for record in records]
    sequences = [record.sequence for record in records]
    stated = list(map(len, qualities)) == list(map(len, sequences))
    batch = ReadBatch.of(NO_SAMPLE, ids, sequences, qualities if stated else ())
    if batch.qualities.max(initial=0) > HIGHEST:  # dnaio lets them pass
        batch = replace(batch, qualities=np.frombuffer(batch.qualities.clip(max=HIGHEST).tobytes(), np.uint8))
    lines = "".join([(name + tags).replace("\n", " ") + "\n" for name, tags in zip(ids, headers, strict=False)])
    return Records(batch, lines, np.array(starts[1 : len(records) + 1], np.int64), problem)


def _tags(data: bytes, start: int, end: int) -> Iterator[str]:
    while match := _NEXT_TAG.match(data, start, end):
        name, kind, value, start = match[1].decode("ascii"), match[2][:1], match[2][1:], match.end()
        if kind == b"B":
            start += struct.calcsize(_NUMBERS[value[:1]]) * int.from_bytes(value[1:], "little")
        elif kind == b"Z":
            yield f"\t{name}:Z:{value[:-1].decode(errors='replace')}"
        elif kind in _NUMBERS:
            yield f"\t{name}:i:{struct.unpack('<' + _NUMBERS[kind], value)[0]}"


def _size(data: bytes | bytearray, at: int) -> int:
    size = int.from_bytes(data[at : at + 4], "little")
    if size > MAX_RECORD:
        raise InputError(f"a BAM record of {size:,} bytes is over the limit of {MAX_RECORD:,}")
    return size
