"""Alerts: which findings raise one, at what level, and the events that are stored for them."""

import json
import math
import sqlite3
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal, Self

from taxastream.classify.calls import Status
from taxastream.cluster.assign import FIRST_MARK
from taxastream.cluster.clusters import SECOND_MARK
from taxastream.sequence.taxonomy import FAMILY, GENUS, RANKS
from taxastream.survey.barcodes import SHOWN_NEIGHBOURS
from taxastream.survey.otu_table import Taxon

FORMAT = 1
PROVISIONAL_READS, CONFIRMED_READS = FIRST_MARK, SECOND_MARK  # at which a cluster gets a consensus

Kind = Literal["novel", "watchlist"]
Level = Literal["provisional", "confirmed", "withdrawn"]
KINDS: tuple[Kind, ...] = ("novel", "watchlist")


@dataclass(frozen=True)
class Alert:
    """One event of an alert. docs/alerts.md describes the fields."""

    id: str
    kind: Kind
    level: Level
    sample: str
    taxon_id: str
    reads: int
    priority: int
    summary: str
    lineage: dict[str, str]
    nearest: list[dict[str, Any]]
    similarity: float | None
    identity: float | None
    novelty: float
    watched: list[str]
    indistinguishable: list[str]
    consensus: str
    checks: dict[str, dict[str, Any]]
    animal: str
    links: list[dict[str, Any]]
    surprise: dict[str, float] | None = None
    time: str = ""
    format: int = FORMAT

    def json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def __str__(self) -> str:
        return f"{self.level.capitalize()} alert {self.id}. {self.summary}"

    def is_news_after(self, last: "Alert") -> bool:
        """While a run goes on, more reads alone are no news, and a confirmed alert is not made provisional again."""
        if self.level != last.level:
            return last.level != "confirmed"
        return self.lineage != last.lineage or (self.consensus != last.consensus and self.reads >= 3 * last.reads)

    def withdrawn(self, why: str) -> Self:
        return replace(self, level="withdrawn", priority=0, summary=f"Withdrawn: {why}", time="")


def alert_id(taxon_id: str, kind: Kind) -> str:
    return f"{kind}-{taxon_id}"


def may_be_raised(taxon: Taxon) -> bool:
    return all(check.name == "decay" for check in taxon.failed)


def _decayed(taxon: Taxon, kind: Kind) -> bool:
    """A few real animals are as odd as a pseudogene, so the alert is raised, but stays provisional.

    A pseudogene of a watched animal still shows that the animal is there.
    """
    return kind == "novel" and any(check.name == "decay" for check in taxon.failed)


def objection(taxon: Taxon, kind: Kind) -> str:
    """Why the taxon earns no alert of this kind; empty where it does."""
    finding = taxon.finding
    if failed := [check for check in taxon.failed if check.name not in ("consensus", "decay")]:
        return f"the {failed[0].name} check failed: {failed[0].detail}"
    if taxon.silent:
        return "a named sample has the same animal"
    if finding.reads < PROVISIONAL_READS:
        return f"only {finding.reads} of its reads are of this animal"
    if not (finding.barcode.status == Status.NOVEL if kind == "novel" else taxon.hit):
        return f"with more reads it is called {_name(taxon)}, {taxon.status}"
    return ""


