"""A download from GenBank that is not yet complete: an SQLite file of records by accession."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from taxastream.base.errors import InputError


class PartialDownload:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("CREATE TABLE IF NOT EXISTS records (accession TEXT PRIMARY KEY, text TEXT NOT NULL)")

    def missing(self, accessions: Iterable[str]) -> list[str]:
        stored = {accession for (accession,) in self._connection.execute("SELECT accession FROM records")}
        return [accession for accession in accessions if accession not in stored]

    def add(self, texts: Mapping[str, str]) -> None:
        """Commit these records, given by accession."""
        with self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO records VALUES (?, ?)", texts.items())

    def texts(self, accessions: Iterable[str]) -> Iterator[str]:
        """The records that it has of these, in their order."""
        for accession in accessions:
            for (text,) in self._connection.execute("SELECT text FROM records WHERE accession = ?", (accession,)):
                yield text


@contextmanager
def open_download(path: Path) -> Iterator[PartialDownload]:
    try:
        with closing(sqlite3.connect(path)) as connection:
            yield PartialDownload(connection)
    except sqlite3.Error as error:
        raise InputError(f"{path}, where a download gathers, can't be used: {error}") from error
