"""The whole flow from placed reads to taxa and alerts."""

import sqlite3
from collections.abc import Collection, Sequence

from taxastream.align.alignment import ProfileAlignment
from taxastream.classify.calls import Calls, Status
from taxastream.classify.classifier import Classifier
from taxastream.cluster.clusters import Change
from taxastream.cluster.shard import Samples
from taxastream.sequence.batch import ReadBatch
from taxastream.store import otus as store
from taxastream.survey.alerts import KINDS, Alert, AlertLog, alert_id, alert_on, may_be_raised, objection
from taxastream.survey.barcodes import Barcode, Barcodes, Finding
from taxastream.survey.otu_table import Register, Taxon
from taxastream.survey.watchlist import Watchlist


class Survey:
    """Every method writes through the connection, inside the caller's transaction. For one thread at a time."""

    def __init__(
        self,
        connection: sqlite3.Connection,
        classifier: Classifier,
        watchlist: Watchlist | None = None,
        controls: Collection[str] = (),
    ) -> None:
        self._samples = Samples(connection, classifier.align)
        self._connection, self._barcodes = connection, Barcodes(classifier)
        self._alerts, self._register = AlertLog(connection), Register(watchlist, controls)
        self._changed: set[str] = set()  # taxon ids
        self._finished = store.finished_samples(connection)
        for sample in store.samples_with_findings(connection):
            self._load(sample)

    def add(self, batch: ReadBatch, alignment: ProfileAlignment, calls: Calls) -> None:
        changes = self._samples.add(batch, alignment, calls)
        for sample in self._finished & self._samples.unsaved:
            self._reopen(sample)
        self._barcodes.expect(change.consensus for _, change in changes)
        for sample, change in changes:
            self.take(sample, [change])

    def take(self, sample: str, changes: Sequence[Change]) -> None:
        """Changes in a sample's clusters, which another process may hold."""
        self._reopen(sample)
        self._barcodes.expect(change.consensus for change in changes)
        for change in changes:
            if (finding := self._apply(sample, change)) and self._may_alert(finding):
                self._judge(self._register.review(finding), may_raise=True)

    def conclude(self, sample: str, changes: Sequence[Change]) -> None:
        """The changes that finish a sample. They hold until it changes again."""
        self._reopen(sample)
        self._finished.add(sample)
        self._store(sample).start_final()
        self._barcodes.expect(change.consensus for change in changes)
        for change in changes:
            self._apply(sample, change)

    def forget(self, sample: str) -> None:
        """Its clusters start over."""
        self._reopen(sample)
        for finding in self._register.of_sample(sample):
            self._register.remove(finding)
            self._store(sample).drop_finding(False, finding.taxon_id)

    def save(self) -> list[Alert]:
        """Call before each commit. Gives the events since the last call."""
        self._samples.save()
        for finding in self._register.affected_by(self._changed):
            if self._has_alert(finding):
                self._judge(self._register.review(finding), may_raise=False)
        self._changed.clear()
        return self._alerts.take_new()

    def finish(self) -> None:
        """Bring every taxon and alert up to the last read. If reads follow, they go on as if this had not been."""
        self._samples.save()
        for sample in store.samples_with_clusters(self._connection):
            if sample not in self._finished:
                self.conclude(sample, self._samples.finish(sample))
        self._changed.clear()
        for finding in sorted(filter(self._may_alert, self._register), key=_order):
            self._judge(self._register.review(finding), may_raise=True, final=True)
        for alert in list(self._alerts.latest.values()):
            if not self._register.get(alert.taxon_id):
                self._withdraw(alert.id, "its reads are of another taxon")

    def taxa(self) -> list[Taxon]:
        """By sample, with most reads first. Until `finish`, those with 10 reads or more, counted to within a fifth."""
        return [self._register.review(finding) for finding in sorted(self._register, key=_order)]

    def _store(self, sample: str) -> store.SampleStore:
        return store.SampleStore(self._connection, sample)

    def _load(self, sample: str) -> None:
        for taxon_id, reads, barcode in self._store(sample).findings(final=sample in self._finished):
            self._register.put(Finding(taxon_id, sample, reads, Barcode.from_json(barcode)))

    def _reopen(self, sample: str) -> None:
        if sample in self._finished:
            self._finished.remove(sample)
            self._store(sample).drop_final()
            for finding in self._register.of_sample(sample):
                self._register.remove(finding)
            self._load(sample)

    def _apply(self, sample: str, change: Change) -> Finding | None:
        taxon_id, reads, consensus, merged_into = change
        old, stored, final = self._register.get(taxon_id), self._store(sample), sample in self._finished
        if merged_into:
            if old:
                self._register.remove(old)
                stored.drop_finding(final, taxon_id)
            for kind in KINDS:
                self._withdraw(alert_id(taxon_id, kind), f"it is the same animal as {merged_into}")
            return None
        if consensus:
            finding = Finding(taxon_id, sample, reads, self._barcodes.of(consensus))
            stored.put_finding(final, taxon_id, reads, finding.barcode.json())
        elif old:
            finding = Finding(taxon_id, sample, reads, old.barcode)
            stored.put_count(final, taxon_id, reads)
        else:  # its consensus was lost on the way here, and the run says that it is incomplete
            return None
        self._register.put(finding)
        self._changed.add(taxon_id)
        return finding

    def _has_alert(self, finding: Finding) -> bool:
        return any(alert_id(finding.taxon_id, kind) in self._alerts.latest for kind in KINDS)

    def _may_alert(self, finding: Finding) -> bool:
        return finding.barcode.status == Status.NOVEL or bool(self._register.hit(finding)) or self._has_alert(finding)

    def _judge(self, taxon: Taxon, may_raise: bool, final: bool = False) -> None:
        """A new alert is raised only by its own reads, so which alerts there are doesn't depend on the commits."""
        for kind in KINDS:
            last = self._alerts.latest.get(alert_id(taxon.finding.taxon_id, kind))
            if why := objection(taxon, kind):
                self._withdraw(alert_id(taxon.finding.taxon_id, kind), why)
            elif last or (may_raise and may_be_raised(taxon)):
                alert = alert_on(taxon, kind)
                if final or not last or alert.is_news_after(last):
                    self._alerts.put(alert)

    def _withdraw(self, alert: str, why: str) -> None:
        if (last := self._alerts.latest.get(alert)) and last.level != "withdrawn":
            self._alerts.put(last.withdrawn(why))


def _order(finding: Finding) -> tuple[str, int, str]:
    return finding.sample, -finding.reads, finding.taxon_id
