"""What an agent keeps on disk: a folder for each run, and a store that says how far its topic is read."""

import json
import logging
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from taxastream.kafka.broker import Topic
from taxastream.kafka.calls_format import CallsMessage
from taxastream.kafka.consumer import Message
from taxastream.kafka.faust_adapter import Offsets
from taxastream.kafka.reads_format import digest
from taxastream.kafka.state import Held, Setup
from taxastream.store.database import OtherRun, Shelf

MAX_OPEN_RUNS = 100  # twice the flow cells of a PromethION 48; past it, the one that is quiet longest is closed
AWAIT_SECONDS = 60  # how much longer a quiet run waits for the findings of other workers
RUN_SECONDS = 96 * 3600  # longer than a flow cell lasts

log = logging.getLogger(__name__)


class Runs:
    """For one thread at a time."""

    def __init__(
        self, out: Path, store: sqlite3.Connection, topic: Topic, kind: type[Held], setup: Setup, close_after: float
    ) -> None:
        self._out, self._store, self.topic = out, store, topic
        self._kind, self._setup, self._close_after = kind, setup, close_after
        self._positions = Shelf(store, "positions")
        self._entries = Shelf(store, "runs")  # by run: its part, partitions, counts, and when its last message came
        self._unfinished = Shelf(store, "unfinished")  # runs
        self._losses = Shelf(store, "losses")  # by where it was: the partitions it concerns, its text and its time
        self._sent = Shelf(store, "sent")  # by folder: how many of its results the broker has
        self.open: dict[str, Held] = {}  # the one that is quiet longest comes first
        self._current: set[int] = set()
        self._outbox: list[Message] = []
        self._unsent: dict[str, int] = {}  # what `_sent` will be once the broker has the outbox
        self._sending: dict[str, int] = {}

    @property
    def by_status(self) -> Counter[str]:
        return sum((Counter(entry.get("by_status")) for entry in self._entries.values()), Counter())

    def awaits(self) -> bool:
        return any(held.awaits for held in self.open.values())

    def position(self, partition: int) -> int:
        return int(self._positions.get(f"{self.topic.id}/{partition}", 0))

    def add(self, message: CallsMessage, partition: int, produced: float) -> list[Message]:
        if message.called:
            self._setup.core.use()
        if message.run is None:
            for where, text in message.problems.items():
                self.lose(partition, where, text, produced)
            return []
        held = self._hold(message.run)
        held.entry |= {"produced": produced, "partitions": sorted({*held.entry["partitions"], partition})}
        for where, (partitions, text, when) in self._losses.items():
            if partition in partitions and produced < when + RUN_SECONDS:
                held.problem(where, text)
        return held.add(message, partition, produced)

    def lose(self, partition: int, where: str, text: str, when: float | None) -> None:
        """Mark each run that may have had reads there: those that went on before, and those that come soon after."""
        partitions = self._losses.get(where, [[]])[0]
        self._losses.put(where, [sorted({*partitions, partition}), text, when or time.time()])
        entries = self._entries | {name: held.entry for name, held in self.open.items()}
        times = {name: entry["produced"] for name, entry in entries.items() if partition in entry["partitions"]}
        for name, produced in times.items():
            if name in self.open or produced > max(times.values()) - RUN_SECONDS:
                self._hold(name).problem(where, text)

    def commit(self, caught_up: Mapping[int, bool], current: set[int], closing: bool) -> list[Message]:
        """Commit all runs and close the quiet ones. `caught_up` is by partition, for those that this worker has.

        Gives the results that the broker lacks, for the `current` partitions. Those of a replay wait until it is over:
        if it were cut short, an alert's last message would be an old one.
        """
        self._current = current

        def states(partitions: list[int]) -> set[bool]:
            return {caught_up[partition] for partition in partitions if partition in caught_up}

        for name in sorted(self._unfinished.keys() - self.open.keys()):  # as after a crash that follows the last read
            if len(self.open) < MAX_OPEN_RUNS and states(self._entries[name]["partitions"]) == {True}:
                self._unfinished.put(name, None)
                with suppress(OtherRun):
                    self.open[name] = self._open(name, may_part=False)
        for name, held in list(self.open.items()):
            mine, overdue = states(held.entry["partitions"]), held.quiet - self._close_after
            if closing or (overdue > 0 and False not in mine and (overdue > AWAIT_SECONDS or not held.awaits)):
                self._close(name, finished=mine == {True})
            else:
                held.commit()
                self._note(held)
        outbox, self._outbox, self._sending, self._unsent = self._outbox, [], self._unsent, {}
        return outbox

    def move_on(self, stops: Offsets) -> None:
        """The broker has the results of the last commit."""
        for folder, sent in self._sending.items():
            self._sent.put(folder, sent)
        for partition, stop in stops.items():
            self._positions.put(f"{self.topic.id}/{partition}", stop)
        self._store.execute("COMMIT")
        self._store.execute("BEGIN")

    def _hold(self, name: str) -> Held:
        held = self.open.pop(name) if name in self.open else self._open(name, may_part=True)
        self.open[name] = held
        if len(self.open) > MAX_OPEN_RUNS:
            self._close(next(iter(self.open)), finished=False)
        return held

    def _open(self, name: str, may_part: bool) -> Held:
        """A run whose library, sheets or watchlist have changed goes on in a new folder, so results never mix."""
        entry, refusal = self._entries.get(name, {"part": 1, "partitions": [], "produced": 0}), None
        while True:
            folder = self._out / "runs" / _folder_name(name, entry["part"])
            try:
                held = self._kind(self._setup, folder, name, entry, self._sent.get(folder.name, 0))
                break
            except OtherRun as error:
                if not may_part:
                    raise
                entry, refusal = entry | {"part": entry["part"] + 1, "by_status": {}}, str(error)
        if refusal:
            held.problem("earlier reads", f"they are kept apart, since {refusal.partition('. Repeat')[0]}")
        log.info("Run %s is in %s", json.dumps(name, ensure_ascii=False), folder)
        self._entries.put(name, entry)
        self._unfinished.put(name, True)
        return held

    def _close(self, name: str, finished: bool) -> None:
        held = self.open.pop(name)
        held.conclude(finished)
        self._note(held)
        held.close()
        if finished:
            self._unfinished.put(name, None)

    def _note(self, held: Held) -> None:
        self._entries.put(held.name, dict(held.entry))
        if self._current.intersection(held.entry["partitions"]) and (results := held.results()):
            self._outbox += results
            self._unsent[held.folder.name] = held.sent


def _folder_name(run: str, part: int) -> str:
    """A run's name comes from any producer, so it is never trusted as a path."""
    safe = re.sub(r"[^A-Za-z0-9_.-]|^[.-]", "_", run)[:100]
    return safe + f"_{digest(run)[:8]}" * (safe != run) + f"+{part}" * (part > 1)
