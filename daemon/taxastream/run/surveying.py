"""A run's survey, with the files and the receivers that its findings go to."""

import logging
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from taxastream.base.settings import SurveySettings
from taxastream.classify.classifier import Classifier
from taxastream.notify.notifier import Delivery
from taxastream.notify.receivers import receivers
from taxastream.output.taxa import AlertFile, write_taxa
from taxastream.reads.samples import SampleSheet
from taxastream.survey.alerts import Alert
from taxastream.survey.survey import Survey
from taxastream.survey.watchlist import Watchlist

log = logging.getLogger(__name__)


def read_watchlist(settings: SurveySettings, classifier: Classifier) -> Watchlist | None:
    if settings.watchlist is None:
        return None
    watchlist = Watchlist.read(settings.watchlist, classifier.taxonomy)
    for problem in watchlist.problems:
        log.warning("%s", problem)
    return watchlist


class Surveying:
    def __init__(
        self,
        out: Path,
        connection: sqlite3.Connection,
        classifier: Classifier,
        settings: SurveySettings,
        watchlist: Watchlist | None,
        sheet: SampleSheet,
    ) -> None:
        self._out = out
        self.survey = Survey(connection, classifier, watchlist, sheet.controls)
        self._file = AlertFile(out, connection)
        self._delivery = Delivery(connection, receivers(settings.webhook, settings.slack, settings.alertmanager))

    def announce(self, alerts: Sequence[Alert]) -> None:
        """Only what is committed leaves the store."""
        self._file.sync()
        self._delivery.step()
        for alert in alerts:
            log.info("%s", alert)

    def write(self) -> None:
        write_taxa(self._out, self.survey.taxa())

    def deliver(self) -> list[str]:
        """Wait a little for the receivers, and say what they did not get."""
        problems = self._delivery.close()
        for problem in problems:
            log.warning("%s", problem)
        return problems

    def close(self) -> None:
        self._delivery.stop()
