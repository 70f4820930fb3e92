"""A message on the calls or samples topic: a line of JSON, then sections of bytes. See docs/kafka-messages.md."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from taxastream.base.arrays import Bools, Floats
from taxastream.base.errors import InputError
from taxastream.classify.calls import Calls, Reason, Status
from taxastream.cluster.clusters import Change
from taxastream.cluster.consensus import Consensus
from taxastream.kafka.deduplicator import Span
from taxastream.sequence.alphabet import encode, letters
from taxastream.sequence.batch import ReadBatch
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream.sequence.taxonomy import Taxonomy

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


@dataclass(frozen=True)
class Called:
    """Reads with their calls."""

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


class Update(NamedTuple):
    """Changes in a sample's clusters. The times are those of messages on the samples topic."""

    sample: str
    origin: float  # of the first message that these clusters had
    produced: float = 0  # of the latest that they have taken
    reads: int = 0  # that they have taken
    final: int = 0  # where the changes finish the sample: its reads, with those that wait for their turn
    changes: Sequence[Change] = ()

    def json(self) -> str:
        return json.dumps(self, default=_plain)


@dataclass(frozen=True)
class CallsMessage:
    run: str | None  # None if it concerns every run
    called: Called | None
    problems: dict[str, str]  # reads that were rejected or lost, by where they were
    updates: list[Update]
    survey_id: str  # a digest of the library, sheets and watchlist under which the updates were made


class Encoder:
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
        head = {"reads": len(batch), "samples": batch.samples, "spans": called.spans, **called.versions}
        return _message(run, sections, head | ({"passed_on": True} if called.passed_on else {}))


def encode_problem(run: str | None, where: str, text: str) -> bytes:
    return _message(run, {}, {"reads": 0, "problems": {where: text}})


def encode_updates(run: str, survey_id: str, updates: Sequence[str]) -> bytes:
    """Each as its JSON."""
    return _message(run, {"updates": "\n".join(updates).encode()}, {"reads": 0, "survey": survey_id})


def _plain(value: Any) -> Any:
    if isinstance(value, Consensus):
        stretches = [(each.start, each.stop, each.step) for each in value.stretches]
        return vars(value) | {"frame": letters(value.frame), "stretches": stretches}
    return value.item()  # one of NumPy's numbers


def _message(run: str | None, sections: Mapping[str, bytes | memoryview], facts: Mapping[str, Any]) -> bytes:
    sizes = [(name, len(section)) for name, section in sections.items()]
    head = {"format": FORMAT, "version": VERSION, "run": run, **facts, "sections": sizes}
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
        updates = [_update(*json.loads(line)) for line in bytes(sections.get("updates", b"")).splitlines()]
        called = _called(head, sections) if head["reads"] else None
        return CallsMessage(run, called, problems, updates, head.get("survey", ""))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise MalformedError(f"not a {FORMAT} message: {error}") from error


def _update(sample: str, origin: float, produced: float, reads: int, final: int, changes: list[Any]) -> Update:
    known = [
        Change(taxon_id, int(size), fields and _consensus(fields), into) for taxon_id, size, fields, into in changes
    ]
    return Update(str(sample), float(origin), float(produced), int(reads), int(final), known)


def _consensus(fields: dict[str, Any]) -> Consensus:
    fields.update(
        frame=encode(fields["frame"]).reshape(PROFILE_LENGTH),
        loose=tuple(fields["loose"]),
        stretches=[range(*each) for each in fields["stretches"]],
    )
    return Consensus(**fields)


def _called(head: dict[str, Any], sections: dict[str, memoryview]) -> Called:
    reads, sequences = head["reads"], "bases" in sections
    # Copies are aligned and writable like the classifier's own arrays, so the same compiled kernels take them.
    calls = Calls(**{name: np.frombuffer(sections[name], kind, reads).copy() for name, kind in COLUMNS.items()})
    sample_of = np.frombuffer(sections["sample"], "<i4", reads).copy()
    offsets = np.zeros(reads + 1, np.int64)
    errors = np.frombuffer(sections["error"], "<f4", reads).copy()
    np.cumsum(np.frombuffer(sections["length"], "<u4", reads), out=offsets[1:])
    bases, qualities = (np.frombuffer(sections.get(name, b""), np.uint8) for name in ("bases", "qualities"))
    ids, spans = str(sections["ids"], "utf-8").split("\n"), [_span(*span) for span in head["spans"]]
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
    versions = {name: head[name] for name in ("model", "library")}
    return Called(batch, calls, errors, spans, versions, sequences, head.get("passed_on", False))


def _span(source: str, start: int, stop: int, reads: int, after: list[Any] | None) -> Span:
    return Span(source, start, stop, reads, (after[0], after[1]) if after else None)
