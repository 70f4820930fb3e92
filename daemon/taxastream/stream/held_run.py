"""A run that a worker holds open: it takes in calls that may come twice, and counts them once."""

import time
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import fields, replace
from typing import Any

import numpy as np

from taxastream.classify.calls import Calls
from taxastream.reads.samples import label
from taxastream.run.run import MAX_SAMPLES, Run
from taxastream.run.store import Shelf
from taxastream.stream.calls_format import Called, CallsMessage, MalformedError
from taxastream.stream.ledger import Ledger
from taxastream.survey.alerts import Alert, events

QUIET_SECONDS = 1.0  # the tables are written once reads pause for this long
WRITE_SECONDS = 10.0  # and this often while they don't
WRITE_SHARE = 0.03  # of the time, at most


class HeldRun:
    def __init__(
        self, opening: AbstractContextManager[Run], partition: int, entry: Mapping[str, Any], sent: int
    ) -> None:
        self._stack = ExitStack()
        self.run = run = self._stack.enter_context(opening)
        self.partition, self.produced, self.sent = partition, entry["produced"], sent
        self._ledger = Ledger(run.connection)
        self._samples = set(Shelf(run.connection, "counts"))
        self._added = self._written = time.monotonic()
        self._write_cost, self._stale = 0.0, True
        run.metrics.resume(Counter(run.by_status) - Counter(entry["by_status"]))  # committed just before a crash
        if (missing := sum(entry["by_status"].values()) - sum(run.by_status.values())) > 0:
            self.sent = 0
            run.problem("earlier reads", f"{missing:,} were in this folder, which has been removed since")
        run.write()

    @property
    def quiet(self) -> float:
        """Seconds since the last message."""
        return time.monotonic() - self._added

    def add(self, message: CallsMessage) -> None:
        self._added, self._stale = time.monotonic(), True
        for where, text in message.problems.items():
            self.run.problem(where, text)
        if message.called:
            self._add(message.called)

    def problem(self, where: str, text: str) -> None:
        self._stale = True
        self.run.problem(where, text)

    def commit(self) -> None:
        self.run.commit()
        start = time.monotonic()
        interval = QUIET_SECONDS if self.quiet > QUIET_SECONDS else WRITE_SECONDS
        if self._stale and start - self._written > max(interval, self._write_cost / WRITE_SHARE):
            self.run.write()
            self._written, self._stale = time.monotonic(), False
            self._write_cost = self._written - start

    def conclude(self, finished: bool) -> None:
        if finished:
            self.run.finish()
        else:
            self.run.commit()
            self.run.write(stopping=True)

    def close(self) -> None:
        self._stack.close()

    def new_alerts(self) -> list[Alert]:
        """The events since the last call. Commit first."""
        alerts = events(self.run.connection, self.sent) if self.run.surveying else []
        self.sent += len(alerts)
        return alerts

    def _add(self, called: Called) -> None:
        run, classifier = self.run, self.run.classifier
        foreign = called.versions != classifier.versions
        if not called.sequences and (foreign or run.surveying):
            why = f"and library {called.versions['library']}" if foreign else "and can't be surveyed"
            return run.problem(
                "calls without sequences", f"reads are left out that were called with --calls-only {why}"
            )
        taxa = np.concatenate([called.calls.taxon, called.calls.nearest])
        if not foreign and not 0 <= taxa.min() <= taxa.max() < len(classifier.taxonomy.paths):
            raise MalformedError("its taxa are not those of the library that it names")
        samples = [run.sheet.names.get(label(sample), sample) for sample in called.batch.samples]
        if len(self._samples) + len(unseen := set(samples) - self._samples) > MAX_SAMPLES:
            return run.problem("samples", f"reads are left out past {MAX_SAMPLES:,} samples; is the key the sample?")
        self._samples |= unseen

        batch, calls, new = replace(called.batch, samples=samples), called.calls, self._ledger.enter(called.spans)
        if not new.any():
            return None
        if not new.all():
            batch, calls = batch.only(new), Calls(*(getattr(calls, each.name)[new] for each in fields(Calls)))
        placement = None
        if run.surveying or foreign:
            with run.metrics.stage("place"):
                placement = classifier.place(batch)
            if foreign:  # a run has one library, whichever the classify workers had
                with run.metrics.stage("call"):
                    calls = classifier.call(batch, placement)
        run.add(batch, placement, calls)
        return run.metrics.count(calls)
