"""A message on the reads topic: FASTQ or FASTA text, keyed by its sample."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from crc32c import crc32c

from taxastream.base.arrays import Ints
from taxastream.base.errors import InputError
from taxastream.kafka.deduplicator import Span
from taxastream.reads.headers import DUPLEX_PARENT, Sampler, without_duplex_parents
from taxastream.reads.layout import Origin
from taxastream.reads.samples import SampleSheet
from taxastream.reads.text import parse
from taxastream.sequence.batch import ReadBatch

UNNAMED_RUN = "default"
UNNAMED_SAMPLE = "reads"
MESSAGE_BYTES = 900 << 10  # what the feeder aims for: just under a broker's default limit
MAX_BYTES = 16 << 20
MAX_READS = 100_000
MAX_NAME_BYTES = 1_000

_NUMBERED = re.compile(rb"taxastream/([0-9a-f]{32})/(\d{1,15})")

Item = TypeVar("Item")


class Reads(NamedTuple):
    run: str
    batch: ReadBatch
    spans: list[Span]


def decode(message: Any, topic_id: str) -> Reads:
    """The reads in one of aiokafka's records."""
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
    elif numbered := _numbered(batch_id):
        span = Span(*numbered, numbered[1] + len(batch), len(batch), _numbered(headers.get("after") or b""))
    else:  # a producer that uses an id again for other reads must not lose them
        span = Span(digest(batch_id, message.key, len(value), crc32c(value)), 0, 1, len(batch))
    if len(batch.samples) < 2 or not batch:
        return Reads(run_of(message), batch, [span])
    # Its samples go separate ways, so each read needs a number of its own.
    fields = f"source={span.source!a}, start={span.start}, stop={span.stop}, reads={span.reads}, after={span.after!a}"
    source = _hash(f"(Span({fields}),)")  # this very text, since the digest is stored
    return Reads(run_of(message), batch, [Span(source, at, at + n, n) for at, n in _stretches(batch.sample_of)])


def kind_of(message: Any) -> tuple[object, ...]:
    return message.key, message.partition, message.headers, (message.value or b"")[:1]


def decode_singles(messages: Sequence[Any], topic_id: str) -> Reads | None:
    """Messages of one kind, parsed as one text, if each holds one plain read. That saves 40 microseconds a message."""
    first = messages[0]
    if len(messages) < 2 or first.key is None or "batch_id" in dict(first.headers):
        return None
    texts = [(message.value or b"").rstrip(b"\n") + b"\n" for message in messages]
    records = parse(b"".join(texts))
    if records.ends.tolist() != list(accumulate(map(len, texts))) or DUPLEX_PARENT in records.headers:
        return None
    try:
        run, batch = run_of(first), replace(records.batch, samples=[_name(first.key, "key")])
    except InputError:
        return None
    source, offsets = f"{topic_id}/{first.partition}", np.array([message.offset for message in messages])
    stretches = _stretches(offsets - np.arange(len(offsets)))
    return Reads(run, batch, [Span(source, messages[at].offset, messages[at].offset + n, n) for at, n in stretches])


def run_of(message: Any) -> str:
    return _name(dict(message.headers).get("run") or b"", "header run") or UNNAMED_RUN


def digest(*parts: object) -> str:
    """Of plain values alone, since digests are stored and a class's name may change."""
    return _hash(ascii(parts))


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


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
    return ((b"".join(some), len(some)) for some in gathered(texts, len))


def gathered(items: Iterable[Item], size: Callable[[Item], int], limit: int = MESSAGE_BYTES) -> Iterator[list[Item]]:
    """Small items together, up to this many bytes."""
    some, total = list[Item](), 0
    for item in items:
        total += size(item)
        if some and total > limit:
            yield some
            some, total = [], size(item)
        some.append(item)
    if some:
        yield some


def _stretches(values: Ints) -> list[tuple[int, int]]:
    """Where each stretch of equal values starts, and its length."""
    edges = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
    return [(start, stop - start) for start, stop in pairwise(edges)]


def _numbered(batch_id: bytes) -> tuple[str, int] | None:
    match = _NUMBERED.fullmatch(batch_id)
    return (match[1].decode(), int(match[2])) if match else None


def _name(name: bytes, what: str) -> str:
    if len(name) > MAX_NAME_BYTES:
        raise InputError(f"the {what} is over the limit of {MAX_NAME_BYTES:,} bytes")
    return name.decode(errors="backslashreplace")
