"""What only a Kafka worker stores, and its codecs."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from taxastream.store.codecs import AsList, AsObject
from taxastream.store.database import Store


class Progress(NamedTuple):
    """How far a sample's clusters have got. The times are those of messages on the samples topic."""

    origin: float  # of the first message that these clusters had
    produced: float = 0  # of the latest that they have taken
    reads: int = 0  # that they have taken
    final: int = 0  # once the sample is finished: its reads, with those that wait for their turn


class RunEntry(NamedTuple):
    """What an agent notes of each of its runs."""

    part: int = 1  # goes up when the run's identity changes
    partitions: Sequence[int] = ()
    produced: float = 0  # the time of its last message
    by_status: dict[str, int] | None = None  # its reads


class LossEntry(NamedTuple):
    """Messages that left a topic before they were read."""

    partitions: Sequence[int]  # whose runs it may concern
    text: str
    time: float


PROGRESS = AsList(Progress, "origin", "produced", "reads", "final")
RUN_ENTRY = AsObject(RunEntry, "part", "partitions", "produced", "by_status")
LOSS_ENTRY = AsList(LossEntry, "partitions", "text", "time")


class Ranges:
    """Ranges of the numbers of each source's reads, from `start` to before `stop`. No two touch."""

    def __init__(self, store: Store, table: Literal["counted", "foreign_calls"]) -> None:
        self._store, self._table = store, table

    def __iter__(self) -> Iterator[tuple[str, int, int]]:
        return self._store.execute(f"SELECT source, start, stop FROM {self._table}")

    def touching(self, source: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
        query = f"SELECT start, stop FROM {self._table} WHERE source = ? AND stop >= ? ORDER BY stop"
        for begin, end in self._store.execute(query, (source, start)):
            if begin > stop:
                break
            yield begin, end

    def put(self, source: str, start: int, stop: int) -> None:
        """It takes the place of those that end within it."""
        self._store.execute(
            f"DELETE FROM {self._table} WHERE source = ? AND stop BETWEEN ? AND ?", (source, start, stop)
        )
        self._store.execute(f"INSERT INTO {self._table} VALUES (?, ?, ?)", (source, start, stop))


class Waiting(NamedTuple):
    """A message whose reads came before those that were fed ahead of them."""

    row: int
    after: tuple[str, int]  # the source and number of the read that it waits for
    produced: float


class Queues:
    """A cluster agent's messages: the updates that it has made, numbered from 1, and the reads that wait."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def add_update(self, update: str) -> None:
        self._store.execute("INSERT INTO updates (value) VALUES (?)", (update,))

    def count_updates(self) -> int:
        return int(self._store.execute("SELECT count(*) FROM updates").fetchone()[0])

    def updates(self, after: int) -> list[str]:
        rows = self._store.execute("SELECT value FROM updates WHERE number > ? ORDER BY number", (after,))
        return [value for (value,) in rows]

    def add_waiting(self, sample: str, after: tuple[str, int], produced: float, message: bytes) -> None:
        self._store.execute("INSERT INTO early VALUES (?, ?, ?, ?, ?)", (sample, *after, produced, message))

    def waiting(self, sample: str) -> list[Waiting]:
        query = "SELECT rowid, source, number, produced FROM early WHERE sample = ? ORDER BY rowid"
        rows = self._store.execute(query, (sample,))
        return [Waiting(row=row, after=(source, number), produced=produced) for row, source, number, produced in rows]

    def take_waiting(self, waiting: Waiting) -> bytes:
        (message,) = self._store.execute("SELECT value FROM early WHERE rowid = ?", (waiting.row,)).fetchone()
        self._store.execute("DELETE FROM early WHERE rowid = ?", (waiting.row,))
        return bytes(message)
