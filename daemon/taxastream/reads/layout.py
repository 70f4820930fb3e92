"""Reading the names of files and folders: which hold reads, of which sample, and which are mates."""

import re
from pathlib import Path, PurePath
from typing import NamedTuple

from taxastream.sequence.batch import UNCLASSIFIED

READS = re.compile(r"\.(?:(?:fastq|fq|fasta|fa|fna|fas)(?:\.gz|\.bgz)?|u?bam)\Z", re.IGNORECASE)
OTHER_READS = re.compile(r"\.(?:(?:fastq|fq|fasta|fa)\.(?:bz2|xz|zst|zip)|sam|cram)\Z", re.IGNORECASE)
_PLEX = "(?:_simplex|_duplex)?"  # MinKNOW adds these when it calls duplex reads
FAILED = re.compile(rf"(?:fastq_|bam_)?fail{_PLEX}", re.IGNORECASE)
PASSED = re.compile(rf"(?:fastq|bam)_pass{_PLEX}", re.IGNORECASE)
BARCODE = re.compile(r"barcode\d+|unclassified", re.IGNORECASE)
FINAL_SUMMARY = re.compile(r"final_summary.*\.txt")
TEMPORARY = re.compile(
    r"\.[^_].*\.(?:fastq|fq|bam)(?:\.gz)?\.\w{6}|.*\.(?:fastq|fq|bam)(?:\.gz)?\.(?:tmp|part|partial|filepart)"
)
NOT_RUN_DATA = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
INDEX_READS = re.compile(r".*_I[12]_\d{3}")

# FLOWCELL_pass_[barcode or alias_]RUN[_ACQUISITION]_N
MINKNOW = re.compile(r"[^_]+_(?:pass|fail)" + _PLEX + r"_(?:(.+?)_)??[0-9a-f]{8}(?:_[0-9a-f]{8})?_\d+")
_RUN = re.compile(r"\d{8}_\d{4}_.+_([^_]+)_[0-9a-f]{8}")  # DATE_TIME_POSITION_FLOWCELL_RUN
_PIECE = re.compile(r"(?:reads|chunk|batch|part)[_-]?\d+|fastq_runid_.*|calls_.*|.*_pass_.*\d", re.IGNORECASE)
_NAMELESS = re.compile(r"reads|calls", re.IGNORECASE)
_MATES = (
    re.compile(r"(?P<name>.+)[._-]R(?P<mate>[12])(?P<rest>[._-].*)?", re.IGNORECASE),
    re.compile(r"(?P<name>.+)[._-](?P<mate>fwd?|rv|rev|forward|reverse)(?P<rest>)", re.IGNORECASE),
    re.compile(r"(?P<name>.+)[._-](?P<mate>[12fr])(?P<rest>[._-][a-z]+)?", re.IGNORECASE),
    re.compile(r"(?P<name>.*[^A-Z._-])(?P<mate>[FR])(?P<rest>)"),
)
# Illumina's number in the sheet, and the lane. QIIME 2 puts a number or a barcode in place of the former.
_NUMBER_AND_LANE = re.compile(r"(?:_S\d+|_(?:\d+|[ACGT-]+)(?=_L\d{3}))?(?:_L\d{3})?\Z")
_QIIME_NUMBER = re.compile(r"_\d+(?=_L\d{3}\Z)")


class Origin(NamedTuple):
    sample: str
    certain: bool = False  # the sequencer sorted the file's reads into this sample
    piece: bool = False  # the file is one of many, and `sample` is only its folder

    @property
    def named(self) -> bool:
        """Whether a user chose `sample`, as the file's name."""
        return not self.piece and self.sample != "-"


class Mate(NamedTuple):
    pair: str  # the same for both mates
    second: bool
    sample: str
    certain: bool  # the name can hardly mean anything else


def stem(name: str) -> str:
    return READS.sub("", name)


def origin(path: Path, below: PurePath | None) -> Origin:
    """The sample that a file's path names. `below` is its path inside the folder that was given, if one was."""
    name, folders = stem(path.name), path.absolute().parent.parts[-3:]
    for depth in range(len(folders) - 1, 0, -1):
        if BARCODE.fullmatch(folders[depth]) or PASSED.fullmatch(folders[depth - 1]):
            return Origin(folders[depth], certain=True)
    minknow = MINKNOW.fullmatch(name)
    if minknow and minknow[1]:
        return Origin(minknow[1], certain=True)
    inner = below is not None and len(below.parts) > 1
    if PASSED.fullmatch(folders[-1]) or (folders[-1] == "pass" and _PIECE.fullmatch(name)):
        return Origin(folders[-2], piece=True)
    if minknow or (below and _PIECE.fullmatch(name)) or (inner and _NAMELESS.fullmatch(name)):
        return Origin(folders[-1], piece=True)
    return Origin((below.parent / name).as_posix() if below else name)


def run_of(path: Path) -> str | None:
    """The folder of the run that sorted this file by barcode, or its flow cell, which stays when a run is restarted."""
    sorted_into = next((folder for folder in path.absolute().parents[:2] if BARCODE.fullmatch(folder.name)), None)
    if sorted_into is None or sorted_into.name == UNCLASSIFIED:
        return None
    run = sorted_into.parent
    run = run.parent if PASSED.fullmatch(run.name) or FAILED.fullmatch(run.name) or run.name == "pass" else run
    named = _RUN.fullmatch(run.name)
    return named[1] if named else str(run)


def mate(name: str) -> Mate | None:
    """What a file's name would mean if the file were one of a pair."""
    for kind, pattern in enumerate(_MATES):
        if match := pattern.fullmatch(stem(name)):
            second = match["mate"].lower().startswith(("2", "r"))
            sample = _NUMBER_AND_LANE.sub("", match["name"]) or match["name"]
            pair = f"{_QIIME_NUMBER.sub('', match['name'])}/{kind}/{match['rest'] or ''}"
            return Mate(pair, second, UNCLASSIFIED if sample.endswith("Undetermined") else sample, certain=kind < 2)
    return None
