"""Alert events in a store, and their codec, which alerts.jsonl, webhooks and the alerts topic share."""

import json

from taxastream.store.codecs import AsObject
from taxastream.store.database import Store
from taxastream.survey.alerts import Alert

ALERT = AsObject(
    Alert,
    *("id", "kind", "level", "sample", "taxon_id", "reads", "priority", "summary", "lineage", "nearest", "similarity"),
    *("identity", "novelty", "watched", "indistinguishable", "consensus", "checks", "animal", "links", "surprise"),
    *("time", "format"),
)


def alert_json(alert: Alert) -> str:
    return json.dumps(ALERT.encode(alert))


class AlertStore:
    """A run's events, numbered from 1 without gaps, and how many of them each receiver has got."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def events(self, after: int = 0, limit: int = -1) -> list[Alert]:
        rows = self._store.execute("SELECT event FROM alerts WHERE number > ? ORDER BY number LIMIT ?", (after, limit))
        return [ALERT.decode(json.loads(event)) for (event,) in rows]

    def add_event(self, alert: Alert) -> None:
        self._store.execute("INSERT INTO alerts (event) VALUES (?)", (alert_json(alert),))

    def delivered(self) -> dict[str, int]:
        return dict(self._store.execute("SELECT receiver, done FROM deliveries"))

    def put_delivered(self, receiver: str, done: int) -> None:
        self._store.execute("INSERT OR REPLACE INTO deliveries VALUES (?, ?)", (receiver, done))
