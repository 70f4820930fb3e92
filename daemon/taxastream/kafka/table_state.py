"""A run's tables: the calls of all its reads are counted once, and the OTUs of all its samples meet."""

import logging
from collections import Counter
from contextlib import ExitStack

import numpy as np

from taxastream.cluster.shard import ReadChange
from taxastream.kafka.calls_format import Called, CallsMessage, MalformedError
from taxastream.kafka.consumer import Message
from taxastream.kafka.deduplicator import Deduplicator
from taxastream.kafka.state import RunState
from taxastream.kafka.updates_format import Update
from taxastream.run.run import Run, open_run
from taxastream.store.alerts import alert_json
from taxastream.store.database import RESULTS, KeyValues
from taxastream.store.worker import PROGRESS, Progress, Ranges
from taxastream.survey.survey import Survey

QUIET_SECONDS = 1.0  # the tables are written once reads pause for this long
WRITE_SECONDS = 10.0  # and this often while they don't

log = logging.getLogger(__name__)


class TableState(RunState):
    def _open(self, stack: ExitStack, call_again: bool) -> None:
        calls = self._setup.routes.topics["calls"]
        out, inputs = self._setup.out.of_run(self.folder.name), {"input": calls.name, "run": self.name}
        self._run = run = stack.enter_context(open_run(out, self._method, inputs, self._setup.metrics, call_again))
        self._counted, self._foreign = (Deduplicator(Ranges(run.store, each)) for each in ("counted", "foreign_calls"))
        self._progress = KeyValues(run.store, "updates", PROGRESS)  # by sample, of the last update that was taken
        self._seen.update(run.counts)
        known = self.entry.by_status or {}
        run.metrics.count_statuses(Counter(run.by_status) - Counter(known))  # committed just before a crash
        if (missing := sum(known.values()) - sum(run.by_status.values())) > 0:
            self.sent = 0
            run.problem("earlier reads", f"{missing:,} were in this folder, which has been removed since")
        run.write()
        _link(run)

    @property
    def awaits(self) -> bool:
        return self._unsurveyed() > 0

    def add(self, message: CallsMessage, partition: int, produced: float) -> list[Message]:
        for where, text in message.problems.items():
            self._run.problem(where, text)
        if message.called:
            self._run.health.arrived = produced
            self._count(message.called)
        if message.updates and self._run.survey:
            if self._is_own(message.made_with, self._made_with):
                self._run.stale = True
                with self._run.metrics.stage("survey"):
                    for update in message.updates:
                        self._update(self._run.survey, update)
            else:
                log.warning("Passed over findings that were made with another model, library, sheet or watchlist")
        return []

    def problem(self, where: str, text: str) -> None:
        self._run.problem(where, text)

    def commit(self) -> None:
        if self._run.survey:
            self._run.survey.cross_check()
        self._run.commit()
        self.entry = self.entry._replace(by_status=self._run.by_status)
        self._run.write_if_due(QUIET_SECONDS if self.quiet > QUIET_SECONDS else WRITE_SECONDS)

    def conclude(self, finished: bool) -> None:
        if finished:
            self.entry = self.entry._replace(by_status=self._run.by_status)
            self._check_whole()
            self._run.finish()
        else:
            self.commit()
            self._run.write(stopping=True)

    def results(self) -> list[Message]:
        alerts = self._run.alerts.events(self.sent)
        self.sent += len(alerts)
        topic, headers = self._setup.routes.topics["alerts"], [("run", self.name.encode())]
        return [Message(topic, alert.id.encode(), alert_json(alert).encode(), headers) for alert in alerts]

    def _count(self, called: Called) -> None:
        classifier = self._method.classifier
        if not self._is_own(called.versions, classifier.versions):  # the agent with their sequences calls them again
            self._foreign.enter(called.spans)
            return
        taxa = np.concatenate([called.calls.taxon, called.calls.nearest])
        if not 0 <= taxa.min() <= taxa.max() < len(classifier.taxonomy.paths):
            raise MalformedError("its taxa are not those of the library that it names")
        if (named := self._admit(called)) and (new := self._counted.enter(called.spans)).any():
            called = named.only(new)
            self._run.count(self._run.tally(called.batch, called.calls, called.errors))

    def _update(self, survey: Survey, update: Update) -> None:
        """Take an update unless it is a repeat. They come in order, but any number of workers may send them."""
        sample, progress, changes = update
        if last := self._progress.get(sample):
            if progress.origin < last.origin:  # these clusters have older reads too, so they replace the others
                survey.forget(sample)
            elif (progress.produced, progress.reads, progress.final) <= (last.produced, last.reads, last.final):
                return
            progress = progress._replace(origin=min(progress.origin, last.origin))
        self._progress.put(sample, progress)
        if progress.final:
            survey.conclude(sample, changes)
        else:
            survey.add([sample], [ReadChange(progress.reads, sample, change) for change in changes])

    def _check_whole(self) -> None:
        """Note what the run lacks as problems, which go away if it comes after all."""
        problems = {}
        if not self._counted.covers(self._foreign):
            problems["calls"] = "reads are left out that were called with another library or model"
        if reads := self._unsurveyed():
            problems["survey"] = (
                f"taxa.tsv is out by {reads:,} reads: a survey worker is away or has other settings, "
                "they were called with --calls-only, or retention removed their sequences"
            )
        for where in {*problems, *self._run.problems} & {"calls", "survey"}:
            self._run.problem(where, problems.get(where))

    def _unsurveyed(self) -> int:
        """By how many reads the samples' final OTUs differ from their calls."""
        samples = {*self._run.counts, *self._progress} if self._run.survey else ()
        return sum(
            abs(self._run.reads_of(sample) - self._progress.get(sample, Progress(0)).final) for sample in samples
        )


def _link(run: Run) -> None:
    """Make the files at the top of OUT links to this run's."""
    out = run.out.parents[1]
    for name in RESULTS:
        draft = out / f".{name}.new"
        draft.unlink(missing_ok=True)
        if run.survey or (run.out / name).exists():
            draft.symlink_to(run.out.relative_to(out) / name)
            draft.replace(out / name)
