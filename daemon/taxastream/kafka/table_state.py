"""A run's tables: the calls of all its reads are counted once, and the findings of all its samples meet."""

import logging
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from taxastream.kafka.calls_format import Called, CallsMessage, MalformedError, Update
from taxastream.kafka.consumer import Message
from taxastream.kafka.deduplicator import Ledger
from taxastream.kafka.state import Held, Setup
from taxastream.run.run import Run, open_run
from taxastream.store.database import RESULTS, Shelf
from taxastream.survey.alerts import events
from taxastream.survey.survey import Survey

QUIET_SECONDS = 1.0  # the tables are written once reads pause for this long
WRITE_SECONDS = 10.0  # and this often while they don't
WRITE_SHARE = 0.03  # of the time, at most

log = logging.getLogger(__name__)


class HeldRun(Held):
    def __init__(self, setup: Setup, folder: Path, name: str, entry: Mapping[str, Any], sent: int) -> None:
        super().__init__(setup, folder, name, entry, sent)
        inputs, sheet = {"input": setup.routes.topics["calls"].name, "run": name}, setup.routes.sheet
        opening = open_run(folder, self._classifier, setup.survey, inputs, sheet, setup.described, setup.metrics)
        self._run = run = self._stack.enter_context(opening)
        self._ledger, self._foreign = Ledger(run.connection), Ledger(run.connection, "foreign_calls")
        self._clocks = Shelf(run.connection, "updates")  # by sample, of the last that was taken
        self._seen.update(run.samples)
        self._written, self._write_cost, self._stale = time.monotonic(), 0.0, True
        known = self.entry.get("by_status", {})
        run.metrics.resume(Counter(run.by_status) - Counter(known))  # committed just before a crash
        if (missing := sum(known.values()) - sum(run.by_status.values())) > 0:
            self.sent = 0
            run.problem("earlier reads", f"{missing:,} were in this folder, which has been removed since")
        run.write()
        _link(run)

    @property
    def awaits(self) -> bool:
        return self._unsurveyed() > 0

    def add(self, message: CallsMessage, partition: int, produced: float) -> list[Message]:
        self._stale = True
        for where, text in message.problems.items():
            self._run.problem(where, text)
        if message.called:
            self._run.health.arrived = produced
            self._count(message.called)
        if message.updates and self._run.surveying:
            if message.survey_id == self._survey_id:
                with self._run.metrics.stage("survey"):
                    for update in message.updates:
                        self._update(self._run.surveying.survey, update)
            else:
                log.warning("Passed over findings that were made with another library, sheet or watchlist")
        return []

    def problem(self, where: str, text: str) -> None:
        self._stale = True
        self._run.problem(where, text)

    def commit(self) -> None:
        self._run.commit()
        self.entry["by_status"], start = self._run.by_status, time.monotonic()
        interval = QUIET_SECONDS if self.quiet > QUIET_SECONDS else WRITE_SECONDS
        if self._stale and start - self._written > max(interval, self._write_cost / WRITE_SHARE):
            self._run.write()
            self._written, self._stale = time.monotonic(), False
            self._write_cost = self._written - start

    def conclude(self, finished: bool) -> None:
        self.entry["by_status"] = self._run.by_status
        if finished:
            self._check_whole()
            self._run.finish()
        else:
            self._run.commit()
            self._run.write(stopping=True)

    def results(self) -> list[Message]:
        alerts = events(self._run.connection, self.sent) if self._run.surveying else []
        self.sent += len(alerts)
        topic, headers = self._setup.routes.topics["alerts"], [("run", self.name.encode())]
        return [Message(topic, alert.id.encode(), alert.json().encode(), headers) for alert in alerts]

    def _count(self, called: Called) -> None:
        if called.versions != self._classifier.versions:  # the worker that has their sequences calls them again
            self._foreign.enter(called.spans)
            return
        taxa = np.concatenate([called.calls.taxon, called.calls.nearest])
        if not 0 <= taxa.min() <= taxa.max() < len(self._classifier.taxonomy.paths):
            raise MalformedError("its taxa are not those of the library that it names")
        if (named := self._admit(called)) and (new := self._ledger.enter(called.spans)).any():
            called = named.only(new)
            self._run.count(called.batch, called.calls, called.errors)
            self._run.metrics.count(called.calls)

    def _update(self, survey: Survey, update: Update) -> None:
        """Updates come in order, but any number of workers may repeat them."""
        origin, *last = self._clocks.get(update.sample, [update.origin])
        if update.origin < origin:  # these clusters have older reads too, so they replace the others
            survey.forget(update.sample)
            origin, last = update.origin, []
        if (clock := [update.produced, update.reads, update.final]) > last:
            self._clocks.put(update.sample, [origin, *clock])
            (survey.conclude if update.final else survey.take)(update.sample, update.changes)

    def _check_whole(self) -> None:
        """These problems go away if what is missing comes after all."""
        problems = {}
        if not self._ledger.covers(self._foreign):
            problems["calls"] = "reads are left out that were called with another library"
        if reads := self._unsurveyed():
            problems["survey"] = (
                f"taxa.tsv is out by {reads:,} reads: a survey worker is away or has other settings, "
                "they were called with --calls-only, or retention removed their sequences"
            )
        for where in {*problems, *self._run.problems} & {"calls", "survey"}:
            self._run.problem(where, problems.get(where))

    def _unsurveyed(self) -> int:
        """By how many reads the samples' final findings differ from their calls."""
        samples = {*self._run.samples, *self._clocks} if self._run.surveying else ()
        return sum(abs(self._run.reads_of(sample) - self._clocks.get(sample, [0])[-1]) for sample in samples)


def _link(run: Run) -> None:
    """The files at the top of OUT are those of the run that was opened last."""
    out = run.out.parents[1]
    for name in RESULTS:
        draft = out / f".{name}.new"
        draft.unlink(missing_ok=True)
        if run.surveying or (run.out / name).exists():
            draft.symlink_to(run.out.relative_to(out) / name)
            draft.replace(out / name)
