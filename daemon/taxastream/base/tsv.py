"""TSV files whose cells stay text in a spreadsheet, and reading them back."""

import csv
import re
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path

from taxastream.base.errors import InputError

_FORMULA = ("=", "+", "-", "@")


def cell(text: str) -> str:
    """Text that stays one cell of a TSV file, and that a spreadsheet won't run as a formula."""
    text = re.sub(r"[\x00-\x1f\x85\u2028\u2029]", " ", text)
    if text.lstrip().startswith(_FORMULA):
        return "'" + text
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def as_read_back(text: str) -> str:
    """What `read_table` gives for a cell of this text."""
    return _text(next(csv.reader([cell(text).encode(errors="replace").decode() + "\t"], delimiter="\t"))[0])


def read_table(path: Path, columns: Sequence[str]) -> Iterator[list[str]]:
    """These columns of each row, with `cell` undone. A file that is not there has no rows."""
    if not path.exists():
        return
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.reader(file, delimiter="\t")
        try:
            pick = itemgetter(*map(next(rows, []).index, columns))
            for cells in map(pick, rows):
                yield list(map(_text, cells) if "'" in "".join(cells) else cells)
        except (ValueError, IndexError, csv.Error) as error:
            raise InputError(f"{path}, line {rows.line_num}: this is not as taxastream wrote it ({error})") from error


def _text(value: str) -> str:
    return value[1:] if value.startswith("'") and cell(value[1:]) == value else value
