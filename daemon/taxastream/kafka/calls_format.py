"""A message on the calls or samples topic: a line of JSON, then sections of bytes. See docs/kafka-messages.md."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from taxastream.base.arrays import Bools, Floats
from taxastream.base.errors import InputError
from taxastream.classify.calls import Calls, Reason, Status
from taxastream.kafka.deduplicator import Span
from taxastream.kafka.reads_format import digest
from taxastream.kafka.updates_format import Update, decode_update
from taxastream.sequence.batch import ReadBatch
from taxastream.sequence.taxonomy import Taxonomy
from taxastream.store.codecs import AsList
from taxastream.store.identity import LATER_PARTS, Identity

FORMAT, VERSION = "taxastream.calls", 1
COLUMNS = {
    "status": "u1",
    "reason": "u1",
    "taxon": "<i4",
    "confidence": "<f4",
    "novelty": "<f4",
    "nearest": "<i4",
    "similarity": "<f4",
    "identity": "<f4",
}
SPAN = AsList(Span, "source", "start", "stop", "reads", "after")


@dataclass(frozen=True)
class Called:
    """Reads with their calls, as a message holds them."""

    batch: ReadBatch  # without bases and qualities unless `sequences` is true
    calls: Calls
    errors: Floats  # as the qualities state them
    spans: list[Span]  # where the reads came from, in their order
    versions: dict[str, str]  # of the model and library that made the calls
    sequences: bool
    passed_on: bool = False  # from one partition of the samples topic to another

    def only(self, kept: Bools) -> Self:
        """These reads and their samples. The spans are left as they are."""
        if kept.all():
            return self
        batch = self.batch.only(kept)
        present, sample_of = np.unique(batch.sample_of, return_inverse=True)
        batch = replace(batch, samples=[batch.samples[each] for each in present], sample_of=sample_of.astype(np.int32))
        calls = Calls(**{name: column[kept] for name, column in vars(self.calls).items()})
        return replace(self, batch=batch, calls=calls, errors=self.errors[kept])


@dataclass(frozen=True)
class CallsMessage:
    run: str | None  # None if it concerns every run
    called: Called | None
    problems: dict[str, str]  # reads that were rejected or lost, by where they were
    updates: list[Update]
    made_with: dict[str, str]  # of the updates: see `survey_versions`


class Encoder:
    """Makes messages of calls, with the names of one library."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self._line = lru_cache(1 << 17)(lambda taxon: "\t".join((str(taxon), *taxonomy.lineage(taxon))).encode())

    def calls(self, run: str, called: Called) -> bytes:
        batch, calls = called.batch, called.calls
        arrays = {name: np.ascontiguousarray(getattr(calls, name), kind) for name, kind in COLUMNS.items()}
        arrays["error"] = np.ascontiguousarray(called.errors, "<f4")
        arrays["sample"] = np.ascontiguousarray(batch.sample_of, "<i4")
        arrays["length"] = np.diff(batch.offsets).astype("<u4")
        if called.sequences:
            arrays |= {"bases": batch.bases, "qualities": batch.qualities}
        sections: dict[str, bytes | memoryview] = {name: array.view(np.uint8).data for name, array in arrays.items()}
        sections["ids"] = "\n".join(batch.ids).encode()
        sections["taxa"] = b"\n".join(map(self._line, set(calls.taxon.tolist())))
        head = {
            "reads": len(batch),
            "samples": batch.samples,
            "spans": list(map(SPAN.encode, called.spans)),
            **called.versions,
        }
        return _message(run, sections, head | ({"passed_on": True} if called.passed_on else {}))


def encode_problem(run: str | None, where: str, text: str) -> bytes:
    return _message(run, {}, {"reads": 0, "problems": {where: text}})


def encode_updates(run: str, made_with: Mapping[str, str], updates: Sequence[str]) -> bytes:
    """A message of updates, each as `encode_update` gives it."""
    return _message(run, {"updates": "\n".join(updates).encode()}, {"reads": 0, **made_with})


def _message(run: str | None, sections: Mapping[str, bytes | memoryview], fields: Mapping[str, Any]) -> bytes:
    sizes = [(name, len(section)) for name, section in sections.items()]
    head = {"format": FORMAT, "version": VERSION, "run": run, **fields, "sections": sizes}
    return b"".join([json.dumps(head).encode(), b"\n", *sections.values()])


class MalformedError(InputError):
    """The message can be passed over, unlike a sound one from a later release."""


def decode(value: bytes) -> CallsMessage:
    try:
        at = value.index(b"\n") + 1
        head = json.loads(value[:at])
        if head["format"] != FORMAT:
            raise ValueError(f"its format is {head['format']}")
        if head["version"] != VERSION:
            raise InputError(f"a message has version {head['version']} of {FORMAT}: upgrade this worker")
        sections, view = {}, memoryview(value)
        for name, size in head["sections"]:
            sections[name], at = view[at : at + size], at + size
        if at != len(value):
            raise ValueError("its length is not that of its sections")
        run = None if head["run"] is None else str(head["run"])
        problems = {str(where): str(text) for where, text in head.get("problems", {}).items()}
        updates = [decode_update(line) for line in bytes(sections.get("updates", b"")).splitlines()]
        called = _called(head, sections) if head["reads"] else None
        return CallsMessage(run, called, problems, updates, _picked(head, "survey", *LATER_PARTS))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise MalformedError(f"not a {FORMAT} message: {error}") from error


def survey_versions(identity: Identity) -> dict[str, str]:
    """What updates say of the identity under which they were made. `survey` covers the parts that format 1 knew."""
    first = {name: identity[name] for name in ("model", "library", "--calls-only", "sample sheets", "watchlist")}
    return {"survey": digest(first)} | _picked(identity, *LATER_PARTS)


def _picked(fields: Mapping[str, Any], *names: str) -> dict[str, str]:
    return {name: fields[name] for name in names if name in fields}


def _called(head: dict[str, Any], sections: dict[str, memoryview]) -> Called:
    reads, sequences = head["reads"], "bases" in sections
    # Copies are aligned and writable like the classifier's own arrays, so the same compiled kernels take them.
    calls = Calls(**{name: np.frombuffer(sections[name], kind, reads).copy() for name, kind in COLUMNS.items()})
    sample_of = np.frombuffer(sections["sample"], "<i4", reads).copy()
    offsets = np.zeros(reads + 1, np.int64)
    errors = np.frombuffer(sections["error"], "<f4", reads).copy()
    np.cumsum(np.frombuffer(sections["length"], "<u4", reads), out=offsets[1:])
    bases, qualities = (np.frombuffer(sections.get(name, b""), np.uint8) for name in ("bases", "qualities"))
    ids, spans = str(sections["ids"], "utf-8").split("\n"), list(map(SPAN.decode, head["spans"]))
    spans = [span._replace(after=(span.after[0], span.after[1]) if span.after else None) for span in spans]
    if not (
        len(ids) == reads == sum(span.reads for span in spans)
        and min(span.reads for span in spans) > 0
        and len(bases) == offsets[-1] * sequences
        and len(qualities) in (0, len(bases))
        and 0 <= sample_of.min() <= sample_of.max() < len(head["samples"])
        and calls.status.max() < len(Status)
        and calls.reason.max() < len(Reason)
    ):
        raise ValueError("its sections don't agree")
    batch = ReadBatch(ids, head["samples"], sample_of, offsets, bases, qualities)
    versions = {"model": head["model"], "library": head["library"]} | _picked(head, *LATER_PARTS)
    return Called(batch, calls, errors, spans, versions, sequences, head.get("passed_on", False))
