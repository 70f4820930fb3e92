"""A worker's log: it runs for months, so each line has its time."""

import json
import logging
from collections import Counter
from datetime import UTC, datetime


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = super().format(record)
        return json.dumps({"time": time, "level": record.levelname.lower(), "logger": record.name, "message": message})


class _Throttle(logging.Filter):
    """A broker that is away, or a producer that sends nonsense, would otherwise fill the disk with one complaint."""

    def __init__(self) -> None:
        self._minute = 0
        self._said: Counter[tuple[str, int]] = Counter()  # in this minute, by the line of code that complains

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        if (minute := int(record.created // 60)) != self._minute:
            self._minute, self._said = minute, Counter()
        self._said[record.pathname, record.lineno] += 1
        return self._said[record.pathname, record.lineno] <= (100 if record.name.startswith("taxastream") else 1)


def set_up_logging(form: str) -> None:
    for handler in logging.getLogger().handlers:
        handler.addFilter(_Throttle())
        handler.setFormatter(_Json() if form == "json" else logging.Formatter("%(asctime)s %(message)s"))
    logging.captureWarnings(True)
    for library in ("faust", "mode", "aiokafka"):
        logging.getLogger(library).setLevel(logging.ERROR)
