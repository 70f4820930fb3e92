"""Reading sample sheets: MinKNOW's, EPI2ME's, Illumina's, and the tag sheets of barcoding pipelines."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from taxastream.base.errors import SettingError
from taxastream.reads import layout
from taxastream.reads.columns import NAMES, Entry, entries
from taxastream.reads.metadata import is_control, is_positive_control, read_coordinate, read_dates
from taxastream.reads.samples import End, Sample, SampleSheet, TagPair, label
from taxastream.reads.spreadsheet import key, read_tables
from taxastream.sequence.coi import FORWARD, REVERSE

MAX_SAMPLES = 50_000
MAX_PAIRS = 50_000
MAX_PRIMERS = 32
MAX_NAME = 200  # characters
PRIMER_LENGTHS, TAG_LENGTHS = range(12, 65), range(4, 65)
SIDES = ("forward", "reverse")

log = logging.getLogger(__name__)

_USUAL_PRIMERS = {key(primer.name): primer.sequence for primer in (*FORWARD, *REVERSE)}


def read_sheets(paths: Sequence[Path], warn: Callable[[str], None] = log.warning) -> SampleSheet:
    """All the sheets as one, joined by the names of samples and primers."""
    sheet = SampleSheet()
    tables = []
    for path in paths:
        found = [rows for table in read_tables(path) if (rows := entries(table, sheet))]
        if not found:
            raise SettingError(
                f"{path} lists no samples: it needs a header with a column such as sample or alias, and rows under it"
            )
        tables += found
    rows = [row for table in tables for row in table]
    primers = [row for row in rows if not row.first(*NAMES, "barcode", "forward_tag", "reverse_tag")]
    reader = _Reader(sheet, [row for row in primers if row.first("forward_primer", "reverse_primer")])
    for table in tables:
        for row, date in zip(table, read_dates(table, sheet.warnings), strict=True):
            reader.add(row, date)
    reader.finish()
    for warning in sheet.warnings:
        warn(warning)
    return sheet


class _Reader:
    def __init__(self, sheet: SampleSheet, primer_rows: Sequence[Entry]) -> None:
        self._sheet, self._primer_rows = sheet, primer_rows
        self._primers = _USUAL_PRIMERS | {
            key(row[f"{side}_primer_name"]): row[f"{side}_primer"] for row in primer_rows for side in SIDES
        }
        self._primers.pop("", None)
        self._barcodes: dict[str, Entry] = {}
        self._pairs: dict[tuple[str, End, End], Entry] = {}
        self._other_names: list[tuple[str, str]] = []
        self._unread = ""  # the warning on the first primer without tags that is no sequence

    def add(self, row: Entry, date: str) -> None:
        name = _name(row)
        if not name:
            if row.first("forward_tag", "reverse_tag"):
                self._sheet.warnings.append(f"{row.where}: these tags have no sample, and are left out")
            return
        if len(name) > MAX_NAME:
            raise SettingError(f"{row.where}: the name is over the limit of {MAX_NAME} characters")
        sample = self._sheet.samples.setdefault(name, Sample())
        sample.control |= is_control(row, name)
        sample.positive_control |= is_positive_control(row)
        sample.place, sample.date = row["place"] or sample.place, date or sample.date
        if (latitude := read_coordinate(row, "latitude", 90, self._sheet.warnings)) is not None:
            sample.latitude = latitude
        if (longitude := read_coordinate(row, "longitude", 180, self._sheet.warnings)) is not None:
            sample.longitude = longitude
        if row.first("forward_tag", "reverse_tag"):
            self._add_tags(row, name)
        else:
            self._add_names(row, name)
            self._add_primers(row, name)

    def _add_primers(self, row: Entry, name: str) -> None:
        """Without tags, a primer that can't be read stops nothing: the reads will show where their amplicon ends."""
        try:
            forward, reverse = (_bases(row, f"{side}_primer", self._primer(row, side)) for side in SIDES)
        except SettingError as error:
            self._unread = self._unread or f"{error}, so such primers are looked for in the reads instead"
        else:
            if forward and reverse:
                self._sheet.primers.setdefault(name, set()).add((forward, reverse))

    def _add_names(self, row: Entry, name: str) -> None:
        if barcode := _barcode(row):
            if _name(earlier := self._barcodes.setdefault(barcode, row)) != name:
                raise SettingError(f"{row.where}: {barcode} is given to {name}, and before that to {_name(earlier)}")
            self._sheet.names[barcode] = name
        elif prefix := re.match(r"barcode\d+(?=_)", name):
            self._other_names.append((prefix[0], name))
        self._other_names += [(each, name) for each in (*(row[field] for field in NAMES), _file(row)) if each]

    def _add_tags(self, row: Entry, name: str) -> None:
        forward, reverse = (self._end(row, side) for side in SIDES)
        pool = _barcode(row) or label(_file(row) or row["library"])
        earlier = self._pairs.setdefault((pool, forward, reverse), row)
        if _name(earlier) != name:
            raise SettingError(f"{row.where}: {name} has the same tags as {_name(earlier)} ({earlier.where})")
        if earlier is row:
            self._sheet.tags.append(TagPair(sample=name, pool=pool, forward=forward, reverse=reverse))

    def _primer(self, row: Entry, side: str) -> str:
        field = f"{side}_primer"
        return self._primers.get(key(row[field])) or row[field] or self._primers.get(key(row[f"{field}_name"]), "")

    def _end(self, row: Entry, side: str) -> End:
        """The primer may be given by sequence or by name. An empty one stands for any of the usual ones."""
        field, given = f"{side}_primer", self._primer(row, side)
        if not given and len(self._primer_rows) == 1:
            given = self._primer_rows[0][field]
        return End(primer=_bases(row, field, given), tag=_bases(row, f"{side}_tag", row[f"{side}_tag"]))

    def finish(self) -> None:
        sheet = self._sheet
        tagged = {pair.sample for pair in sheet.tags}
        for row in self._primer_rows if not tagged else ():
            self._add_primers(row, "")
        sheet.warnings += filter(None, [self._unread])
        claims = {(label(other), name) for other, name in self._other_names if name not in tagged}
        claimants = Counter(other for other, _ in claims)
        sheet.names = {other: name for other, name in claims if claimants[other] == 1} | sheet.names
        ends = {
            (side, end.primer, bool(end.tag)) for pair in sheet.tags for side, end in zip(SIDES, pair.ends, strict=True)
        }
        for count, limit, what in (
            (len(sheet.samples), MAX_SAMPLES, "samples"),
            (len(sheet.tags), MAX_PAIRS, "tag pairs"),
            (max(len(ends), len(sheet.primers.get("", ()))), MAX_PRIMERS, "primers"),
        ):
            if count > limit:
                raise SettingError(f"the sheets give {count:,} {what}, which is over the limit of {limit:,}")
        for (_, *pair), row in self._pairs.items():
            for side, end in zip(SIDES, pair, strict=True):
                if not end.tag and (side, end.primer, True) in ends:
                    raise SettingError(f"{row.where}: the {side} tag is missing, though other rows have one")


