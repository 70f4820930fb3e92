"""What an agent keeps on disk: a folder for each run, and a store that says how far its topic is read."""

import json
import logging
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from taxastream.base.errors import TaxastreamError
from taxastream.kafka.broker import Topic
from taxastream.kafka.calls_format import CallsMessage
from taxastream.kafka.consumer import Message
from taxastream.kafka.faust_adapter import Offsets
from taxastream.kafka.reads_format import digest
from taxastream.kafka.state import RunState, Setup
from taxastream.store.database import KeyValues, Store, holds_run, open_store
from taxastream.store.identity import OtherRun, Upgraded, claim
from taxastream.store.worker import LOSS_ENTRY, RUN_ENTRY, LossEntry, RunEntry

MAX_OPEN_RUNS = 100  # twice the flow cells of a PromethION 48; past it, the one that is quiet longest is closed
AWAIT_SECONDS = 60  # how much longer a quiet run waits for the updates of other workers
RUN_SECONDS = 96 * 3600  # longer than a flow cell lasts

log = logging.getLogger(__name__)


class Runs:
    """An agent's runs, open and closed. For one thread at a time."""

    def __init__(
        self, out: Path, store: Store, topic: Topic, kind: type[RunState], setup: Setup, close_after: float
    ) -> None:
        self._out, self._store, self.topic = out, store, topic
        self._kind, self._setup, self._close_after = kind, setup, close_after
        self._positions = KeyValues[int](store, "positions")  # by topic and partition
        self._entries, self._unfinished = KeyValues(store, "runs", RUN_ENTRY), KeyValues[bool](store, "unfinished")
        self._losses = KeyValues(store, "losses", LOSS_ENTRY)  # by where it was
        self._sent = KeyValues[int](store, "sent")  # by folder: how many of its results the broker has
        self._rewound = KeyValues[int](store, "rewound")  # as `_positions`, before `rewind`
        self._called_again = KeyValues[bool](store, "called again")  # the runs that it was for
        self.open: dict[str, RunState] = {}  # the one that is quiet longest comes first
        self._current: set[int] = set()
        self._outbox: list[Message] = []
        self._unsent: dict[str, int] = {}  # what `_sent` will be once the broker has the outbox
        self._sending: dict[str, int] = {}

    @property
    def by_status(self) -> Counter[str]:
        return sum((Counter(entry.by_status) for entry in self._entries.values()), Counter())

    def awaits(self) -> bool:
        return any(state.awaits for state in self.open.values())

    def position(self, partition: int) -> int:
        return self._positions.get(self._key(partition), 0)

    def rewind(self) -> None:
        """Go back for the runs that an upgrade has overtaken, so that their reads are called again.

        Nothing on a topic says that a run has ended, so that is each one with reads in the last RUN_SECONDS.
        """
        for name, entry in list(self._entries.items()):
            if (name in self._unfinished or entry.produced > time.time() - RUN_SECONDS) and self._is_upgraded(name):
                self._called_again.put(name, True)
                self._entries.put(name, entry._replace(by_status=None))
                self._sent.put(self._folder(name, entry).name, None)
                for key in map(self._key, entry.partitions):
                    self._rewound.put(key, max(self._rewound.get(key, 0), self._positions.get(key, 0)))
                    self._positions.put(key, 0)
        self._store.commit()

    def is_repeat(self, partition: int, offset: int, run: str | None = None) -> bool:
        """Whether a message comes again after `rewind`, and not for the sake of its own run."""
        return offset < self._rewound.get(self._key(partition), 0) and run not in self._called_again

    def add(self, message: CallsMessage, partition: int, produced: float) -> list[Message]:
        if message.called:
            self._setup.reloader.use()
        if message.run is None:
            for where, text in message.problems.items():
                self.lose(partition, where, text, produced)
            return []
        state = self._state(message.run)
        state.entry = state.entry._replace(produced=produced, partitions=sorted({*state.entry.partitions, partition}))
        for where, loss in self._losses.items():
            if partition in loss.partitions and produced < loss.time + RUN_SECONDS:
                state.problem(where, loss.text)
        return state.add(message, partition, produced)

    def lose(self, partition: int, where: str, text: str, when: float | None) -> None:
        """Mark each run that may have had reads there: those that went on before, and those that come soon after."""
        partitions = self._losses[where].partitions if where in self._losses else ()
        self._losses.put(where, LossEntry(sorted({*partitions, partition}), text, when or time.time()))
        entries = self._entries | {name: state.entry for name, state in self.open.items()}
        times = {name: entry.produced for name, entry in entries.items() if partition in entry.partitions}
        for name, produced in times.items():
            if name in self.open or produced > max(times.values()) - RUN_SECONDS:
                self._state(name).problem(where, text)

    def commit(self, caught_up: Mapping[int, bool], current: set[int], closing: bool) -> list[Message]:
        """Commit all runs and close the quiet ones. `caught_up` is by partition, for those that this worker has.

        Gives the results that the broker lacks, for the `current` partitions. Those of a replay wait until it is over:
        if it were cut short, an alert's last message would be an old one.
        """
        self._current = current

        def states(partitions: Sequence[int]) -> set[bool]:
            return {caught_up[partition] for partition in partitions if partition in caught_up}

        for name in sorted(self._unfinished.keys() - self.open.keys()):  # as after a crash that follows the last read
            if len(self.open) < MAX_OPEN_RUNS and states(self._entries[name].partitions) == {True}:
                self._unfinished.put(name, None)
                with suppress(OtherRun):
                    self.open[name] = self._open(name, may_part=False)
        for name, state in list(self.open.items()):
            mine, overdue = states(state.entry.partitions), state.quiet - self._close_after
            if closing or (overdue > 0 and False not in mine and (overdue > AWAIT_SECONDS or not state.awaits)):
                self._close(name, finished=mine == {True})
            else:
                state.commit()
                self._note(state)
        outbox, self._outbox, self._sending, self._unsent = self._outbox, [], self._unsent, {}
        return outbox

    def move_on(self, stops: Offsets) -> None:
        """Move past these offsets, now that the broker has the results of the last commit."""
        for folder, sent in self._sending.items():
            self._sent.put(folder, sent)
        for partition, stop in stops.items():
            self._positions.put(self._key(partition), stop)
        if all(self._positions.get(key, 0) >= stop for key, stop in self._rewound.items()):
            for table in (self._rewound, self._called_again):
                for key in list(table):
                    table.put(key, None)
        self._store.commit()

    def _key(self, partition: int) -> str:
        return f"{self.topic.id}/{partition}"

    def _folder(self, name: str, entry: RunEntry) -> Path:
        """A run's folder. Its name comes from any producer, so it is never trusted as a path."""
        safe = re.sub(r"[^A-Za-z0-9_.-]|^[.-]", "_", name)[:100]
        return (
            self._out / "runs" / (safe + f"_{digest(name)[:8]}" * (safe != name) + f"+{entry.part}" * (entry.part > 1))
        )

    def _is_upgraded(self, name: str) -> bool:
        try:
            if holds_run(folder := self._folder(name, self._entries[name])):
                with open_store(folder) as store:
                    claim(store, folder, KeyValues[Any](store, "identity") | self._setup.method().identity())
        except TaxastreamError as error:  # any other shows when the run is opened
            return isinstance(error, Upgraded)
        return False

    def _state(self, name: str) -> RunState:
        state = self.open.pop(name) if name in self.open else self._open(name, may_part=True)
        self.open[name] = state
        if len(self.open) > MAX_OPEN_RUNS:
            self._close(next(iter(self.open)), finished=False)
        return state

    def _open(self, name: str, may_part: bool) -> RunState:
        """Open a run. With `may_part`, one whose identity has changed goes on in a new folder, so results never mix."""
        entry, refusal = self._entries.get(name, RunEntry()), None
        call_again = may_part and name in self._called_again
        while True:
            folder = self._folder(name, entry)
            try:
                state = self._kind(self._setup, folder, name, entry, self._sent.get(folder.name, 0), call_again)
                break
            except OtherRun as error:
                if not may_part:
                    raise
                entry, refusal = entry._replace(part=entry.part + 1, by_status=None), error.cause
        if refusal:
            state.problem("earlier reads", f"they are kept apart, since {refusal}")
        log.info("Run %s is in %s", json.dumps(name, ensure_ascii=False), folder)
        self._entries.put(name, entry)
        self._unfinished.put(name, True)
        return state

    def _close(self, name: str, finished: bool) -> None:
        state = self.open.pop(name)
        state.conclude(finished)
        self._note(state)
        state.close()
        if finished:
            self._unfinished.put(name, None)

    def _note(self, state: RunState) -> None:
        self._entries.put(state.name, state.entry)
        if self._current.intersection(state.entry.partitions) and (results := state.results()):
            self._outbox += results
            self._unsent[state.folder.name] = state.sent
