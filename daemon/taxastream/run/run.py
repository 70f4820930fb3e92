"""One run: takes in batches with their calls, and keeps its store and the files of OUT in step."""

import hashlib
import logging
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from taxastream.align.alignment import ProfileAlignment
from taxastream.base.arrays import Floats
from taxastream.base.errors import TaxastreamError
from taxastream.base.settings import SurveySettings
from taxastream.classify.calls import Calls, Status
from taxastream.classify.classifier import Classifier
from taxastream.metrics import Metrics
from taxastream.output.exports import write_exports
from taxastream.output.reads import ReadRows, ReadsFile, write_summary
from taxastream.reads.samples import SampleSheet
from taxastream.run.surveying import Surveying, read_watchlist
from taxastream.sequence.batch import ReadBatch
from taxastream.store.database import Shelf, open_store
from taxastream.store.health import Health
from taxastream.store.results import results_of
from taxastream.survey.alerts import Alert
from taxastream.survey.evidence import evidence_of
from taxastream.web.page import write_report

MAX_SAMPLES = 100_000
MAX_PROBLEMS = 1_000  # that are listed; more still make the run incomplete

log = logging.getLogger(__name__)


@contextmanager
def open_run(
    out: Path,
    classifier: Classifier,
    survey: SurveySettings | None,
    inputs: Mapping[str, Any],
    sheet: SampleSheet | None = None,
    settings: Mapping[str, Any] | None = None,
    metrics: Metrics | None = None,
) -> Iterator["Run"]:
    """Start a run in `out`, or resume the one there. Leaving the block drops what is not committed.

    Without `survey` it writes calls only. `inputs` says what is read; `settings` is only for summary.json.
    """
    sheet, metrics = sheet or SampleSheet(), metrics or Metrics()
    watchlist = read_watchlist(survey, classifier) if survey else None
    about = {
        "versions": {"taxastream": version("taxastream"), **classifier.versions},
        "device": classifier.device,
        "inputs": inputs,
        "settings": settings or {},
    }
    with open_store(out, {**inputs, **identity_of(classifier, survey, sheet)}) as connection:
        surveying = Surveying(out, connection, classifier, survey, watchlist, sheet) if survey else None
        with closing(Run(out, connection, classifier, surveying, sheet, about, metrics)) as run:
            run.commit()
            yield run


def identity_of(classifier: Classifier, survey: SurveySettings | None, sheet: SampleSheet) -> dict[str, Any]:
    """All that decides a run's results, besides its reads."""
    return {
        **classifier.versions,
        "--calls-only": survey is None,
        "sample sheets": sheet.digest(),
        "watchlist": survey and survey.watchlist and hashlib.sha256(survey.watchlist.read_bytes()).hexdigest()[:12],
    }


