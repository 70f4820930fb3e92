"""What `taxastream check` tries. One failure doesn't hide the next."""

import difflib
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from taxastream.base.errors import InputError, SettingError, TaxastreamError
from taxastream.base.settings import BrokerSettings, ClassifierSettings, ServerSettings, SurveySettings
from taxastream.classify.classifier import Classifier
from taxastream.metrics import Metrics
from taxastream.notify.receivers import receivers
from taxastream.reads.columns import COLUMNS
from taxastream.reads.inputs import Inputs
from taxastream.reads.samples import SampleSheet
from taxastream.reads.sheets import read_sheets
from taxastream.reads.spreadsheet import key
from taxastream.reads.tags import Demultiplexer, too_close
from taxastream.sequence.batch import NO_SAMPLE, ReadBatch
from taxastream.store.database import holds_run
from taxastream.survey.watchlist import Watchlist
from taxastream.web.server import serving

BYTES_A_READ = 200  # in OUT
LEAST_READS, AMPLE_READS = 500_000, 20_000_000  # that the disk must, and should, have room for
CHUNKS_TRIED = 20


class Checks:
    def __init__(self, say: Callable[[str], None]) -> None:
        self.exit_status = 0
        self._say, self._topic = say, ""
        self._sheet: SampleSheet | None = None
        self._classifier: Classifier | None = None

    def variables(self, names: Collection[str], known: Collection[str]) -> None:
        with self._checking("settings"):
            for name in sorted(set(names).difference(known)):
                self._unknown(f"{name} is not a setting", difflib.get_close_matches(name, known, 1, 0.9))
            self._tell("ok", "the options, variables and configuration file are valid")

    def sheets(self, paths: Sequence[Path]) -> None:
        if not paths:
            return
        with self._checking("sheets"):
            sheet = self._sheet = read_sheets(paths, lambda warning: self._tell("warning", warning))
            spellings = {key(name): name for names in COLUMNS.values() for name in reversed(names)}
            for where, column in sheet.unknown_columns:
                near = [spellings[each] for each in difflib.get_close_matches(key(column), spellings, 1, 0.8)]
                self._unknown(f"{where}: the column {column!r} is unknown, and is not read", near)
            close = Demultiplexer(sheet).close_tags(2) if sheet.tags else []
            for text in too_close(close):
                self._fail(SettingError(text))
            if ties := [tags for distance, *tags in close if distance == 2]:
                self._tell(
                    "warning", f"{len(ties)} pairs of tags, such as {' and '.join(ties[0])}, are two errors apart"
                )
            controls = ", ".join(islice(sorted(sheet.controls), 5)) + ", ..." * (len(sheet.controls) > 5) or "none"
            self._tell(
                "ok", f"{len(sheet.samples):,} samples, {len(sheet.tags):,} tag pairs; negative controls: {controls}"
            )

    def reads(self, paths: Sequence[Path], out: Path | None) -> None:
        if not paths:
            return
        with self._checking("reads"):
            inputs = Inputs(paths, self._sheet, skip=out)
            try:
                inputs.require_reads()
            except SettingError as error:
                self._tell("warning", f"{error}; only `watch` waits for reads")
                return
            samples: list[str] = []
            for chunk in islice(inputs.read(), CHUNKS_TRIED):
                batch = chunk.batch()
                samples += [batch.samples[index] for index in batch.sample_of.tolist()]
                if chunk.problem:
                    raise InputError(f"{chunk.source}: {chunk.problem}")
            listed = self._sheet.samples if self._sheet and self._sheet.samples else set(samples) - {NO_SAMPLE}
            count = sum(sample in listed for sample in samples)
            self._tell(
                "ok" if 10 * count >= len(samples) else "warning",
                f"{count:,} of the first {len(samples):,} reads have a known sample",
            )

    def library(self, core: ClassifierSettings) -> None:
        with self._checking("library"):
            self._classifier = Classifier.open(core.library, core.model, "cpu")
            self._tell(
                "ok",
                f"{len(self._classifier.taxonomy.names) - 1:,} taxa, version {self._classifier.versions['library']}",
            )
        with self._checking("device"):
            classifier = Classifier.open(core.library if self._classifier else None, core.model, core.device)
            batch = ReadBatch.of("check", ["check"], ["ACGT" * 100])
            classifier.classify(batch)  # which also compiles the kernels before the run
            self._tell("ok", f"the model runs on the {classifier.device.upper()}")

    def survey(self, settings: SurveySettings) -> None:
        with self._checking("watchlist"):
            if settings.watchlist and self._classifier:
                problems = Watchlist.read(settings.watchlist, self._classifier.taxonomy).problems
                for problem in problems:
                    self._fail(SettingError(problem))
                if not problems:
                    self._tell("ok", "the library knows every name")
        with self._checking("alerts"):
            if receivers(settings.webhook, settings.slack, settings.alertmanager):
                self._tell("ok", "the addresses are well formed; nothing was sent to them")

    def disk(self, out: Path) -> None:
        with self._checking("disk"):
            if holds_run(out):
                self._tell("warning", f"{out} holds a run, and only the same command resumes it")
            folder = next(each for each in (out.absolute(), *out.absolute().parents) if each.exists())
            try:
                tempfile.TemporaryFile(dir=folder).close()
            except OSError as error:
                raise TaxastreamError(f"can't write to {folder}: {error.strerror}") from error
            free = shutil.disk_usage(folder).free
            text = f"{folder} has {free / 1e9:.2f} GB free, for about {free / BYTES_A_READ / 1e6:,.1f} million reads"
            if free < LEAST_READS * BYTES_A_READ:
                raise TaxastreamError(text)
            self._tell("ok" if free >= AMPLE_READS * BYTES_A_READ else "warning", text)

    def port(self, server: ServerSettings) -> None:
        if server.port is not None:
            with self._checking("port"), serving(Metrics(), server.port, server.host, server.token) as address:
                self._tell("ok", f"{address} is free")

    def broker(self, settings: BrokerSettings | None) -> None:
        if settings:
            from taxastream.kafka.broker import TOPICS, Broker

            with self._checking("broker"):
                topics = Broker.connect(settings, create=False).topics
                self._tell("ok", f"{settings.broker} answers, and has {len(topics)} of the {len(TOPICS)} topics")

    @contextmanager
    def _checking(self, topic: str) -> Iterator[None]:
        self._topic = topic
        try:
            yield
        except TaxastreamError as error:
            self._fail(error)

    def _unknown(self, text: str, near: Sequence[str]) -> None:
        """What is close to a known name is a typing error. The rest may be meant for another program."""
        if near:
            self._fail(SettingError(f"{text}; did you mean {near[0]}?"))
        else:
            self._tell("warning", text)

    def _fail(self, error: TaxastreamError) -> None:
        self.exit_status = max(self.exit_status, error.exit_status)
        self._tell("FAILED", str(error))

    def _tell(self, verdict: str, text: str) -> None:
        self._say(f"{verdict:8}{self._topic:10}{text}")
