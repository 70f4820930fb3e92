"""Following a run folder until the run has ended and all of it is read."""

import logging
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from taxastream.base.errors import SettingError
from taxastream.base.settings import FollowSettings
from taxastream.reads import bam, layout
from taxastream.reads.chunk import Chunk
from taxastream.reads.folder import Folder, Stamp
from taxastream.reads.inputs import Inputs

POLL_EVERY = 0.5  # seconds
PATIENCE = 6  # times `settle`

log = logging.getLogger(__name__)


def follow(inputs: Inputs, settings: FollowSettings) -> Iterator[Iterable[Chunk]]:
    """A round of new chunks for each poll. Use each up before taking the next."""
    if len(inputs.folders) != 1:
        raise SettingError(f"{inputs.paths[0]} is not a folder")
    folder = inputs.folders[0]
    log.info(
        "Following %s until its run ends, or Ctrl-C" if folder.root.exists() else "Waiting for %s to appear",
        folder.root,
    )
    changed = checked = time.monotonic()
    awaited = _awaited(folder)
    while True:
        polled = time.monotonic()
        yield inputs.read(final=False)
        time.sleep(max(0.0, polled + POLL_EVERY - time.monotonic()))
        now = time.monotonic()
        if inputs.poll():
            changed = now
        quiet = now - changed
        idle = settings.idle_limit is not None and quiet >= settings.idle_limit
        if quiet and (idle or (quiet >= settings.settle and now - checked >= settings.settle / 4)):
            checked, before, awaited = now, awaited, _awaited(folder)
            if awaited != before and not awaited.nothing:  # a copy is under way, if only of files that are not read
                changed = now
            elif idle or _has_ended(inputs, folder, awaited, patient=quiet < PATIENCE * settings.settle):
                if not inputs.poll(thorough=True):
                    break
                changed = now
    yield inputs.read()
    yield [_shortfall(folder, Path(summary)) for summary in sorted(folder.summaries)]


class _Awaited(NamedTuple):
    missing: list[int | None]  # files, for each final summary
    in_transit: list[Stamp | None]

    @property
    def nothing(self) -> bool:
        return not self.in_transit and all(count == 0 for count in self.missing)


def _awaited(folder: Folder) -> _Awaited:
    return _Awaited([_missing_files(Path(summary)) for summary in sorted(folder.summaries)], folder.in_transit())


def _has_ended(inputs: Inputs, folder: Folder, awaited: _Awaited, patient: bool) -> bool:
    runs = tuple(summary.removesuffix(Path(summary).name) for summary in folder.summaries)
    if not runs:  # Dorado writes no summary, but it closes its BAM files
        return not patient and bool(folder.stamps) and all(map(_is_closed_by_dorado, map(Path, folder.stamps)))
    if any("_pass" in path and not path.startswith(runs) for path in folder.stamps):  # another flow cell goes on
        return False
    return not patient or (awaited.nothing and inputs.whole)


def _is_closed_by_dorado(path: Path) -> bool:
    if path.suffix != ".bam" or layout.MINKNOW.fullmatch(path.stem):
        return False
    try:
        with path.open("rb") as file:
            file.seek(-len(bam.END_OF_FILE), 2)
            return file.read() == bam.END_OF_FILE
    except OSError:
        return False


def _missing_files(summary: Path) -> int | None:
    """How many fewer files of reads there are than the final summary counts. None if it counts none."""
    try:
        lines = summary.read_text(errors="replace").splitlines()
    except OSError:
        return None
    fields = {key: value for key, _, value in (line.strip().partition("=") for line in lines)}
    for kind in ("fastq", "bam"):
        count = fields.get(f"{kind}_files_in_final_dest", "")
        if count.isdecimal() and int(count):
            files = (path for path in summary.parent.rglob(f"*.{kind}*") if not path.name.startswith("."))
            return max(0, int(count) - sum(bool(layout.READS.search(path.name)) for path in files))
    return None


def _shortfall(folder: Folder, summary: Path) -> Chunk:
    name = summary.relative_to(folder.root).as_posix()
    if not (missing := _missing_files(summary)):
        return Chunk(name)
    text = f"{missing:,} of the files that it counts did not come; if they do, the same command reads them"
    # The count includes failed reads, which are often not copied.
    return Chunk(name, problem=text) if any(summary.parent.glob("*_fail*")) else Chunk(name, note=text)
