"""The survey's tables in the run's store. Every write joins the caller's transaction."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from taxastream.base.errors import InputError
from taxastream.cluster.pileup import KeptRead

VERSION = 1
SCHEMA = (
    "CREATE TABLE IF NOT EXISTS survey_format (version INTEGER NOT NULL)",
    "CREATE TABLE IF NOT EXISTS survey_clusters"
    " (sample TEXT, serial INTEGER, state BLOB, centre BLOB, PRIMARY KEY (sample, serial))",
    "CREATE TABLE IF NOT EXISTS survey_drafts"
    " (sample TEXT, serial INTEGER, taxon_id TEXT, draft TEXT, PRIMARY KEY (sample, serial))",
    "CREATE TABLE IF NOT EXISTS survey_reads (sample TEXT, serial INTEGER,"
    " bases TEXT, lead INTEGER, tail INTEGER, start INTEGER, end INTEGER, error REAL)",
    "CREATE INDEX IF NOT EXISTS survey_reads_of_cluster ON survey_reads (sample, serial)",
    # A finished sample has its findings twice: as they stood, for reads that may yet follow, and final.
    "CREATE TABLE IF NOT EXISTS survey_findings"
    " (sample TEXT, final INTEGER, taxon_id TEXT, reads INTEGER, barcode TEXT, PRIMARY KEY (sample, final, taxon_id))",
    "CREATE TABLE IF NOT EXISTS survey_finished (sample TEXT PRIMARY KEY)",
    "CREATE TABLE IF NOT EXISTS alerts (number INTEGER PRIMARY KEY, event TEXT)",
)


def prepare(connection: sqlite3.Connection) -> None:
    for statement in SCHEMA:
        connection.execute(statement)
    found = connection.execute("SELECT version FROM survey_format").fetchone()
    if found is None:
        connection.execute("INSERT INTO survey_format VALUES (?)", (VERSION,))
    elif found[0] != VERSION:
        raise InputError(f"this run's survey is in format {found[0]}, and this release reads format {VERSION}")


def samples_with_findings(connection: sqlite3.Connection) -> list[str]:
    return [sample for (sample,) in connection.execute("SELECT DISTINCT sample FROM survey_findings ORDER BY sample")]


def samples_with_clusters(connection: sqlite3.Connection) -> list[str]:
    return [sample for (sample,) in connection.execute("SELECT DISTINCT sample FROM survey_clusters ORDER BY sample")]


def finished_samples(connection: sqlite3.Connection) -> set[str]:
    return {sample for (sample,) in connection.execute("SELECT sample FROM survey_finished")}


@contextmanager
def undone(connection: sqlite3.Connection) -> Iterator[None]:
    """What the block writes is taken back at its end."""
    connection.execute("SAVEPOINT undone")
    yield
    connection.execute("ROLLBACK TO undone")
    connection.execute("RELEASE undone")


class SampleStore:
    """One sample's clusters. Their kept reads stay on disk, so memory does not grow with them."""

    def __init__(self, connection: sqlite3.Connection, sample: str) -> None:
        self._connection, self.sample = connection, sample

    def clusters(self) -> list[tuple[bytes, bytes]]:
        query = "SELECT state, centre FROM survey_clusters WHERE sample = ?"
        return self._connection.execute(query, (self.sample,)).fetchall()

    def put_clusters(self, clusters: Iterable[tuple[int, bytes, bytes]]) -> None:
        rows = ((self.sample, *cluster) for cluster in clusters)
        self._connection.executemany("INSERT OR REPLACE INTO survey_clusters VALUES (?, ?, ?, ?)", rows)

    def drop_clusters(self, serials: Iterable[int]) -> None:
        keys = [(self.sample, serial) for serial in serials]
        for table in ("survey_clusters", "survey_drafts", "survey_reads"):
            self._connection.executemany(f"DELETE FROM {table} WHERE sample = ? AND serial = ?", keys)

    def draft(self, serial: int) -> tuple[str, str]:
        """The cluster's taxon id and its last draft; both empty while it is young."""
        query = "SELECT taxon_id, draft FROM survey_drafts WHERE sample = ? AND serial = ?"
        return self._connection.execute(query, (self.sample, serial)).fetchone() or ("", "")

    def put_draft(self, serial: int, taxon_id: str, draft: str) -> None:
        row = (self.sample, serial, taxon_id, draft)
        self._connection.execute("INSERT OR REPLACE INTO survey_drafts VALUES (?, ?, ?, ?)", row)

    def reads(self, serial: int) -> list[KeptRead]:
        query = "SELECT bases, lead, tail, start, end, error FROM survey_reads WHERE sample = ? AND serial = ?"
        return [KeptRead(*row) for row in self._connection.execute(query + " ORDER BY rowid", (self.sample, serial))]

    def add_reads(self, reads: Iterable[tuple[int, KeptRead]]) -> None:
        rows = ((self.sample, serial, *read) for serial, read in reads)
        self._connection.executemany("INSERT INTO survey_reads VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def drop_reads(self, serial: int) -> None:
        self._connection.execute("DELETE FROM survey_reads WHERE sample = ? AND serial = ?", (self.sample, serial))

    def findings(self, final: bool) -> list[tuple[str, int, str]]:
        query = "SELECT taxon_id, reads, barcode FROM survey_findings WHERE sample = ? AND final = ?"
        return self._connection.execute(query, (self.sample, final)).fetchall()

    def put_finding(self, final: bool, taxon_id: str, reads: int, barcode: str) -> None:
        row = (self.sample, final, taxon_id, reads, barcode)
        self._connection.execute("INSERT OR REPLACE INTO survey_findings VALUES (?, ?, ?, ?, ?)", row)

    def put_count(self, final: bool, taxon_id: str, reads: int) -> None:
        statement = "UPDATE survey_findings SET reads = ? WHERE sample = ? AND final = ? AND taxon_id = ?"
        self._connection.execute(statement, (reads, self.sample, final, taxon_id))

    def drop_finding(self, final: bool, taxon_id: str) -> None:
        statement = "DELETE FROM survey_findings WHERE sample = ? AND final = ? AND taxon_id = ?"
        self._connection.execute(statement, (self.sample, final, taxon_id))

    def start_final(self) -> None:
        self._connection.execute("INSERT INTO survey_finished VALUES (?)", (self.sample,))
        self._connection.execute(
            "INSERT INTO survey_findings SELECT sample, 1, taxon_id, reads, barcode"
            " FROM survey_findings WHERE sample = ?",
            (self.sample,),
        )

    def drop_final(self) -> None:
        self._connection.execute("DELETE FROM survey_finished WHERE sample = ?", (self.sample,))
        self._connection.execute("DELETE FROM survey_findings WHERE sample = ? AND final", (self.sample,))
