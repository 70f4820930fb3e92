"""The files and folders that were given, as sources of chunks."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from taxastream.base.errors import SettingError
from taxastream.reads import layout
from taxastream.reads.chunk import Chunk, Position
from taxastream.reads.folder import SIZE, Folder, stamp
from taxastream.reads.headers import Sampler
from taxastream.reads.records import RecordFile
from taxastream.reads.samples import SampleSheet, label
from taxastream.reads.source import Source, matching_mates
from taxastream.reads.tags import Demultiplexer, PrimerTrimmer
from taxastream.reads.tail import STDIN
from taxastream.reads.text import Records
from taxastream.sequence.batch import ReadBatch

_MATE_COMMENT = re.compile(r"\S+\s+[12]:[YN]:")


class Inputs:
    """The sources of a run. Each is named by its path inside the given folder, or its whole path among several."""

    def __init__(
        self,
        paths: Sequence[Path],
        sheet: SampleSheet | None = None,
        positions: Mapping[str, Position] | None = None,
        skip: Path | None = None,
    ) -> None:
        self.paths, self.sheet = paths, sheet or SampleSheet()
        self._demultiplexer = Demultiplexer(self.sheet) if self.sheet.tags else None
        self._trimmer = PrimerTrimmer(self.sheet) if self.sheet.primers else None
        self.sources: dict[Path, Source] = {}  # by each of its files
        self.folders = [
            Folder(path.resolve(), skip) for path in paths if path != STDIN and (path.is_dir() or not path.exists())
        ]
        self._positions: Mapping[str, Position] = {}
        self._below: dict[Path, PurePath | None] = {}  # each file's path inside its folder, if one was given
        self._real: set[Path] = set()  # resolved, so that no file is read twice
        self._mates: dict[tuple[Path, str], dict[bool, Path]] = {}
        self._due: dict[Path, None] = {}  # files that may have more to give
        self._unfinished: set[Path] = set()
        self._formats: dict[Path, str] = {}  # for each fastq_pass, whether it or its bam_pass is read
        self._left_out: dict[str, str] = {}  # why, by path
        self._reported: set[str] = set()
        self._runs: dict[str, str] = {}  # the run in which each barcode was first seen
        self._pools: set[str] = set()  # the labels of the files' samples
        files = [path for path in paths if path == STDIN or (path.exists() and not path.is_dir())]
        stems = Counter(layout.stem(path.name) for path in {path.absolute() for path in files})
        for path in files:  # files of one name in two folders are two samples
            repeated = stems[layout.stem(path.name)] > 1
            ambiguous = repeated and len({each.parent for each in files if each.name == path.name}) > 1
            self._add(path, PurePath(*path.absolute().parts[-2:]) if ambiguous else None)
        self.poll()
        self.resume(positions or {})

    @property
    def size(self) -> int | None:
        """The bytes in the files that are due, if that is known."""
        return sum(each[SIZE] for each in map(stamp, self._due) if each) or None

    @property
    def whole(self) -> bool:
        """Whether no file stops in the middle of a record, or waits for its mate."""
        return not self._due and all(self.sources[path].whole for path in self._unfinished)

    def require_reads(self) -> None:
        for folder in self.folders:
            if not folder.root.exists():
                raise SettingError(f"{folder.root}: no such file or folder")
            if not folder.stamps and not folder.unreadable:
                raise SettingError(f"{folder.root} holds no FASTQ, FASTA or BAM file of passed reads")

    def resume(self, positions: Mapping[str, Position]) -> None:
        """Go on from stored positions, after checking that the files still start with what was read."""
        self._positions = dict(positions)
        known = [path for path in self._due if self._name(path) in positions]
        if positions and not known:
            raise SettingError(f"none of the files that this run has read is there, such as {next(iter(positions))}")
        for path in sorted(known, key=lambda path: "apart" in positions[self._name(path)]):
            self._is_copy(path)
            if (source := self._source(path, final=True)) and (change := source.verify(source.stamps())):
                raise SettingError(f"{source.name}: {change}; restore it, or choose another OUT")

    def poll(self, thorough: bool = False) -> bool:
        """Whether any file is new or has changed."""
        changed = False
        for folder in self.folders:
            for path in map(Path, sorted(folder.poll(thorough), key=_natural_order)):
                self._add(path, path.relative_to(folder.root))
                changed = True
        return changed

    def read(self, final: bool = True) -> Iterator[Chunk]:
        """The chunks that are new since the last call. `final` says that nothing more will come."""
        for path in [*sorted(self._unfinished - self._due.keys() if final else ()), *self._due]:
            if self._is_copy(path):
                del self._due[path]
            elif source := self._source(path, final):
                self._due.pop(path, None)
                yield from source.read(final)
                (self._unfinished.discard if source.position["stamps"] else self._unfinished.add)(source.paths[0])
        for notes in (self._left_out, *(folder.left_out for folder in self.folders)):
            for where in sorted(notes.keys() - self._reported):
                self._reported.add(where)
                yield Chunk(self._name(Path(where)), note=notes[where])
        for folder in self.folders if final else ():
            for where, problem in folder.unreadable.items():
                yield Chunk(self._name(Path(where)), problem=problem)

    def _add(self, path: Path, below: PurePath | None) -> None:
        if path not in self._below:
            if path != STDIN and (real := path.resolve()) in self._real:
                return
            self._real.add(path if path == STDIN else real)
            self._below[path] = below
            origin, mate = layout.origin(path, below), layout.mate(path.name)
            if mate and not (origin.certain and not mate.certain):
                self._mates.setdefault((path.absolute().parent, mate.pair), {}).setdefault(mate.second, path)
            self._pools.update(label(each.sample) for each in (origin, mate) if each)
        self._due[self.sources[path].paths[0] if path in self.sources else path] = None

    def _name(self, path: Path) -> str:
        if path == STDIN:
            return "stdin"
        if len(self.paths) > 1:
            return path.resolve().as_posix() if path.is_file() else path.absolute().as_posix()
        return path.relative_to(self.folders[0].root).as_posix() if self.folders else path.name

    def _is_copy(self, path: Path) -> bool:
        """Whether another file has the same reads: itself gzipped or unzipped, or in MinKNOW's other format."""
        other = path.with_suffix("") if path.suffix == ".gz" else path.with_name(f"{path.name}.gz")
        if self._below[path] and self._is_begun(other) and not self._is_begun(path):
            ours, theirs = _first_record(path, final=False), _first_record(other, final=False)
            if ours is None or theirs is None or ours.headers == theirs.headers:
                self._left_out[str(path)] = f"left out, since {other.name} has the same reads"
                return True
        passed = next((folder for folder in path.parents[:3] if layout.PASSED.fullmatch(folder.name)), None)
        if not passed or not self._below[path]:
            return False
        fastq = passed.with_name(f"fastq_{passed.name.partition('_')[2]}")
        if fastq not in self._formats:
            both = self._name(path) not in self._positions and any(fastq in each.parents for each in self._below)
            self._formats[fastq] = fastq.name if both else passed.name
        if copy := self._formats[fastq] != passed.name:
            self._left_out[str(passed)] = f"left out, since {self._formats[fastq]} has the same reads"
        return copy

    def _source(self, path: Path, final: bool) -> Source | None:
        """The file's source, or None while it can't be told whether the file has a mate."""
        if path in self.sources:
            return self.sources[path]
        origin, mate, paths = layout.origin(path, self._below[path]), layout.mate(path.name), [path]
        pair = self._mates.get((path.absolute().parent, mate.pair), {}) if mate else {}
        if mate and path in pair.values() and not any(map(self._is_single, pair.values())):
            firsts = [_first_record(each, final) for each in pair.values()]
            if len(pair) == 2 and _are_mates(firsts, mate.certain):
                paths = [pair[False], pair[True]]
            elif not final and (mate.certain or len(pair) == 2) and (len(pair) < 2 or None in firsts):
                return None
        if mate and (len(paths) == 2 or re.search(r"_R[12]_\d{3}\.", path.name)) and not origin.certain:
            origin = layout.Origin(self._listed(mate.sample), certain=True)
        # Two runs use the same barcodes for other samples, unless a sheet says that they don't.
        run = None if self.sheet.samples else layout.run_of(path)
        apart = run is not None and self._runs.setdefault(origin.sample, run) != run
        if run and apart:
            origin = origin._replace(sample=f"{Path(run).name}/{origin.sample}")
        source = Source(self._name(paths[0]), paths, Sampler(origin, self.sheet), self._demultiplex)
        if apart:
            source.position["apart"] = True
        source.position = self._positions.get(source.name, source.position)
        self.sources.update(dict.fromkeys(paths, source))
        return source

    def _is_begun(self, path: Path) -> bool:
        return path in self.sources or self._name(path) in self._positions

    def _is_single(self, path: Path) -> bool:
        position = self._positions.get(self._name(path))
        return path in self.sources or (position is not None and len(position["digests"]) == 1)

    def _listed(self, sample: str) -> str:
        """The name as the sheet has it. Facilities put a flow cell or project in front, and Illumina turns _ into -."""
        parts = sample.split("_")
        ends = ("_".join(parts[start:]) for start in range(len(parts)))
        names = (name for end in ends if not end.isdigit() for name in (end, end.replace("-", "_")))
        return next((name for name in names if label(name) in self.sheet.names), sample)

    def _demultiplex(self, batch: ReadBatch) -> ReadBatch:
        batch = self._demultiplexer(batch, self._pools) if self._demultiplexer else batch
        return self._trimmer(batch) if self._trimmer else batch


def _first_record(path: Path, final: bool) -> Records | None:
    records = RecordFile(path).peek(1, final) if path.is_file() else None
    return records if records and records.batch else None


def _are_mates(firsts: Sequence[Records | None], certain: bool) -> bool:
    """Whether two files' first records are mates. Names can't tell: replicates and pieces are also R1 and R2."""
    present = [records for records in firsts if records]
    said = certain and bool(present) and all(_MATE_COMMENT.match(records.headers) for records in present)
    return said or (len(present) == 2 and bool(matching_mates(present[0].batch, present[1].batch)))


def _natural_order(path: str) -> list[Any]:
    """A key that puts piece 2 before piece 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path))]
