"""What a survey worker's agent has open of a run: the clusters of some samples, or the tables of all."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from taxastream.base.settings import SurveySettings
from taxastream.kafka.calls_format import Called, CallsMessage, survey_versions
from taxastream.kafka.consumer import Message
from taxastream.kafka.reloader import Reloader
from taxastream.kafka.routes import Routes
from taxastream.metrics import Metrics
from taxastream.run.run import MAX_SAMPLES, Method
from taxastream.store.identity import with_later_parts
from taxastream.store.worker import RunEntry
from taxastream.web.answers import Answers


@dataclass(frozen=True)
class Setup:
    """What all runs of a worker share."""

    reloader: Reloader
    routes: Routes
    survey: SurveySettings | None  # None for calls only
    settings: Mapping[str, Any]  # for summary.json
    metrics: Metrics
    out: Answers

    def method(self) -> Method:
        """With the library that is loaded now."""
        return Method(self.reloader.classifier, self.survey, self.routes.sheet, self.settings)


class RunState(ABC):
    """It has a store of its own in `folder`, and any message may come to it twice."""

    def __init__(self, setup: Setup, folder: Path, name: str, entry: RunEntry, sent: int, call_again: bool) -> None:
        """`sent` is how many of its results the broker has. For `call_again`, see `claim`."""
        self.folder, self.name, self.entry, self.sent = folder, name, entry, sent
        self._setup, self._added = setup, time.monotonic()
        self._method = setup.method()
        self._made_with = survey_versions(self._method.identity())
        self._seen: set[str] = set()  # samples
        with ExitStack() as stack:
            self._open(stack, call_again)
            self._stack = stack.pop_all()

    @abstractmethod
    def _open(self, stack: ExitStack, call_again: bool) -> None: ...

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
        """Take in a message. Gives the messages that follow from it alone."""

    @abstractmethod
    def problem(self, where: str, text: str) -> None: ...

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def conclude(self, finished: bool) -> None:
        """Make the last commit."""

    @abstractmethod
    def results(self) -> list[Message]:
        """The messages for the results that were committed since the last call."""

    def close(self) -> None:
        self._stack.close()

    def _admit(self, called: Called) -> Called | None:
        """The reads with the sheet's names, unless they would bring the run over the limit of samples."""
        self._added, called = time.monotonic(), self._setup.routes.named(called)
        if len(self._seen) + len(unseen := set(called.batch.samples) - self._seen) > MAX_SAMPLES:
            self.problem("samples", f"reads are left out past {MAX_SAMPLES:,} samples; is the key the sample?")
            return None
        self._seen |= unseen
        return called

    def _is_own(self, versions: Mapping[str, str], own: Mapping[str, str]) -> bool:
        """Whether a message was made with the same as this run. One of the first release names less."""
        return own.items() <= with_later_parts(versions, self._method.versions()).items()
