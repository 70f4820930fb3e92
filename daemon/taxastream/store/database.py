"""The SQLite file in OUT that holds all of a run's state."""

import errno
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

from taxastream.base.errors import InputError, SettingError, TaxastreamError
from taxastream.store.codecs import AsList, AsObject
from taxastream.store.schema import FORMAT, SCHEMA

STORE = "run.sqlite"
LOCK = ".lock"
RESULTS = (
    "reads.tsv",
    "taxa.tsv",
    "consensus.fasta",
    "haplotypes.tsv",
    "haplotypes.fasta",
    "alerts.jsonl",
    "summary.json",
    "report.html",
    "exports",
)

Value = TypeVar("Value")


class Store(sqlite3.Connection):
    """A connection to a store. A writer's is always in a transaction, so what it has not committed is lost."""

    format = FORMAT  # as it was found

    @classmethod
    def connect(cls, path: Path | str, **options: Any) -> Self:
        return sqlite3.connect(path, isolation_level=None, check_same_thread=False, factory=cls, **options)

    def begin(self) -> None:
        """Start to write. The first commit also brings the store to the present format."""
        self.executescript(f"BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}")

    def commit(self) -> None:
        self.execute("COMMIT")
        self.execute("BEGIN")

    @contextmanager
    def undone(self) -> Iterator[None]:
        """What the block writes is taken back at its end."""
        self.execute("SAVEPOINT undone")
        yield
        self.execute("ROLLBACK TO undone")
        self.execute("RELEASE undone")

    def look_up(self, table: str, key: str) -> Any:
        """One value of a key-value table, or None."""
        rows = self.execute("SELECT value FROM run WHERE shelf = ? AND key = ?", (table, json.dumps(key))).fetchall()
        return next((json.loads(value) for (value,) in rows), None)


class KeyValues(dict[str, Value]):
    """A key-value table of a store, held in memory too. Change it through `put`. Without a codec, values are JSON."""

    def __init__(self, store: Store, name: str, codec: AsList[Value] | AsObject[Value] | None = None) -> None:
        self._store, self._name, self._codec = store, name, codec
        for key, value in store.execute("SELECT key, value FROM run WHERE shelf = ?", (name,)):
            self[json.loads(key)] = codec.decode(json.loads(value)) if codec else json.loads(value)

    def put(self, key: str, value: Value | None) -> bool:
        """None removes the key. Tells whether anything changed."""
        if self.get(key) == value:
            return False
        row = (self._name, json.dumps(key))  # a file's name need not be valid Unicode
        if value is None:
            del self[key]
            self._store.execute("DELETE FROM run WHERE shelf = ? AND key = ?", row)
        else:
            self[key], text = value, json.dumps(self._codec.encode(value) if self._codec else value)
            self._store.execute("INSERT OR REPLACE INTO run VALUES (?, ?, ?)", (*row, text))
        return True


def holds_run(out: Path) -> bool:
    """Whether OUT has a store. Refuses a place where a run would overwrite something."""
    if out.exists() and not out.is_dir():
        raise SettingError(f"{out} is a file; OUT must be a folder")
    if not (out / STORE).exists() and (found := [name for name in RESULTS if (out / name).exists()]):
        raise SettingError(f"{out} holds {found[0]} but no {STORE} to resume from; choose another OUT")
    return (out / STORE).exists()


@contextmanager
def open_store(out: Path) -> Iterator[Store]:
    """The store in OUT, or a new one, for its one writer."""
    holds_run(out)
    with _disk_errors(out), _lock(out), closing(Store.connect(out / STORE)) as store:
        try:
            (store.format,) = store.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                raise
            raise TaxastreamError(f"{out / STORE} is damaged ({error}); choose another OUT") from error
        if store.format > FORMAT:
            raise SettingError(
                f"{out} is in format {store.format}, and this release knows {FORMAT}; upgrade taxastream"
            )
        store.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        store.begin()
        yield store


@contextmanager
def read_store(out: Path) -> Iterator[Store]:
    """The store as last committed, while its writer goes on."""
    try:  # only a connection that may write tidies the write-ahead log away when it is the last to close
        with closing(Store.connect(f"{(out / STORE).absolute().as_uri()}?mode=rw", uri=True)) as store:
            yield store
    except sqlite3.Error as error:
        raise InputError(f"{out / STORE} can't be read: {error}") from error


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
    """Keep other writers out, by a file lock of SQLite's: it works on every system, and ends with the process."""
    out.mkdir(parents=True, exist_ok=True)
    with closing(Store.connect(out / LOCK, timeout=0)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise SettingError(f"another process is writing to {out}; stop it, or choose another OUT") from error
        yield
