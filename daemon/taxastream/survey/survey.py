"""The whole flow from changes in the samples' clusters to checked OTUs and alerts."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Protocol

from taxastream.base.shares import apportioned
from taxastream.classify.calls import Status
from taxastream.cluster.clusters import Change
from taxastream.cluster.shard import ReadChange
from taxastream.survey.alerts import KINDS, Alert, alert_id, alert_on, may_be_raised, objection
from taxastream.survey.barcodes import Barcodes, Otu
from taxastream.survey.otu_table import CheckedOtu, OtuTable
from taxastream.survey.species import otus_of, with_earlier_ids

SURVEY_METHOD = "2"  # goes up with each release whose code gives other taxa or alerts for the same calls and reads


class SurveyStorage(Protocol):
    """A finished sample has its OTUs twice: as they stood, for reads that may yet follow, and `final`."""

    def samples(self) -> Iterable[str]: ...
    def finished_samples(self) -> set[str]: ...
    def otus(self, sample: str, final: bool) -> Iterable[Otu]: ...
    def put_otu(self, otu: Otu, final: bool) -> None: ...
    def put_reads(self, otu: Otu, final: bool) -> None: ...
    def drop_otu(self, otu: Otu, final: bool) -> None: ...
    def start_final(self, sample: str) -> None: ...
    def drop_final(self, sample: str) -> None: ...
    def events(self) -> Iterable[Alert]: ...
    def add_event(self, alert: Alert) -> None: ...


class Survey:
    """Each change goes straight to the storage, whose owner commits. For one thread at a time."""

    def __init__(self, storage: SurveyStorage, barcodes: Barcodes, table: OtuTable) -> None:
        self._storage, self._barcodes, self._table = storage, barcodes, table
        self._alerts = {alert.id: alert for alert in storage.events()}  # the last event of each
        self._new_events: list[Alert] = []
        self.finished = storage.finished_samples()
        for sample in storage.samples():
            self._load(sample)
        self._changed = {otu.taxon_id for otu in table if otu.sample not in self.finished}  # since `cross_check`
        self._orphans: dict[
            str, dict[str, str]
        ] = {}  # by sample and taxon id: barcodes of alerts from before an upgrade
        for alert in self._alerts.values():
            if alert.level != "withdrawn" and alert.taxon_id not in table:
                self._orphans.setdefault(alert.sample, {})[alert.taxon_id] = alert.consensus

    def add(self, samples: Collection[str], changes: Sequence[ReadChange]) -> None:
        """These samples have had reads, which brought these changes."""
        for sample in samples:
            self._reopen(sample)
        self._barcodes.expect(haplotype.consensus for each in changes for haplotype in each.change.haplotypes)
        for each in changes:
            for otu in filter(self._may_alert, self._apply(each.sample, each.change)):
                self._judge(self._table.review(otu), may_raise=True)

    def conclude(self, sample: str, changes: Sequence[Change]) -> None:
        """Take the changes that finish a sample. They hold until it has reads again."""
        self._reopen(sample)
        self.finished.add(sample)
        self._storage.start_final(sample)
        self._barcodes.expect(haplotype.consensus for change in changes for haplotype in change.haplotypes)
        for change in changes:
            self._apply(sample, change)

    def forget(self, sample: str) -> None:
        """Drop the OTUs of a sample whose clusters start over."""
        self._reopen(sample)
        for otu in self._table.of_sample(sample):
            self._table.remove(otu)
            self._storage.drop_otu(otu, final=False)

    def cross_check(self) -> None:
        """Judge again the alerts that the news of other OTUs bears on: they may be chimeras, jumps or contaminants."""
        for otu in self._table.affected_by(self._changed):
            if self._has_alert(otu):
                self._judge(self._table.review(otu), may_raise=False)
        self._changed.clear()

    def take_events(self) -> list[Alert]:
        """The events since the last call."""
        events, self._new_events = self._new_events, []
        return events

    def finish(self) -> None:
        """Bring every alert up to the last read, once the samples are concluded."""
        self._changed.clear()
        for otu in sorted(filter(self._may_alert, self._table), key=_order):
            self._judge(self._table.review(otu), may_raise=True, final=True)
        for alert in list(self._alerts.values()):
            if alert.taxon_id not in self._table:
                self._withdraw(alert.id, "its reads are of another taxon")

    def otus(self) -> list[CheckedOtu]:
        """By sample, with most reads first. Until it is concluded, those with 10 reads or more, to within a fifth."""
        return [self._table.review(otu) for otu in sorted(self._table, key=_order)]

    def _load(self, sample: str) -> None:
        for otu in self._storage.otus(sample, final=sample in self.finished):
            self._table.put(otu)

    def _reopen(self, sample: str) -> None:
        if sample in self.finished:
            self.finished.remove(sample)
            self._storage.drop_final(sample)
            for otu in self._table.of_sample(sample):
                self._table.remove(otu)
            self._load(sample)

    def _apply(self, sample: str, change: Change) -> list[Otu]:
        """Gives the cluster's OTUs."""
        last, final, otus = self._table.of_cluster(change.taxon_id), sample in self.finished, []
        if change.haplotypes:
            barcodes = [self._barcodes.of(each.consensus) for each in change.haplotypes]
            counts = apportioned(change.reads, [each.reads for each in change.haplotypes])
            otus = otus_of(sample, change.taxon_id, barcodes, counts, last)
            otus = with_earlier_ids(otus, last, self._orphans.get(sample, {}))
        elif last and not change.merged_into:  # with no `last`, its consensus was lost, and the run says so
            shares = iter(apportioned(change.reads, [reads for otu in last for reads in otu.counts]))
            otus = [replace(otu, counts=tuple(islice(shares, len(otu.counts)))) for otu in last]
        for otu in (otu for otu in last if all(otu.taxon_id != each.taxon_id for each in otus)):
            self._table.remove(otu)
            self._storage.drop_otu(otu, final)
            for kind in KINDS:
                same = change.merged_into or otus[0].taxon_id
                self._withdraw(alert_id(otu.taxon_id, kind), f"it is the same animal as {same}")
        for otu in otus:
            (self._storage.put_otu if change.haplotypes else self._storage.put_reads)(otu, final)
            self._table.put(otu)
            self._changed.add(otu.taxon_id)
        return otus

    def _has_alert(self, otu: Otu) -> bool:
        return any(alert_id(otu.taxon_id, kind) in self._alerts for kind in KINDS)

    def _may_alert(self, otu: Otu) -> bool:
        return otu.barcode.status == Status.NOVEL or bool(self._table.hit(otu)) or self._has_alert(otu)

    def _judge(self, checked: CheckedOtu, may_raise: bool, final: bool = False) -> None:
        """Raise, update or withdraw its alerts. Only its own reads raise one, so timing doesn't decide which."""
        for kind in KINDS:
            last = self._alerts.get(alert_id(checked.otu.taxon_id, kind))
            if why := objection(checked, kind):
                self._withdraw(alert_id(checked.otu.taxon_id, kind), why)
            elif last or (may_raise and may_be_raised(checked)):
                alert = alert_on(checked, kind, final)
                if final or not last or alert.is_news_after(last):
                    self._record(alert)

    def _withdraw(self, alert: str, why: str) -> None:
        if (last := self._alerts.get(alert)) and last.level != "withdrawn":
            self._record(last.withdrawn(why))

    def _record(self, alert: Alert) -> None:
        """Store an event, unless it says what the last one said."""
        if alert.id not in self._alerts or replace(self._alerts[alert.id], time="") != alert:
            self._alerts[alert.id] = alert = replace(alert, time=datetime.now(UTC).isoformat(timespec="milliseconds"))
            self._storage.add_event(alert)
            self._new_events.append(alert)


def _order(otu: Otu) -> tuple[str, int, str]:
    return otu.sample, -otu.reads, otu.taxon_id
