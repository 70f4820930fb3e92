"""The samples of a run that fall to this worker: their reads go into clusters, and the changes to the run's tables."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from taxastream.cluster.clusters import Change
from taxastream.cluster.shard import Samples
from taxastream.kafka import calls_format
from taxastream.kafka.calls_format import Called, CallsMessage, Update
from taxastream.kafka.consumer import Message
from taxastream.kafka.deduplicator import Ledger
from taxastream.kafka.reads_format import gathered
from taxastream.kafka.state import Held, Setup
from taxastream.store.database import Shelf, open_store
from taxastream.store.otus import undone

TURN_SECONDS = 120  # how long reads wait for those that were fed before them, by the times of their sample's messages


class HeldSamples(Held):
    """Its updates follow from a sample's messages alone, so a worker that replays them makes the same ones."""

    def __init__(self, setup: Setup, folder: Path, name: str, entry: Mapping[str, Any], sent: int) -> None:
        super().__init__(setup, folder, name, entry, sent)
        self._store = store = self._stack.enter_context(open_store(folder, {"run": name, **self._identity}))
        store.execute("CREATE TABLE IF NOT EXISTS updates (number INTEGER PRIMARY KEY, value TEXT)")
        store.execute("CREATE TABLE IF NOT EXISTS early (sample TEXT, source TEXT, number INT, produced REAL, value)")
        store.execute("CREATE INDEX IF NOT EXISTS early_of_sample ON early (sample)")
        self._ledger, self._samples = Ledger(store), Samples(store, self._classifier.align)
        self._stored = Shelf(store, "counts")
        self._latest = {sample: Update(sample, *clock) for sample, clock in self._stored.items()}  # without changes
        self._unsaved: set[str] = set()
        self._seen.update(self._latest)
        if sent > store.execute("SELECT count(*) FROM updates").fetchone()[0]:  # the folder was removed
            self.sent = 0

    def add(self, message: CallsMessage, partition: int, produced: float) -> list[Message]:
        if not message.called or not message.called.sequences:
            raise calls_format.MalformedError("it holds no sequences")
        routes, messages = self._setup.routes, []
        for home, called in routes.by_sample(self.name, message.called):
            if home != partition and not called.passed_on:  # the classify worker had no sheet, or another
                value = self._encoder.calls(self.name, replace(called, passed_on=True))
                messages.append(routes.to_samples(self.name, home, value))
                continue
            if called.versions != self._classifier.versions:  # a run has one library, whichever made its calls
                called = self._call_again(called)
                value = self._encoder.calls(self.name, replace(called, sequences=False))
                messages.append(routes.to_run(self.name, value))
            if named := self._admit(called):
                self._arrive(named, produced)
        return messages

    def problem(self, where: str, text: str) -> None:
        """The run's tables notice any reads that the clusters lack."""

    def commit(self) -> None:
        self._samples.save()
        while self._unsaved:
            latest = self._latest[self._unsaved.pop()]
            self._stored.put(latest.sample, [latest.origin, latest.produced, latest.reads, latest.final])
        self._store.execute("COMMIT")
        self._store.execute("BEGIN")

    def conclude(self, finished: bool) -> None:
        self._samples.save()
        for sample in sorted(self._latest) if finished else ():
            if not self._latest[sample].final:
                self._finish(sample)
        self.commit()

    def results(self) -> list[Message]:
        rows = self._store.execute("SELECT value FROM updates WHERE number > ? ORDER BY number", (self.sent,))
        updates = [value for (value,) in rows]
        self.sent += len(updates)
        values = (calls_format.encode_updates(self.name, self._survey_id, some) for some in gathered(updates, len))
        return [self._setup.routes.to_run(self.name, value) for value in values]

    def _call_again(self, called: Called) -> Called:
        with self._setup.metrics.stage("call"):
            calls = self._classifier.call(called.batch, self._classifier.align(called.batch))
        return replace(called, calls=calls, versions=self._classifier.versions)

    def _arrive(self, called: Called, produced: float) -> None:
        """Clusters take reads in the order in which they were fed, however the classify workers overtook each other."""
        samples, after = list(dict.fromkeys(called.batch.samples)), called.spans[0].after
        for sample in samples:
            self._note(self._latest.get(sample, Update(sample, produced))._replace(final=0))
        if after and not self._ledger.has(*after):
            row = samples[0], *after, produced, self._encoder.calls(self.name, called)
            self._store.execute("INSERT INTO early VALUES (?, ?, ?, ?, ?)", row)
        else:
            self._take(called, produced)
        for sample in samples:
            for early in self._due(sample, produced - TURN_SECONDS):
                self._take(*early)

    def _due(self, sample: str, overdue: float) -> Iterator[tuple[Called, float]]:
        """The early reads whose turn has come, each as soon as those before it are taken."""
        query = "SELECT rowid, produced, source, number FROM early WHERE sample = ? ORDER BY rowid"
        while True:
            waiting = self._store.execute(query, (sample,)).fetchall()
            due = next((row for row in waiting if row[1] < overdue or self._ledger.has(*row[2:])), None)
            if due is None:
                return
            (value,) = self._store.execute("SELECT value FROM early WHERE rowid = ?", due[:1]).fetchone()
            self._store.execute("DELETE FROM early WHERE rowid = ?", due[:1])
            if called := calls_format.decode(value).called:
                yield called, due[1]

    def _take(self, called: Called, produced: float) -> None:
        for sample, (reads, changes) in self._cluster(called, self._samples).items():
            last = self._latest[sample]
            self._note(last._replace(produced=max(last.produced, produced), reads=last.reads + reads), changes)

    def _finish(self, sample: str) -> None:
        """Reads that still wait are counted in, and go on waiting."""
        total, changes = self._latest[sample].reads, list[Change]()
        with undone(self._store):
            samples = Samples(self._store, self._classifier.align)
            for called, _ in self._due(sample, math.inf):
                for reads, some in self._cluster(called, samples).values():
                    total, changes = total + reads, changes + some
            changes += samples.finish(sample)
        self._note(self._latest[sample]._replace(final=total), changes)

    def _cluster(self, called: Called, samples: Samples) -> dict[str, tuple[int, list[Change]]]:
        """For each sample, how many of the reads were new, and what they changed."""
        if not (new := self._ledger.enter(called.spans)).any():
            return {}
        called, metrics = called.only(new), self._setup.metrics
        batch, found = called.batch, dict[str, tuple[int, list[Change]]]()
        for sample, reads in zip(batch.samples, np.bincount(batch.sample_of).tolist(), strict=True):
            found[sample] = reads + found.get(sample, (0,))[0], []
        with metrics.stage("place"):
            alignment = self._classifier.align(batch)
        with metrics.stage("survey"):
            for sample, change in samples.add(batch, alignment, called.calls):
                found[sample][1].append(change)
        return found

    def _note(self, latest: Update, changes: Sequence[Change] = ()) -> None:
        self._latest[latest.sample] = latest
        self._unsaved.add(latest.sample)
        if changes or latest.final:
            self._store.execute("INSERT INTO updates (value) VALUES (?)", (latest._replace(changes=changes).json(),))
