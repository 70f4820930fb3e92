"""One run's results as the JSON of docs/api.md, and as report.html, which has those answers inside it."""

import json
import threading
import time
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from taxastream.base.files import replace_file
from taxastream.classify.calls import STATUS_LABELS
from taxastream.output.abundance import AbundanceTable
from taxastream.output.methods import methods, title
from taxastream.store.database import read_store
from taxastream.store.health import LENGTH_STEP, NO_READS
from taxastream.store.results import Json, Parsed, Results
from taxastream.web.page import report_html

FORMAT = 1
BRIEF = ("id", "kind", "level", "priority", "sample", "taxon_id", "reads", "summary", "time")
OTU_COLUMNS = ("taxon_id", "reads", "identity", "similarity", "nearest", "flags")
MOST_LISTED = 20  # problems, and as many notes


class Answers(Results):
    """A run and its server share one, so that the page finds ready what was made for report.html."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.about = Parsed(folder / "summary.json", self._about)
        self.taxa = Parsed(
            folder / "summary.json", lambda: taxa_json(AbundanceTable(self.taxon_rows(), self.summary()))
        )
        self._writing = threading.Lock()  # the run and the server both write report.html
        self._runs: WeakValueDictionary[str, Answers] = WeakValueDictionary()

    def of_run(self, name: str) -> "Answers":
        """Those of a folder in `runs/`, where these are of a worker's OUT."""
        with self._lock:
            return self._runs.setdefault(name, Answers(self.folder / "runs" / name))

    def status(self) -> Json:
        revisions = {"taxa": self.summary.stamp(), "alerts": self.count_events(), "marks": self.marks.stamp()}
        about, health = self.about(), self._stored("page", ["health"]).get("health") or NO_READS
        return {
            "format": FORMAT,
            **about,
            "now": round(time.time(), 2),
            "reads": sum(health["statuses"]),
            "by_status": dict(zip(STATUS_LABELS, health["statuses"], strict=True)),
            "lengths": {"step": LENGTH_STEP, "counts": health["lengths"]},
            "qualities": {"step": 1, "counts": health["qualities"]},
            "timeline": health["timeline"],
            "revisions": revisions,
        }

    def alerts(self, after: int = 0) -> Json:
        """`events` in brief. The count is taken first, so a client that asks again from it misses nothing."""
        return {
            "events": self.count_events(),
            "alerts": [{field: alert[field] for field in BRIEF} for alert in self.events(after)],
            "marks": self.marks(),
        }

    def unseen(self) -> int:
        marks = self.marks()
        return sum(alert["level"] != "withdrawn" and alert["id"] not in marks for alert in self.events())

    def evidence(self, names: list[str]) -> dict[str, Json]:
        """By id, for those of these alerts that there are: the last event, with its evidence."""
        alerts, stored = self.last_events(names), self._stored("evidence", names)
        return {name: alert | (stored.get(name) or {}) for name, alert in alerts.items()}

    def report(self) -> str:
        alerts = self.alerts()
        evidence = self.evidence([alert["id"] for alert in alerts["alerts"]])
        texts = {"status": compact(self.status()), "taxa": self.taxa(), "alerts": compact(alerts)}
        return report_html(texts | {"evidence": compact(evidence)})

    def write_report(self) -> None:
        with self._writing:
            replace_file(self.folder / "report.html", self.report())

    def _about(self) -> Json:
        if not (summary := self.summary()):
            return {"state": "waiting", "title": "", "surveyed": True, "problems": [], "notes": [], "versions": {}}
        return {
            "state": "finished" if summary["finished"] else "running",
            "title": title(summary),
            "simulated": bool(summary["inputs"].get("simulated")),
            "surveyed": (self.folder / "taxa.tsv").exists(),
            "problems": summary["problems"][:MOST_LISTED],
            "notes": summary["notes"][:MOST_LISTED],
            "versions": summary["versions"],
            "methods": methods(summary),
        }

    def _stored(self, table: str, keys: list[str]) -> Json:
        """These values of a key-value table, as last committed. A store that is still being made is left alone."""
        if not self.summary():
            return {}
        with read_store(self.folder) as store:
            return {key: store.look_up(table, key) for key in keys}


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def taxa_json(table: AbundanceTable) -> str:
    """The table by column, which is a third of the size and parses as much faster."""
    entries = table.entries
    rows = {"sample": [entry.sample for entry in entries], "taxon": [entry.taxon for entry in entries]}
    rows |= {name: [getattr(entry.otu, name) for entry in entries] for name in OTU_COLUMNS}
    taxa = [{"id": each.id, "name": each.name, "status": each.status, "lineage": each.lineage} for each in table.taxa]
    return compact({"samples": table.samples, "taxa": taxa, "rows": rows})