class Run:
    """For one thread at a time."""

    def __init__(
        self,
        out: Path,
        connection: sqlite3.Connection,
        classifier: Classifier,
        surveying: Surveying | None,
        sheet: SampleSheet,
        about: Mapping[str, Any],
        metrics: Metrics,
    ) -> None:
        self.out, self.connection, self.classifier, self.sheet = out, connection, classifier, sheet
        self.surveying, self.metrics, self._about = surveying, metrics, about
        self.positions = Shelf(connection, "positions")
        self.problems = Shelf(connection, "problems")
        self.notes = Shelf(connection, "notes")
        self.rows = ReadRows(classifier.taxonomy)
        self._page, self._evidence = Shelf(connection, "page"), Shelf(connection, "evidence")
        self.health, self._results = Health(self._page.get("health")), results_of(out)
        self._files = Shelf(connection, "files")
        self._stored_counts = Shelf(connection, "counts")
        self._counts = {sample: np.array(counts) for sample, counts in self._stored_counts.items()}  # [status]
        self._changed: set[str] = set()
        self._reads = ReadsFile(out, self._files.get("reads.tsv", 0))

    @property
    def by_status(self) -> dict[str, int]:
        return _by_status(sum(self._counts.values(), np.zeros(len(Status), np.int64)))

    @property
    def samples(self) -> Collection[str]:
        return self._counts.keys()

    def reads_of(self, sample: str) -> int:
        return int(np.sum(self._counts.get(sample, 0)))

    def add(self, batch: ReadBatch, alignment: ProfileAlignment, calls: Calls, rows: bytes | None = None) -> None:
        """`rows` is `self.rows(batch, calls)`, for callers that make it on another thread."""
        self.count(batch, calls, alignment.stated_error, rows)
        if self.surveying:
            with self.metrics.stage("survey"):
                self.surveying.survey.add(batch, alignment, calls)

    def count(self, batch: ReadBatch, calls: Calls, errors: Floats, rows: bytes | None = None) -> None:
        """All of `add` that needs no sequences."""
        cells = batch.sample_of.astype(np.intp) * len(Status) + calls.status
        counts = np.bincount(cells, minlength=len(batch.samples) * len(Status)).reshape(-1, len(Status))
        for index in np.flatnonzero(counts.any(axis=1)).tolist():
            sample = batch.samples[index]
            self._counts[sample] = counts[index] + self._counts.get(sample, 0)
            self._changed.add(sample)
        if len(self._counts) > MAX_SAMPLES:
            raise TaxastreamError(f"the input is over the limit of {MAX_SAMPLES:,} samples a run")
        self._reads.write(self.rows(batch, calls) if rows is None else rows)
        self.health.add(batch, errors, calls)

    def advance(self, source: str, position: Any) -> None:
        self.positions.put(source, position)

    def problem(self, source: str, text: str | None) -> None:
        """Input that could not be read. None says that the source has no problem any more."""
        if self.problems.put(source if source in self.problems or len(self.problems) < MAX_PROBLEMS else "", text):
            log.warning("%s: %s", source, text or "read on after all")

    def note(self, source: str, text: str) -> None:
        if self.notes.put(source, text):
            log.info("%s: %s", source, text)

    def commit(self) -> list[Alert]:
        """Rows, counts, positions, the survey and its alerts are kept together or not at all. Gives the new alerts."""
        with self.metrics.stage("commit"):
            alerts = self.surveying.survey.save() if self.surveying else []
            for alert in {alert.id: alert for alert in alerts}.values():  # only its last event's is kept
                self._evidence.put(alert.id, evidence_of(alert, self.classifier))
            self._page.put("health", self.health.record())
            while self._changed:
                sample = self._changed.pop()
                self._stored_counts.put(sample, self._counts[sample].tolist())
            self._files.put("reads.tsv", self._reads.sync())
            self.connection.execute("COMMIT")
            self.connection.execute("BEGIN")
        for alert in alerts:
            self.metrics.alert(alert)
        if self.surveying:
            self.surveying.announce(alerts)
        return alerts

    def write(self, finished: bool = False, stopping: bool = False) -> None:
        """Bring summary.json, the survey's tables and the report up to date; at the end, the exports. Commit first."""
        if self.surveying:
            self.surveying.write()
        by_status = self.by_status
        samples = {
            name: {**self.sheet.describe(name), "reads": sum(counts.values()), "by_status": counts}
            for name in sorted({*self._counts, *self.sheet.samples})
            for counts in [_by_status(self._counts.get(name, [0] * len(Status)))]
        }
        summary = {
            "finished": finished,
            "complete": finished and not self.problems,
            "reads": sum(by_status.values()),
            "by_status": by_status,
            "problems": [{"source": source, "problem": text} for source, text in sorted(self.problems.items())],
            "notes": [{"source": source, "note": text} for source, text in sorted(self.notes.items())],
        }
        write_summary(self.out, {**summary, **self._about, "samples": samples})
        if self.surveying:
            write_report(self._results)
            if finished or stopping:
                write_exports(self._results)

    def finish(self) -> int:
        """The input has ended. Gives the exit status."""
        if self.surveying:
            self.surveying.survey.finish()
        self.commit()
        undelivered = self.surveying.deliver() if self.surveying else []
        self.commit()
        self.write(finished=True)
        return int(bool(self.problems or undelivered))

    def close(self) -> None:
        self._reads.close()
        if self.surveying:
            self.surveying.close()


def _by_status(counts: Any) -> dict[str, int]:
    return {status.name.lower(): int(counts[status]) for status in Status}