def alert_on(taxon: Taxon, kind: Kind) -> Alert:
    """The alert as the evidence stands, if nothing objects to it."""
    finding, barcode, hit = taxon.finding, taxon.finding.barcode, taxon.hit if kind == "watchlist" else None
    sure = finding.reads >= CONFIRMED_READS and may_be_raised(taxon) and not _decayed(taxon, kind)
    level: Level = "confirmed" if sure else "provisional"
    nearest: list[dict[str, Any]] = [
        {"name": near.name, "similarity": near.similarity, "identity": near.identity}
        for near in barcode.nearest[:SHOWN_NEIGHBOURS]
    ]
    return Alert(
        id=alert_id(finding.taxon_id, kind),
        kind=kind,
        level=level,
        sample=finding.sample,
        taxon_id=finding.taxon_id,
        reads=finding.reads,
        priority=_priority(taxon, kind, level),
        summary=_summary(taxon, kind),
        lineage=dict(zip(RANKS, barcode.lineage, strict=True)),
        nearest=nearest,
        similarity=nearest[0]["similarity"] if nearest else None,
        identity=nearest[0]["identity"] if nearest else None,
        novelty=barcode.novelty,
        watched=list(hit.names) if hit else [],
        indistinguishable=list(hit.rivals) if hit else [],
        consensus=barcode.sequence,
        checks={check.name: {"passed": check.passed, "detail": check.detail} for check in taxon.checks},
        animal=taxon.animal,
        links=[{"sample": link.sample, "taxon_id": link.taxon_id, "reads": link.reads} for link in taxon.links],
        surprise=barcode.surprise._asdict() if barcode.surprise else None,
    )


def _priority(taxon: Taxon, kind: Kind, level: Level) -> int:
    """1 to 100; 50 and over for confirmed alerts."""
    barcode = taxon.finding.barcode
    if kind == "watchlist":
        interest = 25.0 if taxon.hit and not taxon.hit.sure else 40.0
    else:
        interest = barcode.novelty * (20 + 5 * (not barcode.lineage[GENUS]) + 5 * (not barcode.lineage[FAMILY]))
    reads = min(9.0, 4.5 * math.log10(max(taxon.finding.reads / PROVISIONAL_READS, 1)))
    return max(1, round(interest + reads)) + 51 * (level == "confirmed")


def _name(taxon: Taxon) -> str:
    return next((name for name in reversed(taxon.finding.barcode.lineage) if name), "an animal")


def _summary(taxon: Taxon, kind: Kind) -> str:
    finding, nearest = taxon.finding, taxon.finding.barcode.nearest
    where = f"{finding.reads} reads in {finding.sample}"
    if kind == "watchlist" and (hit := taxon.hit):
        watched = " or ".join(hit.names)
        if not hit.sure:
            rivals = ", ".join(hit.rivals) or "a relative that the library lacks"
            return f"May be watched {watched}: the barcode can't tell it from {rivals}; {where}"
        return f"Watched {watched}{'' if watched == _name(taxon) else f' ({_name(taxon)})'}: {where}"
    *above, species = finding.barcode.lineage
    summary = f"Not in the library: {_name(taxon)}{' sp.' * (any(above) and not species)}, {where}"
    if nearest:
        near = nearest[0]
        summary += f"; nearest is {near.name}, " + (
            f"similarity {near.similarity}" if near.identity is None else f"{near.identity}% identical"
        )
    return summary + "; may be a pseudogene" * _decayed(taxon, kind)


class AlertLog:
    """Every event in order, in the run's store, and the state of each alert in memory."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.latest = {alert.id: alert for alert in events(connection)}
        self._new: list[Alert] = []

    def put(self, alert: Alert) -> None:
        """Record an event, unless it says what the last one said."""
        if alert.id not in self.latest or replace(self.latest[alert.id], time="") != alert:
            self.latest[alert.id] = alert = replace(alert, time=datetime.now(UTC).isoformat(timespec="milliseconds"))
            self._connection.execute("INSERT INTO alerts (event) VALUES (?)", (alert.json(),))
            self._new.append(alert)

    def take_new(self) -> list[Alert]:
        new, self._new = self._new, []
        return new


def events(connection: sqlite3.Connection, after: int = 0, limit: int = -1) -> list[Alert]:
    """The run's events from number `after` + 1 on. They are numbered from 1, without gaps."""
    rows = connection.execute("SELECT event FROM alerts WHERE number > ? ORDER BY number LIMIT ?", (after, limit))
    return [Alert.from_json(event) for (event,) in rows]
