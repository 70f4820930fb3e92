"""Which files of reads a folder holds, and which have changed, found by polling: shares send no events."""

import os
import time
from pathlib import Path

from taxastream.reads import layout

Stamp = list[int]  # a list, since it is stored as JSON and compared with that
SIZE, MODIFIED = range(2)  # its items: bytes, and the time of the last change in nanoseconds

FILES_A_POLL = 1_000  # files that one poll looks at, on average, in a folder where nothing happens
CLOCK_TICK = 3.0  # seconds for which a change may not show in a folder's time
OWN_FASTA = ("consensus.fasta", "haplotypes.fasta")  # in the OUT of any run


def stamp(path: str | Path) -> Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116 - three times as fast as through a Path
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


class Folder:
    """A run's folder. A poll looks at the subfolders and files that changed last, and now and then at all."""

    def __init__(self, root: Path, skip: Path | None) -> None:
        self.root = root
        self.stamps: dict[str, Stamp | None] = {}  # of the files of reads, by path
        self.summaries: set[str] = set()
        self.left_out: dict[str, str] = {}  # why, by path
        self.unreadable: dict[str, str] = {}
        self._temporary: dict[str, list[str]] = {}  # files that are being copied, by folder
        self._skip = skip and skip.resolve()
        self._folders: dict[str, tuple[Stamp | None, float]] = {str(root): (None, 0.0)}  # with when it last changed
        self._seen = {root.resolve()}
        self._recent: dict[str, None] = {}
        self._polls = 0

    def in_transit(self) -> list[Stamp | None]:
        return [stamp(path) for paths in self._temporary.values() for path in paths]

    def poll(self, thorough: bool = False) -> list[str]:
        """The files of reads that are new or have changed."""
        self._polls += 1
        if thorough := thorough or self._polls * FILES_A_POLL >= len(self.stamps):
            self._polls = 0
        now, new, queue = time.monotonic(), [], list(self._folders)
        for folder in queue:
            before, since = self._folders[folder]
            if (after := stamp(folder)) != before:
                self._folders[folder] = after, (since := now)
            if thorough or now - since < CLOCK_TICK:
                new += self._list(folder, queue)
        changed = {}
        for path in self.stamps if thorough else [*self._recent, *new]:
            if (latest := stamp(path)) and latest != self.stamps[path]:
                changed[path] = latest
        self.stamps.update(changed)
        for path in sorted(changed, key=lambda path: changed[path][MODIFIED])[-FILES_A_POLL:]:
            self._recent.pop(path, None)
            self._recent[path] = None
        for path in list(self._recent)[:-FILES_A_POLL]:
            del self._recent[path]
        return list(changed)

    def _list(self, folder: str, queue: list[str]) -> list[str]:
        self._temporary.pop(folder, None)
        self.unreadable.pop(folder, None)
        try:
            entries = [entry for entry in os.scandir(folder) if entry.path not in self.stamps]
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                self.unreadable[folder] = error.strerror or str(error)
            return []
        new = []
        for entry in entries:
            name, path = entry.name, entry.path
            if layout.TEMPORARY.fullmatch(name):
                self._temporary.setdefault(folder, []).append(path)
            elif name.startswith(".") or name in layout.NOT_RUN_DATA or path in self._folders:
                continue
            elif entry.is_dir():
                self._enter(path, queue)
            elif layout.FINAL_SUMMARY.fullmatch(name):
                self.summaries.add(path)
            elif layout.OTHER_READS.search(name):
                self.left_out[path] = "left out: only FASTQ, FASTA and BAM are read, plain or gzipped"
            elif not layout.READS.search(name) or (name in OWN_FASTA and Path(folder, "run.sqlite").exists()):
                continue
            elif layout.INDEX_READS.fullmatch(layout.stem(name)):
                self.left_out[path] = "index reads are left out"
            else:
                self.stamps[path] = None
                new.append(path)
        return new

    def _enter(self, path: str, queue: list[str]) -> None:
        if layout.FAILED.fullmatch(Path(path).name):
            self.left_out[path] = "reads that failed the sequencer's quality filter are left out"
        elif (real := Path(path).resolve()) != self._skip and real not in self._seen:
            self._seen.add(real)
            self._folders[path] = None, 0.0
            queue.append(path)
