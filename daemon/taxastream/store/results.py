"""One run's results as the JSON of docs/api.md. They are read from its folder, not from its memory."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from io import BytesIO
from itertools import takewhile
from pathlib import Path
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from taxastream.base.errors import InputError
from taxastream.base.files import replace_file
from taxastream.classify.calls import Status
from taxastream.output.abundance import Census, Row
from taxastream.output.methods import methods, title
from taxastream.store.database import STORE
from taxastream.store.health import LENGTH_STEP, NO_READS

FORMAT = 1
MARKS_FORMAT = 1
MARKS = ("new", "seen", "dismissed")
BRIEF = ("id", "kind", "level", "priority", "sample", "taxon_id", "reads", "summary", "time")
MOST_LISTED = 20  # problems, and as many notes

Json = dict[str, Any]
Value = TypeVar("Value")


class Results:
    """Threads may share one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._summary = _Parsed(folder / "summary.json", lambda: self._json("summary.json"))
        self._about = _Parsed(folder / "summary.json", self._read_about)
        self._taxa = _Parsed(folder / "summary.json", lambda: compact(taxa_json(self.census())))
        self._marks = _Parsed(folder / "marks.json", self._read_marks)
        self._lock = threading.Lock()
        self._alerts: dict[str, tuple[int, Json]] = {}  # by id: the number of its last event, and that event
        self._events, self._offset, self._last = 0, 0, b""  # the last event that was read ends at the offset

    def summary(self) -> Json:
        """Empty until the run has begun."""
        return self._summary.get()

    def about(self) -> Json:
        return self._about.get()

    def census(self) -> Census:
        return Census.read(self.folder, self.summary())

    def sequences(self) -> dict[str, str]:
        """The consensus, by taxon_id."""
        records = (self.folder / "consensus.fasta").read_text("ascii").split(">")[1:]
        return {header.split()[0]: "".join(lines) for header, *lines in map(str.splitlines, records)}

    def taxa(self) -> str:
        """As JSON text, made once for each version of the tables."""
        return self._taxa.get()

    def status(self) -> Json:
        revisions = {"taxa": self._summary.stamp(), "alerts": self._catch_up(), "marks": self._marks.stamp()}
        about = self.about()
        with self._stored() as stored:
            health = stored("page", "health") or NO_READS
        return {
            "format": FORMAT,
            **about,
            "now": round(time.time(), 2),
            "reads": sum(health["statuses"]),
            "by_status": {status.name.lower(): health["statuses"][status] for status in Status},
            "lengths": {"step": LENGTH_STEP, "counts": health["lengths"]},
            "qualities": {"step": 1, "counts": health["qualities"]},
            "timeline": health["timeline"],
            "revisions": revisions,
        }

    def events(self, after: int = 0) -> list[Json]:
        """Ranked: the last event of each alert that has had one since number `after`."""
        self._catch_up()
        with self._lock:
            changed = [alert for number, alert in self._alerts.values() if number > after]
        return sorted(changed, key=lambda alert: (-alert["priority"], -alert["reads"], alert["id"]))

    def alerts(self, after: int = 0) -> Json:
        """`events` in brief. The count is taken first, so a client that asks again from it misses nothing."""
        return {
            "events": self._catch_up(),
            "alerts": [{field: alert[field] for field in BRIEF} for alert in self.events(after)],
            "marks": self._marks.get(),
        }

    def unseen(self) -> int:
        self._catch_up()
        marks = self._marks.get()
        with self._lock:
            return sum(alert["level"] != "withdrawn" and name not in marks for name, (_, alert) in self._alerts.items())

    def evidence(self, names: list[str]) -> dict[str, Json]:
        """Of those of these alerts that there are."""
        self._catch_up()
        with self._lock:
            alerts = {name: self._alerts[name][1] for name in names if name in self._alerts}
        with self._stored() as stored:
            return {name: alert | (stored("evidence", name) or {}) for name, alert in alerts.items()}

    def mark(self, name: str, mark: str) -> None:
        """Marks have a file of their own, since the run holds its store open for writing."""
        with self._lock:
            marks = {each: kept for each, kept in (self._read_marks() | {name: mark}).items() if kept != "new"}
            replace_file(self.folder / "marks.json", json.dumps({"format": MARKS_FORMAT, "marks": marks}, indent=2))

    def _json(self, name: str) -> Json:
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.folder / name} is damaged ({error}); remove it") from error

    def _read_marks(self) -> dict[str, str]:
        stored = self._json("marks.json")
        if stored and stored.get("format") != MARKS_FORMAT:
            raise InputError(f"{self.folder / 'marks.json'} is not in format {MARKS_FORMAT}; upgrade taxastream")
        return dict(stored.get("marks", {}))

    def _read_about(self) -> Json:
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

    def _catch_up(self) -> int:
        """Read what alerts.jsonl has gained. Gives the number of events."""
        path = self.folder / "alerts.jsonl"
        with self._lock:
            with path.open("rb") if path.exists() else BytesIO() as file:
                file.seek(self._offset - len(self._last))
                if file.read(len(self._last)) != self._last:  # the folder was removed, and the run began anew
                    self._alerts, self._events, self._offset, self._last = {}, 0, file.seek(0), b""
                for line in takewhile(lambda line: line.endswith(b"\n"), file):  # the last may not be whole yet
                    event = json.loads(line)
                    self._events, self._offset, self._last = self._events + 1, self._offset + len(line), line
                    self._alerts[event["id"]] = self._events, event
            return self._events

    @contextmanager
    def _stored(self) -> Iterator[Callable[[str, str], Any]]:
        """Looks up a shelf and a key, as last committed. A store that is still being made is left alone."""
        if not self.summary():
            yield lambda *_: None
            return
        # Only a connection that may write tidies the write-ahead log away when it is the last to close.
        with closing(sqlite3.connect(f"{(self.folder / STORE).absolute().as_uri()}?mode=rw", uri=True)) as store:

            def stored(shelf: str, key: str) -> Any:
                query = "SELECT value FROM run WHERE shelf = ? AND key = ?"
                rows = store.execute(query, (shelf, json.dumps(key))).fetchall()
                return json.loads(rows[0][0]) if rows else None

            yield stored


_in_use: WeakValueDictionary[Path, Results] = WeakValueDictionary()


def results_of(folder: Path) -> Results:
    """The run and the server get the same one, so the page finds ready what was made for report.html."""
    return _in_use.setdefault(folder, Results(folder))


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def taxa_json(census: Census) -> Json:
    """By column, which is a third of the size and parses as much faster."""
    columns = list(zip(*census.rows, strict=True)) or [()] * len(Row._fields)
    return {
        "samples": census.samples,
        "taxa": [group._asdict() for group in census.taxa],
        "rows": dict(zip(Row._fields, columns, strict=True)),
    }


class _Parsed(Generic[Value]):
    """A value that is made again only when its file has been replaced."""

    def __init__(self, path: Path, make: Callable[[], Value]) -> None:
        self._path, self._make, self._lock = path, make, threading.Lock()
        self._made: tuple[str, Value] | None = None

    def stamp(self) -> str:
        try:
            facts = self._path.stat()
        except OSError:
            return ""
        return f"{facts.st_mtime_ns:x}-{facts.st_ino:x}-{facts.st_size:x}"

    def get(self) -> Value:
        with self._lock:
            stamp = self.stamp()
            if not self._made or self._made[0] != stamp:
                self._made = stamp, self._make()
            return self._made[1]
