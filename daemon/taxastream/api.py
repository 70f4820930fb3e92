"""The Python API: open a library, classify sequences, read a finished run. Import these names from `taxastream`."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, repeat
from pathlib import Path
from typing import Any, Literal

from taxastream.base.errors import InputError, SettingError
from taxastream.base.tsv import read_table
from taxastream.classify.calls import REASON_LABELS, STATUS_LABELS
from taxastream.classify.classifier import Classifier
from taxastream.reads.source import BATCH
from taxastream.sequence.batch import ReadBatch
from taxastream.sequence.taxonomy import RANKS, deepest_name
from taxastream.store.alerts import ALERT
from taxastream.store.results import HAPLOTYPE_COLUMNS, SUMMARY_FORMAT, Results, number
from taxastream.survey.alerts import Alert

__all__ = ["Alert", "Call", "Haplotype", "Library", "Read", "Run", "Taxon", "open_library", "read_run"]

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class _Named:
    status: str  # known, ambiguous, novel, off_target or unusable; for a taxon also artefact
    lineage: dict[str, str]  # by rank, from phylum to species; empty where no name is safe
    nearest: str  # the name of the nearest reference
    similarity: float | None  # the cosine to the mean features of `nearest`
    identity: float | None  # percent; None also where the library holds no sequences

    @property
    def name(self) -> str:
        """The deepest name in the lineage."""
        return deepest_name(self.lineage.values())


@dataclass(frozen=True, slots=True)
class Call(_Named):
    """What a library says of one sequence."""

    reason: str  # why it is off target or unusable
    confidence: float | None  # the probability that `name` is right
    novelty: float | None  # the probability that the library has nothing within 3% of it


@dataclass(frozen=True, slots=True)
class Read(_Named):
    """A row of reads.tsv."""

    id: str
    sample: str
    reason: str


@dataclass(frozen=True, slots=True)
class Taxon(_Named):
    """A row of taxa.tsv, with its barcode."""

    id: str
    sample: str
    reads: int
    flags: tuple[str, ...]
    consensus: str


@dataclass(frozen=True, slots=True)
class Haplotype:
    """A row of haplotypes.tsv: an exact sequence in one sample."""

    id: str  # a digest of the sequence, so the same in every run
    sample: str
    taxon_id: str
    reads: int
    species: str  # empty where no name is safe
    sequence: str


class Library:
    """A library with its model, from `open_library`. Threads may share one."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self.version: str = classifier.versions["library"]  # as in summary.json

    def __contains__(self, name: str) -> bool:
        """Whether it has a taxon of this name, in any letter case."""
        return bool(self._classifier.taxonomy.find(name))

    def classify(self, sequences: Iterable[str], qualities: Iterable[str] | None = None) -> list[Call]:
        """A call for each sequence, as `taxastream classify` gives it. Qualities are text, as in FASTQ."""
        if isinstance(sequences, str) or isinstance(qualities, str):
            raise TypeError("give a list of sequences, even for one")
        reads = zip(sequences, repeat("") if qualities is None else qualities, strict=qualities is not None)
        calls: list[Call] = []
        while some := list(islice(reads, BATCH)):
            bases, phreds = (["".join(text.split()) for text in texts] for texts in zip(*some, strict=True))
            if qualities is not None and list(map(len, bases)) != list(map(len, phreds)):
                at = next(at for at, read in enumerate(bases) if len(read) != len(phreds[at]))
                raise ValueError(f"the sequence at index {len(calls) + at} and its qualities differ in length")
            calls += self._calls(ReadBatch.of("sequences", [""] * len(some), bases, phreds))
        return calls

    def _calls(self, batch: ReadBatch) -> Iterator[Call]:
        calls, taxonomy = self._classifier.classify(batch).calls, self._classifier.taxonomy
        codes = calls.status, calls.reason, calls.taxon, calls.nearest
        figures = calls.similarity, calls.identity, calls.confidence, calls.novelty
        for status, reason, taxon, nearest, *numbers in zip(*(each.tolist() for each in codes + figures), strict=True):
            similarity, identity, confidence, novelty = (None if math.isnan(each) else each for each in numbers)
            named = STATUS_LABELS[status], _by_rank(taxonomy.lineage(taxon)), taxonomy.names[nearest]
            yield Call(*named, similarity, identity, REASON_LABELS[reason], confidence, novelty)


def open_library(
    path: AnyPath | None = None, *, model: AnyPath | None = None, device: Literal["auto", "cpu", "cuda"] = "auto"
) -> Library:
    """Without a path, the library that ships. `model` and `device` are as on the command line."""
    if device not in ("auto", "cpu", "cuda"):
        raise SettingError(f"device must be one of auto, cpu, cuda, not {device!r}")
    return Library(Classifier.open(_path(path), _path(model), device))


class Run:
    """The results in one OUT, from `read_run`. A run with `--calls-only` has no taxa, haplotypes or alerts."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._results = folder, Results(folder)
        self.summary: dict[str, Any] = self._results.summary()  # summary.json

    def reads(self) -> Iterator[Read]:
        """One at a time, in the order of the input."""
        columns = ("read_id", "sample", "status", "nearest", "similarity", "identity", "reason", *RANKS)
        rows = islice(read_table(self.folder / "reads.tsv", columns), self.summary["reads"])
        for name, sample, status, nearest, similarity, identity, reason, *ranks in rows:
            yield Read(status, _by_rank(ranks), nearest, number(similarity), number(identity), name, sample, reason)

    @cached_property
    def taxa(self) -> list[Taxon]:
        rows = self._results.taxon_rows()
        barcodes = self._results.sequences() if rows else {}
        return [
            Taxon(
                *(row.status, _by_rank(row.lineage), row.nearest, row.similarity, row.identity),
                id=row.taxon_id,
                sample=row.sample,
                reads=row.reads,
                flags=tuple(filter(None, row.flags.split(","))),
                consensus=barcodes.get(row.taxon_id, ""),
            )
            for row in rows
        ]

    @cached_property
    def haplotypes(self) -> list[Haplotype]:
        rows = read_table(self.folder / "haplotypes.tsv", HAPLOTYPE_COLUMNS)
        return [
            Haplotype(id=name, sample=sample, taxon_id=taxon_id, reads=int(reads), species=species, sequence=sequence)
            for sample, taxon_id, name, reads, species, sequence in rows
        ]

    @cached_property
    def alerts(self) -> list[Alert]:
        """The last event of each alert, the most pressing first. Withdrawn ones come last."""
        return list(map(ALERT.decode, self._results.events()))


def read_run(out: AnyPath) -> Run:
    """The OUT of `classify`, `watch` or `worker`. `summary["finished"]` says whether the run's input has ended."""
    run = Run(Path(out).expanduser())
    if not run.summary:
        raise SettingError(f"{run.folder} holds no summary.json, so it is not the OUT of a run")
    if (found := run.summary.get("format")) != SUMMARY_FORMAT:
        raise InputError(f"{run.folder} is in format {found}, and this release knows {SUMMARY_FORMAT}")
    return run


def _by_rank(lineage: Iterable[str]) -> dict[str, str]:
    return dict(zip(RANKS, lineage, strict=True))


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path).expanduser()
