"""The worker's classifier, which gives way to a new library between runs."""

import logging
import time
from pathlib import Path

from taxastream.base.errors import TaxastreamError
from taxastream.base.settings import ClassifierSettings
from taxastream.classify.classifier import Classifier
from taxastream.kafka.calls_format import Encoder
from taxastream.metrics import Metrics
from taxastream.reads.folder import Stamp, stamp

log = logging.getLogger(__name__)


class Reloader:
    def __init__(self, settings: ClassifierSettings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._used = time.monotonic()
        self._open()

    def use(self) -> None:
        """Note that reads have come."""
        self._used = time.monotonic()

    def refresh(self, quiet: float) -> None:
        """Take up a library that has changed on disk, if no reads have come for this many seconds."""
        if time.monotonic() - self._used > quiet and self._stamps != _stamps(self._settings.library):
            try:
                self._open()
            except (TaxastreamError, OSError) as error:
                log.error("The library has changed but can't be used, so the old one stays: %s", error)

    def _open(self) -> None:
        settings = self._settings
        self._stamps = _stamps(settings.library)
        classifier = Classifier.open(settings.library, settings.model, settings.device)
        self.loaded = classifier, Encoder(classifier.taxonomy)  # one value, since other threads read it meanwhile
        self._metrics.describe(classifier.device, classifier.versions)
        log.info("Classifying on the %s, with library %s", classifier.device.upper(), classifier.versions["library"])

    @property
    def classifier(self) -> Classifier:
        return self.loaded[0]


def _stamps(library: Path | None) -> list[Stamp | None]:
    return [stamp(path) for path in (library, *sorted(library.glob("*")))] if library else []
