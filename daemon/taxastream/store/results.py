"""One run's results, read back from its folder."""

import json
import threading
from collections.abc import Callable
from io import BytesIO
from itertools import takewhile
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from taxastream.base.errors import InputError
from taxastream.base.files import replace_file
from taxastream.base.tsv import read_table
from taxastream.sequence.taxonomy import RANKS, Lineage

SUMMARY_FORMAT = MARKS_FORMAT = 1
MARKS_FILE, MARKS = "marks.json", ("new", "seen", "dismissed")
HAPLOTYPE_COLUMNS = ("sample", "taxon_id", "haplotype_id", "reads", "species", "sequence")

Json = dict[str, Any]
Value = TypeVar("Value")


class TaxonRow(NamedTuple):
    """A row of taxa.tsv: an OTU of one sample."""

    sample: str
    taxon_id: str
    status: str
    reads: int
    lineage: Lineage
    identity: float | None
    nearest: str
    flags: str
    similarity: float | None
    otu_id: str  # the column `animal`


class Results:
    """Threads may share one, and the run may go on meanwhile."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.summary = Parsed(folder / "summary.json", lambda: self._json("summary.json"))  # empty until it has begun
        self.marks = Parsed(folder / MARKS_FILE, self._read_marks)
        self._lock = threading.Lock()
        self._alerts: dict[str, tuple[int, Json]] = {}  # by id: the number of its last event, and that event
        self._events, self._offset, self._last = 0, 0, b""  # the last event that was read ends at the offset

    def taxon_rows(self) -> list[TaxonRow]:
        columns = ("sample", "taxon_id", "status", "reads", "identity", "nearest", "flags", "similarity", "animal")
        rows = read_table(self.folder / "taxa.tsv", (*columns, *RANKS))
        return [
            TaxonRow(sample, name, status, int(reads), tuple(ranks), number(identity), near, flags, number(cosine), otu)
            for sample, name, status, reads, identity, near, flags, cosine, otu, *ranks in rows
        ]

    def sequences(self) -> dict[str, str]:
        """The consensus, by taxon_id."""
        records = (self.folder / "consensus.fasta").read_text("ascii").split(">")[1:]
        return {header.split()[0]: "".join(lines) for header, *lines in map(str.splitlines, records)}

    def events(self, after: int = 0) -> list[Json]:
        """The last event of each alert that has had one since number `after`, the most pressing first."""
        self.count_events()
        with self._lock:
            changed = [alert for number, alert in self._alerts.values() if number > after]
        return sorted(changed, key=lambda alert: (-alert["priority"], -alert["reads"], alert["id"]))

    def last_events(self, names: list[str]) -> dict[str, Json]:
        """By id, for those of these alerts that there are."""
        self.count_events()
        with self._lock:
            return {name: self._alerts[name][1] for name in names if name in self._alerts}

    def count_events(self) -> int:
        """The number of events, after reading what alerts.jsonl has gained."""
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

    def write_summary(self, summary: Json) -> None:
        summary = {"format": SUMMARY_FORMAT, **summary}
        replace_file(self.folder / "summary.json", json.dumps(summary, indent=2) + "\n")
        self.summary.put(summary)

    def mark(self, name: str, mark: str) -> None:
        """Mark an alert. Marks have a file of their own, since the run holds its store open for writing."""
        with self._lock:
            marks = {each: kept for each, kept in (self._read_marks() | {name: mark}).items() if kept != "new"}
            replace_file(self.folder / MARKS_FILE, json.dumps({"format": MARKS_FORMAT, "marks": marks}, indent=2))

    def _json(self, name: str) -> Json:
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.folder / name} is damaged ({error}); remove it") from error

    def _read_marks(self) -> dict[str, str]:
        stored = self._json(MARKS_FILE)
        if stored and stored.get("format") != MARKS_FORMAT:
            raise InputError(f"{self.folder / MARKS_FILE} is not in format {MARKS_FORMAT}; upgrade taxastream")
        return dict(stored.get("marks", {}))


def number(cell: str) -> float | None:
    return float(cell) if cell else None


class Parsed(Generic[Value]):
    """A value that is made again only when its file has been replaced."""

    def __init__(self, path: Path, make: Callable[[], Value]) -> None:
        self._path, self._make, self._lock = path, make, threading.Lock()
        self._made: tuple[str, Value] | None = None

    def stamp(self) -> str:
        try:
            status = self._path.stat()
        except OSError:
            return ""
        return f"{status.st_mtime_ns:x}-{status.st_ino:x}-{status.st_size:x}"

    def __call__(self) -> Value:
        with self._lock:
            stamp = self.stamp()
            if not self._made or self._made[0] != stamp:
                self._made = stamp, self._make()
            return self._made[1]

    def put(self, value: Value) -> None:
        """Whoever has just written the file knows the value without reading it."""
        with self._lock:
            self._made = self.stamp(), value
