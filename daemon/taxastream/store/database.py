"""The SQLite file in OUT that holds all of a run's state. A transaction is always open on it."""

import errno
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from taxastream.base.errors import SettingError, TaxastreamError

FORMAT = 1
STORE = "run.sqlite"
LOCK = ".lock"
RESULTS = ("reads.tsv", "taxa.tsv", "consensus.fasta", "alerts.jsonl", "summary.json", "report.html", "exports")


class OtherRun(SettingError):
    """OUT holds a run with other input, settings or library."""


class Shelf(dict[str, Any]):
    """A dict of JSON values that lives in the store. Change it through `put`."""

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        rows = connection.execute("SELECT key, value FROM run WHERE shelf = ?", (name,))
        super().__init__((json.loads(key), json.loads(value)) for key, value in rows)
        self._connection, self._name = connection, name

    def put(self, key: str, value: Any) -> bool:
        """None removes the key. Tells whether anything changed."""
        if self.get(key) == value:
            return False
        row = (self._name, json.dumps(key))  # a file's name need not be valid Unicode
        if value is None:
            del self[key]
            self._connection.execute("DELETE FROM run WHERE shelf = ? AND key = ?", row)
        else:
            self[key] = value
            self._connection.execute("INSERT OR REPLACE INTO run VALUES (?, ?, ?)", (*row, json.dumps(value)))
        return True


def holds_run(out: Path) -> bool:
    """Refuses a place where a run would overwrite something."""
    if out.exists() and not out.is_dir():
        raise SettingError(f"{out} is a file; OUT must be a folder")
    if not (out / STORE).exists() and (found := [name for name in RESULTS if (out / name).exists()]):
        raise SettingError(f"{out} holds {found[0]} but no {STORE} to resume from; choose another OUT")
    return (out / STORE).exists()


@contextmanager
def open_store(out: Path, identity: Mapping[str, Any]) -> Iterator[sqlite3.Connection]:
    """`identity` is all that decides the results. A store that holds work under another is refused."""
    holds_run(out)
    with (
        _disk_errors(out),
        _lock(out),
        closing(sqlite3.connect(out / STORE, isolation_level=None, check_same_thread=False)) as connection,
    ):
        try:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                raise
            raise TaxastreamError(f"{out / STORE} is damaged ({error}); choose another OUT") from error
        if version not in (0, FORMAT):
            raise SettingError(f"{out} is in format {version}, and this release knows {FORMAT}; upgrade taxastream")
        connection.executescript(
            f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN; PRAGMA user_version = {FORMAT};
            CREATE TABLE IF NOT EXISTS run (shelf, key, value, PRIMARY KEY (shelf, key)) WITHOUT ROWID"""
        )
        _claim(out, connection, json.loads(json.dumps(identity)))
        yield connection


@contextmanager
def _disk_errors(out: Path) -> Iterator[None]:
    advice = "What was committed is kept, and the same command goes on from there"
    try:
        yield
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname.startswith("SQLITE_ERROR"):
            raise
        raise TaxastreamError(f"can't write to {out}: {error}. {advice}") from error
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise TaxastreamError(f"can't write to {out}: the disk is full ({error.strerror}). {advice}") from error


@contextmanager
def _lock(out: Path) -> Iterator[None]:
    """SQLite's file lock works on every system, and ends with the process. The store itself stays open to readers."""
    out.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(out / LOCK, timeout=0, isolation_level=None, check_same_thread=False)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise SettingError(f"another process is writing to {out}; stop it, or choose another OUT") from error
        yield


def _claim(out: Path, connection: sqlite3.Connection, identity: Mapping[str, Any]) -> None:
    stored = Shelf(connection, "identity")
    used = Shelf(connection, "counts") or Shelf(connection, "positions")
    for name in sorted({*stored, *identity}):
        before, now = stored.get(name), identity.get(name)
        if used and before != now:
            raise OtherRun(
                f"{out} holds a run with other {name}: {_show(before)} then, {_show(now)} now. "
                "Repeat its command to resume it, or choose another OUT"
            )
        stored.put(name, now)


def _show(value: Any) -> str:
    text = "none" if value is None else ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if len(text) <= 300 else text[:300] + "..."
