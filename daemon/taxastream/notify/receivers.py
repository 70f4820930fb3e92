"""Where alerts are sent, and what each kind of receiver is told."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

from taxastream.base.errors import SettingError
from taxastream.store.alerts import ALERT
from taxastream.survey.alerts import Alert

FIRING_FOR = timedelta(days=7)  # Alertmanager ends an alert that isn't sent again, and a run ends before people look
ALERTMANAGER_PATH = "/api/v2/alerts"


@dataclass(frozen=True)
class Receiver:
    kind: str
    url: str = field(repr=False)  # may be a secret
    body: Callable[[Alert], Any]
    levels_only: bool = False  # people read it, so it gets changes of level, and no other updates

    @property
    def key(self) -> str:
        """Its name in the store: with a digest of the URL, so that a corrected URL gets every alert."""
        return f"{self.kind} {hashlib.sha256(self.url.encode()).hexdigest()[:12]}"


def receivers(webhook: str | None, slack: str | None, alertmanager: str | None) -> list[Receiver]:
    chosen = []
    if webhook:
        chosen.append(Receiver("webhook", _checked("webhook", webhook), ALERT.encode))
    if slack:
        chosen.append(Receiver("slack", _checked("slack", slack), slack_message, levels_only=True))
    if alertmanager:
        base = _checked("alertmanager", alertmanager).rstrip("/").removesuffix(ALERTMANAGER_PATH)
        chosen.append(Receiver("alertmanager", base + ALERTMANAGER_PATH, alertmanager_alerts))
    return chosen


def _checked(option: str, url: str) -> str:
    try:
        parts = urlsplit(url := url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise SettingError(f"--{option} must be a URL that starts with http:// or https://")


def slack_message(alert: Alert) -> dict[str, Any]:
    """The alert as plain-text blocks, so that a sample's name can't mention a channel or pose as a link."""
    lineage = " > ".join(name for name in alert.lineage.values() if name)
    checks = "\n".join(
        f"{name}: {'passed' if check['passed'] else 'FAILED'} ({check['detail']})"
        for name, check in alert.checks.items()
    )
    sections = [str(alert)] if alert.level == "withdrawn" else [str(alert), lineage, checks, alert.consensus]
    escaped = str(alert).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return {
        "text": escaped,  # for notifications
        "mrkdwn": False,
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": text[:3000], "emoji": False}}
            for text in sections
            if text
        ],
    }


def alertmanager_alerts(alert: Alert) -> list[dict[str, Any]]:
    """An alert for each level, of which only the present one fires: labels are an alert's identity there."""
    now = datetime.now(UTC)
    annotations = {
        "summary": alert.summary,
        "lineage": ";".join(alert.lineage.values()),
        "reads": str(alert.reads),
        "priority": str(alert.priority),
        "consensus": alert.consensus,
    }
    name = "TaxastreamNovel" if alert.kind == "novel" else "TaxastreamWatchlist"
    return [
        {
            "labels": {"alertname": name, "id": alert.id, "kind": alert.kind, "level": level, "sample": alert.sample},
            "annotations": annotations,
            "startsAt": min(datetime.fromisoformat(alert.time), now).isoformat(),
            "endsAt": (now + FIRING_FOR if level == alert.level else now).isoformat(),
        }
        for level in ("provisional", "confirmed")
    ]
