"""A message on the reads topic: FASTQ or FASTA text, keyed by its sample."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from crc32c import crc32c

from taxastream.errors import InputError
from taxastream.reads.batch import ReadBatch
from taxastream.reads.headers import DUPLEX_PARENT, Sampler, without_duplex_parents
from taxastream.reads.layout import Origin
from taxastream.reads.samples import SampleSheet
from taxastream.reads.text import parse
from taxastream.stream.ledger import Span

UNNAMED_RUN = "default"
UNNAMED_SAMPLE = "reads"
MESSAGE_BYTES = 900 << 10  # what the feeder aims for: a whole batch, yet under a broker's default limit
MAX_BYTES = 16 << 20
MAX_READS = 100_000
MAX_NAME_BYTES = 1_000

_NUMBERED = re.compile(rb"taxastream/([0-9a-f]{32})/(\d{1,15})")


class Reads(NamedTuple):
    run: str
    batch: ReadBatch
    span: Span


def decode(message: Any, topic_id: str) -> Reads:
    """`message` is one of aiokafka's records."""
    value, headers = message.value or b"", dict(message.headers)
    if len(value) > MAX_BYTES:
        raise InputError(f"the message is over the limit of {MAX_BYTES >> 20} MB")
    records = parse(value)
    batch, problem = records.batch, records.problem
    if problem or not batch:
        raise InputError(f"record {len(batch) + 1:,}: {problem}" if problem else "the message holds no reads")
    if len(batch) > MAX_READS:
        raise InputError(f"the message is over the limit of {MAX_READS:,} reads")
    if message.key is None:
        batch = Sampler(Origin(UNNAMED_SAMPLE), SampleSheet())(records)
    else:
        batch = replace(batch, samples=[_name(message.key, "key")])
    if DUPLEX_PARENT in records.headers:
        batch = without_duplex_parents(batch, records.headers)

    if not (batch_id := headers.get("batch_id")):
        span = Span(f"{topic_id}/{message.partition}", message.offset, message.offset + 1, len(batch))
    elif numbered := _NUMBERED.fullmatch(batch_id):
        span = Span(numbered[1].decode(), int(numbered[2]), int(numbered[2]) + len(batch), len(batch))
    else:  # a producer that uses an id again for other reads must not lose them
        span = Span(digest(batch_id, message.key, len(value), crc32c(value)), 0, 1, len(batch))
    return Reads(run_of(message), batch, span)


def run_of(message: Any) -> str:
    return _name(dict(message.headers).get("run") or b"", "header run") or UNNAMED_RUN


def digest(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


def batch_id(source: str, start: int) -> bytes:
    """Says that a message holds the reads of `source` from number `start` on, however they were cut into messages."""
    return f"taxastream/{source}/{start}".encode()


def encode(batch: ReadBatch, rows: Sequence[int]) -> Iterator[tuple[bytes, int]]:
    """These reads as the values of messages, each with its number of reads."""
    bases, qualities, offsets = batch.bases.tobytes(), batch.qualities.tobytes(), batch.offsets.tolist()
    reads = [(batch.ids[row].encode(errors="replace"), slice(offsets[row], offsets[row + 1])) for row in rows]
    if qualities:
        texts = [b"@%b\n%b\n+\n%b\n" % (name, bases[span], qualities[span]) for name, span in reads]
    else:
        texts = [b">%b\n%b\n" % (name, bases[span]) for name, span in reads]
    ends, start = np.cumsum(list(map(len, texts))), 0
    while start < len(texts):
        limit = ends[start] - len(texts[start]) + MESSAGE_BYTES
        stop = max(start + 1, int(ends.searchsorted(limit, "right")))
        yield b"".join(texts[start:stop]), stop - start
        start = stop


def _name(name: bytes, what: str) -> str:
    if len(name) > MAX_NAME_BYTES:
        raise InputError(f"the {what} is over the limit of {MAX_NAME_BYTES:,} bytes")
    return name.decode(errors="backslashreplace")
