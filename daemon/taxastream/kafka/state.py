"""What a survey worker holds open of a run: the clusters of some samples, or the tables of all."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from taxastream.base.settings import SurveySettings
from taxastream.kafka.calls_format import Called, CallsMessage
from taxastream.kafka.consumer import Message
from taxastream.kafka.reads_format import digest
from taxastream.kafka.reloader import Core
from taxastream.kafka.routes import Routes
from taxastream.metrics import Metrics
from taxastream.run.run import MAX_SAMPLES, identity_of


@dataclass(frozen=True)
class Setup:
    """What all runs of a worker share."""

    core: Core
    routes: Routes
    survey: SurveySettings | None  # None for calls only
    described: Mapping[str, Any]  # the settings, for summary.json
    metrics: Metrics


class Held(ABC):
    """It has a store of its own in `folder`, and any message may come to it twice."""

    def __init__(self, setup: Setup, folder: Path, name: str, entry: Mapping[str, Any], sent: int) -> None:
        """`entry` is what it last said of itself, and `sent` how many of its results the broker has."""
        self.folder, self.name, self.entry, self.sent = folder, name, dict(entry), sent
        self._setup, self._stack, self._added = setup, ExitStack(), time.monotonic()
        self._classifier, self._encoder = setup.core.loaded
        self._identity = identity_of(self._classifier, setup.survey, setup.routes.sheet)
        self._survey_id = digest(self._identity)
        self._seen: set[str] = set()  # samples

    @property
    def quiet(self) -> float:
        """Seconds since the last reads."""
        return time.monotonic() - self._added

    @property
    def awaits(self) -> bool:
        """Whether it can't be whole without more from other workers."""
        return False

    @abstractmethod
    def add(self, message: CallsMessage, partition: int, produced: float) -> list[Message]:
        """Gives messages that follow from this one alone."""

    @abstractmethod
    def problem(self, where: str, text: str) -> None: ...

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def conclude(self, finished: bool) -> None:
        """The last commit."""

    @abstractmethod
    def results(self) -> list[Message]:
        """Those that were committed since the last call."""

    def close(self) -> None:
        self._stack.close()

    def _admit(self, called: Called) -> Called | None:
        """With the sheet's names, unless it would bring the run over the limit of samples."""
        self._added, called = time.monotonic(), self._setup.routes.named(called)
        if len(self._seen) + len(unseen := set(called.batch.samples) - self._seen) > MAX_SAMPLES:
            self.problem("samples", f"reads are left out past {MAX_SAMPLES:,} samples; is the key the sample?")
            return None
        self._seen |= unseen
        return called
