"""Alerts: which OTUs raise one, at what level, and what it says."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from taxastream.classify.calls import Status
from taxastream.cluster.assign import FIRST_REVIEW
from taxastream.cluster.clusters import SECOND_REVIEW
from taxastream.sequence.taxonomy import FAMILY, GENUS, RANKS, deepest_name
from taxastream.survey.barcodes import SHOWN_NEIGHBOURS
from taxastream.survey.otu_table import CheckedOtu

PROVISIONAL_READS, CONFIRMED_READS = FIRST_REVIEW, SECOND_REVIEW  # at which a cluster gets a consensus

Kind = Literal["novel", "watchlist"]
Level = Literal["provisional", "confirmed", "withdrawn"]
KINDS: tuple[Kind, ...] = ("novel", "watchlist")
# Checks whose failure leaves an alert standing, but provisional, with what its summary then adds.
DOUBTS = {
    "decay": "may be a pseudogene",
    "nuclear_copy": "may be a nuclear copy",
    "translation": "its barcode does not translate",
}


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
    format: int = 1  # as store/alerts.py writes it

    def __str__(self) -> str:
        return f"{self.level.capitalize()} alert {self.id}. {self.summary}"

    def is_news_after(self, last: "Alert") -> bool:
        """Whether to tell of this state in mid-run: more reads alone are no news, nor is a passing doubt."""
        if self.level != last.level:
            return last.level != "confirmed" or not self.checks["nuclear_copy"]["passed"]
        return self.lineage != last.lineage or (self.consensus != last.consensus and self.reads >= 3 * last.reads)

    def withdrawn(self, why: str) -> Self:
        return replace(self, level="withdrawn", priority=0, summary=f"Withdrawn: {why}", time="")


def alert_id(taxon_id: str, kind: Kind) -> str:
    return f"{kind}-{taxon_id}"


def may_be_raised(checked: CheckedOtu) -> bool:
    return all(check.name in DOUBTS for check in checked.failed)


def _doubts(checked: CheckedOtu, kind: Kind) -> list[str]:
    """What keeps the alert provisional. It is still raised, since a few real animals are as odd.

    A pseudogene of a watched animal still shows that the animal is there.
    """
    return [DOUBTS[check.name] for check in checked.failed if kind == "novel" and check.name in DOUBTS]


def objection(checked: CheckedOtu, kind: Kind) -> str:
    """Why the OTU earns no alert of this kind; empty where it does."""
    otu = checked.otu
    if failed := [check for check in checked.failed if check.name not in ("consensus", *DOUBTS)]:
        return f"the {failed[0].name} check failed: {failed[0].detail}"
    if checked.silent:
        return "a named sample has the same animal"
    if otu.reads < PROVISIONAL_READS:
        return f"only {otu.reads} of its reads are of this animal"
    if not (otu.barcode.status == Status.NOVEL if kind == "novel" else checked.hit):
        return f"with more reads it is called {_name(checked)}, {checked.status}"
    return ""


def alert_on(checked: CheckedOtu, kind: Kind, final: bool) -> Alert:
    """The alert as the evidence stands, if nothing objects to it. `final` says that no more samples will come."""
    otu, barcode, hit = checked.otu, checked.otu.barcode, checked.hit if kind == "watchlist" else None
    waits = kind == "novel" and checked.may_be_copy and not final
    sure = otu.reads >= CONFIRMED_READS and may_be_raised(checked) and not _doubts(checked, kind) and not waits
    level: Level = "confirmed" if sure else "provisional"
    surprise = barcode.surprise
    nearest: list[dict[str, Any]] = [
        {"name": near.name, "similarity": near.similarity, "identity": near.identity}
        for near in barcode.nearest[:SHOWN_NEIGHBOURS]
    ]
    return Alert(
        id=alert_id(otu.taxon_id, kind),
        kind=kind,
        level=level,
        sample=otu.sample,
        taxon_id=otu.taxon_id,
        reads=otu.reads,
        priority=_priority(checked, kind, level),
        summary=_summary(checked, kind),
        lineage=dict(zip(RANKS, barcode.lineage, strict=True)),
        nearest=nearest,
        similarity=nearest[0]["similarity"] if nearest else None,
        identity=nearest[0]["identity"] if nearest else None,
        novelty=barcode.novelty,
        watched=list(hit.names) if hit else [],
        indistinguishable=list(hit.rivals) if hit else [],
        consensus=barcode.sequence,
        checks={check.name: {"passed": check.passed, "detail": check.detail} for check in checked.checks},
        animal=checked.otu_id,
        links=[{"sample": link.sample, "taxon_id": link.taxon_id, "reads": link.reads} for link in checked.links],
        surprise=surprise and {"bits": surprise.bits, "start": surprise.start, "end": surprise.end},
    )


def _priority(checked: CheckedOtu, kind: Kind, level: Level) -> int:
    """1 to 100; 50 and over for confirmed alerts."""
    barcode = checked.otu.barcode
    if kind == "watchlist":
        interest = 25.0 if checked.hit and not checked.hit.sure else 40.0
    else:
        interest = barcode.novelty * (20 + 5 * (not barcode.lineage[GENUS]) + 5 * (not barcode.lineage[FAMILY]))
    reads = min(9.0, 4.5 * math.log10(max(checked.otu.reads / PROVISIONAL_READS, 1)))
    return max(1, round(interest + reads)) + 51 * (level == "confirmed")


def _name(checked: CheckedOtu) -> str:
    return deepest_name(checked.otu.barcode.lineage, "an animal")


def _summary(checked: CheckedOtu, kind: Kind) -> str:
    otu, nearest = checked.otu, checked.otu.barcode.nearest
    where = f"{otu.reads} reads in {otu.sample}"
    if kind == "watchlist" and (hit := checked.hit):
        watched = " or ".join(hit.names)
        if not hit.sure:
            rivals = ", ".join(hit.rivals) or "a relative that the library lacks"
            return f"May be watched {watched}: the barcode can't tell it from {rivals}; {where}"
        return f"Watched {watched}{'' if watched == _name(checked) else f' ({_name(checked)})'}: {where}"
    *above, species = otu.barcode.lineage
    summary = f"Not in the library: {_name(checked)}{' sp.' * (any(above) and not species)}, {where}"
    if nearest:
        near = nearest[0]
        summary += f"; nearest is {near.name}, " + (
            f"similarity {near.similarity}" if near.identity is None else f"{near.identity}% identical"
        )
    return "; ".join([summary, *_doubts(checked, kind)])