def _name(row: Entry) -> str:
    return row.first(*NAMES) or _barcode(row)


def _barcode(row: Entry) -> str:
    text = row["barcode"]
    barcode = label(f"barcode{text}" if text.isdecimal() else text)
    if re.fullmatch(r"[acgt]{6,}", barcode):
        raise SettingError(f"{row.where}: the barcode is a sequence; for inline tags, name the column forward_tag")
    return barcode


def _file(row: Entry) -> str:
    """The sample that the row's file would be without a sheet."""
    path = PurePosixPath(row["file"].replace("\\", "/"))
    mate = layout.mate(path.name)
    return path.parent.name if "*" in path.name else mate.sample if mate and mate.certain else layout.stem(path.name)


def _bases(row: Entry, field: str, text: str) -> str:
    bases = re.sub(r"\A5['′’]-?|-?3['′’]\Z|[\s-]", "", text.upper()).replace("U", "T").replace("I", "N")  # noqa: RUF001
    what, lengths = field.replace("_", " "), TAG_LENGTHS if field.endswith("tag") else PRIMER_LENGTHS
    if re.search("[^ACGTRYSWKMBDHVN]", bases):
        raise SettingError(f"{row.where}: the {what} {text[:80]!r} is not a sequence of IUPAC bases")
    if bases and len(bases) not in lengths:
        raise SettingError(f"{row.where}: the {what} has {len(bases)} bases, not {lengths[0]} to {lengths[-1]}")
    return bases
