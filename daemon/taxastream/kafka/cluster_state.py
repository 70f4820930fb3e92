"""A run's samples that fall to this worker: their reads go into its shard, and the changes to the run's tables."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from taxastream.cluster.clusters import Change
from taxastream.cluster.reads import AlignedReads
from taxastream.cluster.shard import ReadChange, Shard
from taxastream.kafka import calls_format
from taxastream.kafka.calls_format import Called, CallsMessage, Encoder
from taxastream.kafka.consumer import Message
from taxastream.kafka.deduplicator import Deduplicator
from taxastream.kafka.reads_format import gathered
from taxastream.kafka.state import RunState
from taxastream.kafka.updates_format import Update, encode_update
from taxastream.store.clusters import ClusterStore
from taxastream.store.database import KeyValues, open_store
from taxastream.store.identity import claim
from taxastream.store.worker import PROGRESS, Progress, Queues, Ranges

TURN_SECONDS = 120  # how long reads wait for those that were fed before them, by the times of their sample's messages


class ClusterState(RunState):
    """Its updates follow from a sample's messages alone, so a worker that replays them makes the same ones."""

    def _open(self, stack: ExitStack, call_again: bool) -> None:
        self._store = store = stack.enter_context(open_store(self.folder))
        claim(store, self.folder, {"run": self.name} | self._method.identity(), call_again)
        self._classifier, self._encoder = self._method.classifier, Encoder(self._method.classifier.taxonomy)
        self._counted, self._queues = Deduplicator(Ranges(store, "counted")), Queues(store)
        self._clusters, self._progress = ClusterStore(store), KeyValues(store, "counts", PROGRESS)
        self._shard = Shard(self._clusters, self._classifier.model.profile)
        self._seen.update(self._progress)
        if self.sent > self._queues.count_updates():  # the folder was removed
            self.sent = 0

    def add(self, message: CallsMessage, partition: int, produced: float) -> list[Message]:
        if not message.called or not message.called.sequences:
            raise calls_format.MalformedError("it holds no sequences")
        routes, messages, versions = self._setup.routes, [], self._classifier.versions
        for home, called in routes.by_sample(self.name, message.called):
            if home != partition and not called.passed_on:  # the classify worker had no sheet, or another
                value = self._encoder.calls(self.name, replace(called, passed_on=True))
                messages.append(routes.to_samples(self.name, home, value))
                continue
            if not self._is_own(called.versions, versions):  # a run has one library, whichever made its calls
                calls = self._classifier.classify(called.batch, self._setup.metrics.stage).calls
                called = replace(called, calls=calls, versions=versions)
                value = self._encoder.calls(self.name, replace(called, sequences=False))
                messages.append(routes.to_run(self.name, value))
            if named := self._admit(called):
                self._arrive(named, produced)
        return messages

    def problem(self, where: str, text: str) -> None:
        """The run's tables notice any reads that the clusters lack."""

    def commit(self) -> None:
        self._clusters.apply(self._shard.flush())
        self._store.commit()

    def conclude(self, finished: bool) -> None:
        self._clusters.apply(self._shard.flush())
        for sample in sorted(self._progress) if finished else ():
            if not self._progress[sample].final:
                self._finish(sample)
        self._store.commit()

    def results(self) -> list[Message]:
        updates = self._queues.updates(after=self.sent)
        self.sent += len(updates)
        values = (calls_format.encode_updates(self.name, self._made_with, some) for some in gathered(updates, len))
        return [self._setup.routes.to_run(self.name, value) for value in values]

    def _arrive(self, called: Called, produced: float) -> None:
        """Cluster reads in the order in which they were fed, however the classify workers overtook each other."""
        samples, after = list(dict.fromkeys(called.batch.samples)), called.spans[0].after
        for sample in samples:
            self._note(sample, self._progress.get(sample, Progress(origin=produced))._replace(final=0))
        if after and not self._counted.has(*after):
            self._queues.add_waiting(samples[0], after, produced, self._encoder.calls(self.name, called))
        else:
            self._take(called, produced)
        for sample in samples:
            for waited, since in self._due(sample, produced - TURN_SECONDS):
                self._take(waited, since)

    def _due(self, sample: str, overdue: float) -> Iterator[tuple[Called, float]]:
        """The waiting reads whose turn has come, each as soon as those before it are taken."""
        while due := next(
            (
                each
                for each in self._queues.waiting(sample)
                if each.produced < overdue or self._counted.has(*each.after)
            ),
            None,
        ):
            if called := calls_format.decode(self._queues.take_waiting(due)).called:
                yield called, due.produced

    def _take(self, called: Called, produced: float) -> None:
        counts, changes = self._cluster(called, self._shard)
        for sample, reads in counts.items():
            last = self._progress[sample]
            progress = last._replace(produced=max(last.produced, produced), reads=last.reads + reads)
            self._note(sample, progress, [each.change for each in changes if each.sample == sample])

    def _finish(self, sample: str) -> None:
        """Send the sample's final changes. Reads that still wait are counted in, and go on waiting."""
        total, changes = self._progress[sample].reads, list[Change]()
        shard = Shard(self._clusters, self._classifier.model.profile)  # whose edits are never stored
        with self._store.undone():
            for called, _ in self._due(sample, math.inf):
                counts, some = self._cluster(called, shard)
                total, changes = total + counts.total(), changes + [each.change for each in some]
        self._note(sample, self._progress[sample]._replace(final=total), changes + shard.finish(sample))

    def _cluster(self, called: Called, shard: Shard) -> tuple[Counter[str], list[ReadChange]]:
        """How many of each sample's reads were new, and what they changed."""
        counts: Counter[str] = Counter()
        if not (new := self._counted.enter(called.spans)).any():
            return counts, []
        called, metrics = called.only(new), self._setup.metrics
        for sample, reads in zip(called.batch.samples, np.bincount(called.batch.sample_of).tolist(), strict=True):
            counts[sample] += reads
        with metrics.stage("place"):
            alignment = self._classifier.align(called.batch)
        with metrics.stage("survey"):
            return counts, shard.add(AlignedReads.of(called.batch, alignment, called.calls))

    def _note(self, sample: str, progress: Progress, changes: Sequence[Change] = ()) -> None:
        self._progress.put(sample, progress)
        if changes or progress.final:
            self._queues.add_update(encode_update(Update(sample, progress, changes)))
