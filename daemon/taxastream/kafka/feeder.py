"""From files to the reads topic. It keeps no state: reads that it sends again carry the same numbers."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from kafka import KafkaProducer
from kafka.errors import KafkaError, MessageSizeTooLargeError

from taxastream.base.errors import TaxastreamError
from taxastream.base.settings import BrokerSettings, FeedSettings, FollowSettings, SheetSettings
from taxastream.kafka import reads_format
from taxastream.kafka.broker import MAX_MESSAGE_BYTES, Broker
from taxastream.reads import layout
from taxastream.reads.chunk import Chunk
from taxastream.reads.folder import MODIFIED
from taxastream.reads.following import follow
from taxastream.reads.inputs import Inputs
from taxastream.reads.sheets import read_sheets
from taxastream.sequence.batch import ReadBatch

IN_FLIGHT = 32  # messages
OUTAGE_SECONDS = 3600  # how long the broker may be away
PATIENCE_SECONDS = 60
LIVE_SECONDS = 3600  # a run folder that has not changed for longer is taken as finished

log = logging.getLogger(__name__)


def feed(settings: FeedSettings, kafka: BrokerSettings, sheets: SheetSettings, following: FollowSettings) -> int:
    """Gives the exit status."""
    inputs = Inputs(settings.path, read_sheets(sheets.samples))
    live = _is_live(inputs) if settings.follow is None else settings.follow
    if not live:
        inputs.require_reads()
    problems: dict[str, str] = {}
    with closing(Feeder(Broker.connect(kafka), settings.compression)) as feeder:
        for chunks in follow(inputs, following) if live else [inputs.read()]:
            for chunk in _reported(chunks, problems):
                if batch := chunk.batch():
                    path = inputs.folders[0].root / chunk.source if inputs.folders else settings.path[0]
                    path = Path(chunk.source) if len(settings.path) > 1 else path
                    feeder.send(settings.run or _run_of(path), path, batch)
            feeder.wait()
    log.info("Sent %s reads to %s", f"{feeder.sent.total():,}", feeder.topic.name)
    if problems:
        log.error("error: could be read only in part: %s", ", ".join(problems))
    return int(bool(problems))


class Feeder:
    def __init__(self, broker: Broker, compression: str = "none") -> None:
        self.topic = broker.topics["reads"]
        self.sent: Counter[tuple[Path, str]] = Counter()  # reads, by file and sample
        self._sources: dict[tuple[Path, str], str] = {}
        self._last: dict[tuple[str, str], bytes] = {}  # the read that was sent last, by run and sample
        self._pending: deque[Any] = deque()
        self._partition = int(time.time())
        self._producer = KafkaProducer(
            **broker.client_options(),
            compression_type=None if compression == "none" else compression,
            max_request_size=MAX_MESSAGE_BYTES,
            delivery_timeout_ms=OUTAGE_SECONDS * 1000,
            max_block_ms=OUTAGE_SECONDS * 1000,
        )

    def send(self, run: str, path: Path, batch: ReadBatch) -> None:
        """The batches of one file must come in order, from its start."""
        for index in np.unique(batch.sample_of).tolist():
            sample, rows = batch.samples[index], np.flatnonzero(batch.sample_of == index).tolist()
            if (path, sample) not in self._sources:  # a copy of the file is the same source, wherever it lies
                first = batch.ids[rows[0]], batch.bases[batch.offsets[rows[0]] : batch.offsets[rows[0] + 1]].tobytes()
                self._sources[path, sample] = reads_format.digest(layout.stem(path.name), sample, *first)
            for value, reads in reads_format.encode(batch, rows):
                source, start = self._sources[path, sample], self.sent[path, sample]
                headers = [("batch_id", reads_format.batch_id(source, start))]
                headers += [("after", self._last[run, sample])] if (run, sample) in self._last else []
                self._last[run, sample] = reads_format.batch_id(source, start + reads - 1)
                headers += [("run", run.encode(errors="backslashreplace"))] if run else []
                self._partition = (self._partition + 1) % self.topic.partitions  # so one big sample spreads out
                key = sample.encode(errors="backslashreplace")
                self._pending.append(self._producer.send(self.topic.name, value, key, headers, self._partition))
                self.sent[path, sample] += reads
                self.wait(IN_FLIGHT)

    def wait(self, left: int = 0) -> None:
        """Until the broker has all but this many messages."""
        while len(self._pending) > left:
            try:
                self._pending[0].get(PATIENCE_SECONDS)
                self._pending.popleft()
            except KafkaError as error:
                if not self._pending[0].failed():
                    log.warning("Waiting for the broker")
                    continue
                hint = f"set max.message.bytes={MAX_MESSAGE_BYTES} and " * isinstance(error, MessageSizeTooLargeError)
                raise TaxastreamError(
                    f"{self.topic.name} did not take a message ({error}): {hint}run the same command again"
                ) from error

    def close(self) -> None:
        self._producer.close(timeout=1)


def _reported(chunks: Iterable[Chunk], problems: dict[str, str]) -> Iterator[Chunk]:
    for chunk in chunks:
        if chunk.note:
            log.info("%s: %s", chunk.source, chunk.note)
        if chunk.problem and chunk.problem != problems.get(chunk.source):
            log.warning("%s: %s", chunk.source, problems.setdefault(chunk.source, chunk.problem))
        elif not chunk.problem:
            problems.pop(chunk.source, None)
        yield chunk


def _run_of(path: Path) -> str:
    """The name of the folder that MinKNOW made for the run, if the file lies in one."""
    folders: Sequence[Path] = path.absolute().parents[:3]
    return next((folder.parent.name for folder in folders if layout.PASSED.fullmatch(folder.name)), "")


def _is_live(inputs: Inputs) -> bool:
    """Whether the input is one folder that a sequencer is writing to, or is about to."""
    if len(inputs.paths) > 1 or not inputs.folders or not (folder := inputs.folders[0]).root.exists():
        return False
    changed = max((stamp[MODIFIED] / 1e9 for stamp in folder.stamps.values() if stamp), default=time.time())
    sequenced = not folder.stamps or any(_run_of(Path(path)) for path in folder.stamps)
    return sequenced and not folder.summaries and time.time() - changed < LIVE_SECONDS
