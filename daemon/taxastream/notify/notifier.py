"""Sends stored alerts to their receivers: in order, at least once, and never in the run's own time."""

import logging
import threading
import time
from collections import deque
from collections.abc import Sequence

from taxastream.notify.receivers import Receiver
from taxastream.store.alerts import AlertStore
from taxastream.survey.alerts import Alert

TIMEOUT = 10.0  # seconds for a request
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 60.0  # seconds between tries
PATIENCE = 5.0  # seconds without progress that the end of a run waits

log = logging.getLogger(__name__)


class Notifier:
    """Sends to one receiver, on a thread of its own while it has work, so one that is down holds up no other."""

    def __init__(self, receiver: Receiver, done: int, past: Sequence[Alert]) -> None:
        self.receiver, self.done, self.taken = receiver, done, done  # counts of the run's events
        self.trouble = ""
        self._levels = {alert.id: alert.level for alert in past}
        self._waiting: deque[Alert] = deque()
        self._thread: threading.Thread | None = None
        self._wake, self._stopped, self._lock = threading.Event(), False, threading.Lock()

    def take(self, alerts: Sequence[Alert]) -> None:
        with self._lock:
            self._waiting.extend(alerts)
            self.taken += len(alerts)
            self._stopped = False
            if self._waiting and self._thread is None:
                self._thread = threading.Thread(target=self._send_all, name=self.receiver.kind, daemon=True)
                self._thread.start()

    def hurry(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def _next(self) -> Alert | None:
        with self._lock:
            if self._waiting and not self._stopped:
                return self._waiting[0]
            self._thread = None
            return None

    def _send_all(self) -> None:
        import requests  # slow to import, and most runs have no receiver

        pause = FIRST_PAUSE
        with requests.Session() as session:
            while alert := self._next():
                trouble, asked = "", 0.0
                if not (self.receiver.levels_only and self._levels.get(alert.id) == alert.level):
                    try:
                        # A redirect would turn the POST into a GET, whose success would lose the alert.
                        reply = session.post(
                            self.receiver.url, json=self.receiver.body(alert), timeout=TIMEOUT, allow_redirects=False
                        )
                        trouble = "" if 200 <= reply.status_code < 300 else f"HTTP {reply.status_code}"
                        asked = float(after) if (after := reply.headers.get("Retry-After", "")).isdecimal() else 0
                    except (requests.RequestException, ValueError) as error:
                        trouble = type(error).__name__  # its text holds the URL
                if trouble and not self.trouble:
                    log.warning("Alerts wait for the %s receiver: %s", self.receiver.kind, trouble)
                self.trouble = trouble
                if trouble:
                    hurried = self._wake.wait(min(max(pause, asked), LONGEST_PAUSE))
                    self._wake.clear()
                    pause = FIRST_PAUSE if hurried else 2 * pause
                else:
                    self._levels[alert.id], pause = self._waiting.popleft().level, FIRST_PAUSE
                    self.done += 1


class Notifiers:
    """All of a run's notifiers. Only the run's thread touches the store, and notes there how far each has got."""

    def __init__(self, alerts: AlertStore, receivers: Sequence[Receiver]) -> None:
        self._alerts, self._noted = alerts, alerts.delivered()
        self._notifiers = [
            Notifier(receiver, done, alerts.events(limit=done))
            for receiver in receivers
            for done in [self._noted.get(receiver.key, 0)]
        ]

    def step(self) -> None:
        """Hand on the new events. Call only after a commit: an event that is rolled back must not be sent."""
        for notifier in self._notifiers:
            notifier.take(self._alerts.events(notifier.taken))
        self._note()

    def close(self, patience: float = PATIENCE) -> list[str]:
        """Wait for as long as the receivers make progress. Says what they did not get; a later step sends it."""
        for notifier in self._notifiers:
            notifier.hurry()
        left, deadline = -1, 0.0
        while now := sum(notifier.taken - notifier.done for notifier in self._notifiers):
            if now != left:
                left, deadline = now, time.monotonic() + patience
            if time.monotonic() >= deadline:
                break
            time.sleep(0.01)
        self.stop()
        self._note()
        return [
            f"the {notifier.receiver.kind} receiver has not got {notifier.taken - notifier.done} alert events "
            f"({notifier.trouble or 'no answer'}). They wait in the store, and the same command sends them"
            for notifier in self._notifiers
            if notifier.done < notifier.taken
        ]

    def stop(self) -> None:
        for notifier in self._notifiers:
            notifier.stop()

    def _note(self) -> None:
        for notifier in self._notifiers:
            if (done := notifier.done) != self._noted.get(key := notifier.receiver.key, 0):
                self._alerts.put_delivered(key, done)
                self._noted[key] = done
