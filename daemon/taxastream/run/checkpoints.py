"""When a run commits and writes its tables, and how it is stopped between two changes."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

UPKEEP_SHARE = 0.03  # of the time, at most, for commits, and as much for tables


class Throttle:
    """Work that is done at intervals, and less often as it gets slower."""

    def __init__(self) -> None:
        self._started, self._cost = time.monotonic(), 0.0

    def is_due(self, interval: float) -> bool:
        return time.monotonic() - self._started >= max(interval, self._cost / UPKEEP_SHARE)

    @contextmanager
    def timing(self) -> Iterator[None]:
        """The block does the work."""
        self._started = time.monotonic()
        yield
        self._cost = time.monotonic() - self._started


class Interrupts:
    """Turns SIGINT and SIGTERM into KeyboardInterrupt, but not while the run is being changed, unless repeated."""

    deferring = False
    _pending = False

    def __enter__(self) -> "Interrupts":
        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        self._handlers = {number: signal.signal(number, self._handle) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _handle(self, *_: object) -> None:
        if self._pending or not self.deferring:
            raise KeyboardInterrupt
        self._pending = True

    @contextmanager
    def deferred(self) -> Iterator[None]:
        self.deferring = True
        yield
        self.deferring = False
        if self._pending:
            raise KeyboardInterrupt
