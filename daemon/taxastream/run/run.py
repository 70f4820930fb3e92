"""One run: it takes in calls and OTUs, and keeps its store and the files of OUT in step."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

from taxastream.base.arrays import Floats, Ints
from taxastream.base.digests import digest
from taxastream.base.errors import TaxastreamError
from taxastream.base.settings import SurveySettings
from taxastream.classify.calls import STATUS_LABELS, Calls, Status
from taxastream.classify.classifier import Classifier
from taxastream.forecast.model import Forecaster
from taxastream.metrics import Metrics
from taxastream.notify.notifier import Notifiers
from taxastream.notify.receivers import receivers
from taxastream.output.abundance import AbundanceTable
from taxastream.output.exports import write_exports
from taxastream.output.haplotypes import write_haplotypes
from taxastream.output.reads import ReadRows, ReadsFile
from taxastream.output.taxa import AlertFile, write_taxa
from taxastream.reads.samples import SampleSheet
from taxastream.run.checkpoints import Throttle
from taxastream.sequence.batch import ReadBatch
from taxastream.store.database import KeyValues, Store, open_store
from taxastream.store.health import Health
from taxastream.store.identity import SHIPPED, claim, shipped_parts
from taxastream.store.otus import SurveyStore
from taxastream.survey.barcodes import Barcodes
from taxastream.survey.evidence import evidence_of
from taxastream.survey.otu_table import OtuTable
from taxastream.survey.survey import SURVEY_METHOD, Survey
from taxastream.survey.watchlist import Watchlist
from taxastream.web.answers import Answers, taxa_json

MAX_SAMPLES = 100_000
MAX_PROBLEMS = 1_000  # that are listed; more still make the run incomplete
_NO_READS, _RELEASE = np.zeros(len(Status), np.int64), version("taxastream")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Method:
    """What a run does with its reads."""

    classifier: Classifier
    survey: SurveySettings | None  # None for calls only
    sheet: SampleSheet
    settings: Mapping[str, Any]  # all of the command's, for summary.json
    forecaster: Forecaster = field(default_factory=Forecaster)

    def versions(self) -> dict[str, str]:
        of_survey = {"forecaster": self.forecaster.version, "survey_method": SURVEY_METHOD}
        return self.classifier.versions | (of_survey if self.survey else {})

    def identity(self) -> dict[str, Any]:
        """All that decides a run's results, besides its reads."""
        watchlist = self.survey and self.survey.watchlist
        return {
            **self.versions(),
            "--calls-only": self.survey is None,
            "sample sheets": self.sheet.digest(),
            "watchlist": watchlist and digest(watchlist.read_bytes()),
            SHIPPED: shipped_parts(self.settings),
        }

    @cached_property
    def watchlist(self) -> Watchlist | None:
        if not (self.survey and self.survey.watchlist):
            return None
        watchlist = Watchlist.read(self.survey.watchlist, self.classifier.taxonomy)
        for problem in watchlist.problems:
            log.warning("%s", problem)
        return watchlist


class Tally(NamedTuple):
    """What a run counts and writes of a batch. It holds no bases."""

    batch: ReadBatch
    calls: Calls
    errors: Floats  # as the qualities state them
    rows: bytes  # of reads.tsv


@contextmanager
def open_run(
    out: Answers, method: Method, inputs: Mapping[str, Any], metrics: Metrics, call_again: bool
) -> Iterator["Run"]:
    """Start a run in `out`, or resume the one there. Leaving the block drops what is not committed.

    `inputs` says what is read, and `call_again` whether a run that an upgrade has overtaken starts over.
    """
    _ = method.watchlist  # a bad one is refused before OUT is made
    with open_store(out.folder) as store:
        claim(store, out.folder, {**inputs, **method.identity()}, call_again)
        with closing(Run(out, store, method, inputs, metrics)) as run:
            run.commit()
            yield run


