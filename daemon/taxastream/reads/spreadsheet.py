"""Tables as people save them: CSV with any separator, TSV, plain lists, XLSX, XLS and ODS."""

import csv
import datetime
import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from taxastream.base.errors import SettingError

MAX_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 200_000_000
MAX_ROWS = 100_000
MAX_COLUMNS = 1_000
SEPARATORS = "\t;,|"
WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # how XLSX and ODS files start, and XLS files
HEADER_WITHIN = 200  # rows; Illumina's settings come before the header
# A row that is no entry: Markdown's fence, a rule, or a sum.
DECORATION = re.compile(r"```\w*|[-=_:+ ]+|(total|sum)s?:?[-\d.,]*", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    name: str
    rows: list[Row]  # of one width, with trimmed cells; none is empty

    def where(self, row: Row) -> str:
        return f"{self.name}, line {row.line}"

    def header(self, columns: Mapping[str, Collection[str]]) -> Row | None:
        """The first of the rows that name the most columns."""
        known = known_keys(columns)
        named = [len(known.intersection(map(key, row.cells))) for row in self.rows[:HEADER_WITHIN]]
        return self.rows[named.index(max(named))] if any(named) else None

    def below_header(self, columns: Mapping[str, Collection[str]]) -> tuple[dict[str, int], list[Row]]:
        """The column of each field, by the first of its spellings that is there, and the rows under the header."""
        header = self.header(columns)
        if header is None:
            return {}, self.rows
        names = [key(cell) for cell in header.cells]
        found = {}
        for field, spellings in columns.items():
            if name := next((name for name in map(key, spellings) if name in names), None):
                if names.count(name) > 1:
                    raise SettingError(f"{self.where(header)}: two columns are named {header.cells[names.index(name)]}")
                found[field] = names.index(name)
        return found, [row for row in self.rows if row.line > header.line and row.cells != header.cells]


def key(text: str) -> str:
    """A column's name without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", text.casefold())


def known_keys(columns: Mapping[str, Collection[str]]) -> set[str]:
    return {key(spelling) for spellings in columns.values() for spelling in spellings}


def read_tables(path: Path) -> list[Table]:
    """A table for each worksheet that holds anything."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SettingError(f"{path}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise SettingError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a sheet")
    tables = _read_workbook(path, data) if data.startswith(WORKBOOKS) else [_read_text(path, data)]
    return [table for table in tables if table.rows]


def _read_workbook(path: Path, data: bytes) -> list[Table]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if data.startswith(b"PK"):
            unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            if unpacked > MAX_UNPACKED_BYTES:
                raise SettingError(f"{path} unpacks to over the limit of {MAX_UNPACKED_BYTES // 10**6} MB")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise SettingError(f"{path} can't be read as a workbook: {error}") from error
    return [
        _table(f"{path} [{name}]" if len(names) > 1 else str(path), enumerate(sheet.iter_rows(), 1))
        for name, sheet in sheets.items()
        if sheet.height
    ]


def _read_text(path: Path, data: bytes) -> Table:
    from ftfy import guess_bytes

    text = guess_bytes(data)[0].removeprefix("\ufeff")
    if "\0" in text:
        raise SettingError(f"{path} is neither a workbook nor text; save it as XLSX or as CSV UTF-8")
    text = re.sub(r'\A"?sep=."?', "", text)  # Excel's hint
    try:
        separator = max(SEPARATORS, key=lambda each: _evenness(text, each))
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=False)
        table = _table(str(path), ((reader.line_num, cells) for cells in reader))
    except csv.Error as error:
        raise SettingError(f"{path}: {error}; is a quote left open?") from error
    rows = table.rows
    if text.count('"') % 2 and rows and any(cell.count(separator) > len(rows[0].cells) for cell in rows[-1].cells):
        raise SettingError(f"{path}: a quote is opened and never closed")
    return table


def _evenness(text: str, separator: str) -> tuple[int, int]:
    """How many of the first rows this separator splits, and how many of those into the commonest number of cells."""
    rows = csv.reader(io.StringIO(text[:100_000], newline=None), delimiter=separator, skipinitialspace=True)
    widths = Counter(len(cells) for cells in islice(rows, 2 * HEADER_WITHIN) if len(cells) > 1)
    return sum(widths.values()), max(widths.values(), default=0)


def _table(name: str, lines: Iterable[tuple[int, Iterable[object]]]) -> Table:
    rows = []
    for line, values in lines:
        cells = [_text(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not DECORATION.fullmatch("".join(cells)):
            rows.append(Row(line, cells))
        if len(rows) > MAX_ROWS or len(cells) > MAX_COLUMNS:
            raise SettingError(f"{name} is over the limit of {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns")
    width = max((len(row.cells) for row in rows), default=0)
    margin = next((at for at in range(width) if any(row.cells[at : at + 1] > [""] for row in rows)), 0)
    return Table(name, [Row(line, (cells + [""] * (width - len(cells)))[margin:]) for line, cells in rows])


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return " ".join(unicodedata.normalize("NFC", str(value)).replace("\u200b", "").replace("\ufeff", "").split())