class Run:
    """For one thread at a time, but for `tally`."""

    def __init__(self, out: Answers, store: Store, method: Method, inputs: Mapping[str, Any], metrics: Metrics) -> None:
        self.out, self.store, self.classifier, self.metrics = out.folder, store, method.classifier, metrics
        self._answers, self._method, self._inputs = out, method, inputs
        self.positions = KeyValues[Any](store, "positions")
        self.problems, self._notes = KeyValues[str](store, "problems"), KeyValues[str](store, "notes")
        self._page, self._evidence = KeyValues[Any](store, "page"), KeyValues[Any](store, "evidence")
        self._files, self._stored_counts = KeyValues[int](store, "files"), KeyValues[list[int]](store, "counts")
        self.counts = {sample: np.array(counts) for sample, counts in self._stored_counts.items()}  # [status]
        self._recounted: set[str] = set()
        self.health = Health(self._page.get("health"))
        self.commits, self._writes, self.stale = Throttle(), Throttle(), False  # stale: the tables are out of date
        self.alerts, self.survey, urls = SurveyStore(store), None, method.survey or SurveySettings()
        if method.survey:
            barcodes = Barcodes(method.classifier, method.forecaster)
            self.survey = Survey(self.alerts, barcodes, OtuTable(method.watchlist, method.sheet.controls))
            self._alert_file = AlertFile(self.out, self.alerts)
        self._notifiers = Notifiers(self.alerts, receivers(urls.webhook, urls.slack, urls.alertmanager))
        self._rows, self._reads = (
            ReadRows(self.classifier.taxonomy),
            ReadsFile(self.out, self._files.get("reads.tsv", 0)),
        )

    @property
    def by_status(self) -> dict[str, int]:
        return _by_status(sum(self.counts.values(), _NO_READS))

    def reads_of(self, sample: str) -> int:
        return int(self.counts.get(sample, _NO_READS).sum())

    def tally(self, batch: ReadBatch, calls: Calls, errors: Floats) -> Tally:
        none = np.empty(0, np.uint8)
        return Tally(replace(batch, bases=none, qualities=none), calls, errors, self._rows(batch, calls))

    def count(self, tally: Tally) -> None:
        batch, calls, self.stale = tally.batch, tally.calls, True
        pairs = batch.sample_of.astype(np.intp) * len(Status) + calls.status
        counts = np.bincount(pairs, minlength=len(batch.samples) * len(Status)).reshape(-1, len(Status))
        for index in np.flatnonzero(counts.any(axis=1)).tolist():
            sample = batch.samples[index]
            self.counts[sample] = counts[index] + self.counts.get(sample, 0)
            self._recounted.add(sample)
        if len(self.counts) > MAX_SAMPLES:
            raise TaxastreamError(f"the input is over the limit of {MAX_SAMPLES:,} samples a run")
        self._reads.write(tally.rows)
        self.health.add(batch, tally.errors, calls)
        self.metrics.count(calls)

    def problem(self, source: str, text: str | None) -> None:
        """Note input that could not be read. None says that the source has no problem any more."""
        if self.problems.put(source if source in self.problems or len(self.problems) < MAX_PROBLEMS else "", text):
            self.stale = True
            log.warning("%s: %s", source, text or "read on after all")

    def note(self, source: str, text: str) -> None:
        if self._notes.put(source, text):
            self.stale = True
            log.info("%s: %s", source, text)

    def commit(self) -> None:
        """Keep rows, counts, positions, the survey and its alerts, all or none. Only then do alerts leave the store."""
        with self.commits.timing(), self.metrics.stage("commit"):
            alerts = self.survey.take_events() if self.survey else []
            for name, evidence in evidence_of(alerts, self.classifier).items():
                self._evidence.put(name, evidence)
            self._page.put("health", self.health.record())
            while self._recounted:
                sample = self._recounted.pop()
                self._stored_counts.put(sample, self.counts[sample].tolist())
            self._files.put("reads.tsv", self._reads.sync())
            self.store.commit()
        if self.survey:
            self._alert_file.sync()
            self._notifiers.step()
        for alert in alerts:
            self.metrics.alert(alert)
            log.info("%s", alert)

    def write_if_due(self, interval: float) -> None:
        if self.stale and self._writes.is_due(interval):
            self.write()

    def write(self, finished: bool = False, stopping: bool = False) -> None:
        """Bring summary.json, the survey's tables and the report up to date; at the end, the exports. Commit first."""
        self.stale, summary = False, self._summary(finished)
        with self._writes.timing():
            if not self.survey:
                self._answers.write_summary(summary)
                return
            otus = self.survey.otus()
            write_haplotypes(self.out, otus)
            table = AbundanceTable(write_taxa(self.out, otus), summary)
            self._answers.write_summary(summary)
            self._answers.taxa.put(taxa_json(table))
            self._answers.write_report()
        if finished or stopping:
            write_exports(
                self.out, table, {each.otu.taxon_id: each.otu.barcode.sequence for each in otus}, summary, otus
            )

    def finish(self) -> int:
        """The input has ended, and the samples are concluded. Gives the exit status."""
        if self.survey:
            self.survey.finish()
        self._check_called_again()
        self.commit()
        for problem in (undelivered := self._notifiers.close()):
            log.warning("%s", problem)
        self.commit()
        self.write(finished=True)
        return int(bool(self.problems or undelivered))

    def close(self) -> None:
        self._reads.close()
        self._notifiers.stop()

    def _check_called_again(self) -> None:
        """A run that started over after an upgrade is not whole without all the reads that it had."""
        if earlier := self.store.look_up("upgrade", "earlier"):
            whole = sum(self.by_status.values()) >= earlier["reads"] and self.positions.keys() >= {*earlier["sources"]}
            self.problem(
                "upgrade", None if whole else "reads from before it are gone, so only the earlier results have them"
            )

    def _summary(self, finished: bool) -> dict[str, Any]:
        by_status, sheet = self.by_status, self._method.sheet
        return {
            "finished": finished,
            "complete": finished and not self.problems,
            "reads": sum(by_status.values()),
            "by_status": by_status,
            "problems": [{"source": source, "problem": text} for source, text in sorted(self.problems.items())],
            "notes": [{"source": source, "note": text} for source, text in sorted(self._notes.items())],
            "versions": {"taxastream": _RELEASE, **self._method.versions()},
            "device": self.classifier.device,
            "inputs": self._inputs,
            "settings": self._method.settings,
            "samples": {
                name: {**sheet.describe(name), "reads": sum(counts.values()), "by_status": counts}
                for name in sorted({*self.counts, *sheet.samples})
                for counts in [_by_status(self.counts.get(name, _NO_READS))]
            },
        }


def _by_status(counts: Ints) -> dict[str, int]:
    return dict(zip(STATUS_LABELS, counts.tolist(), strict=True))
