"""Sample metadata from a sheet, however it is typed: whether a sample is a control, its coordinates and its date."""

import datetime
import re
from collections.abc import Sequence
from functools import cache

from taxastream.base.errors import SettingError
from taxastream.reads.columns import Entry
from taxastream.reads.spreadsheet import key

_NEGATIVE_TYPE = re.compile(r"neg.*|.*(blank|negative|notemplate).*|ntc|nc")
_POSITIVE_TYPE = re.compile(r"pos|.*positive.*|posc(on)?tro?l.*|mock.*|pc")
_NEGATIVE_NAME = re.compile(r"(?<![a-z])(neg(ative)?|ntc|blank)(?![a-z])", re.IGNORECASE)
_YES, _NO = {"yes", "y", "true", "t", "1", "x"}, {"no", "n", "false", "f", "0", ""}
_DEGREES = re.compile(r"([-+]?)(\d+(?:\.\d+)?)°?(?: ?(\d+(?:\.\d+)?)'(?: ?(\d+(?:\.\d+)?)\")?)? ?([NSEW]?)")
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)


def is_control(row: Entry, name: str) -> bool:
    """Whether it is a negative control. The name decides if the sheet doesn't say, as with MinKNOW's type `na`."""
    kind, flag = key(row["type"]), key(row["negative"])
    if kind in _YES - {"1"} or kind == "control":
        raise SettingError(f"{row.where}: {row['type']!r} doesn't say which control; write negative or positive")
    if flag not in _YES | _NO and not _NEGATIVE_TYPE.fullmatch(flag):
        raise SettingError(f"{row.where}: whether it is a negative control must be yes or no, not {row['negative']!r}")
    if kind or "negative" in row:
        return flag not in _NO or bool(_NEGATIVE_TYPE.fullmatch(kind))
    return bool(_NEGATIVE_NAME.search(name))


def is_positive_control(row: Entry) -> bool:
    return bool(_POSITIVE_TYPE.fullmatch(key(row["type"])))


def read_coordinate(row: Entry, field: str, limit: int, warnings: list[str]) -> float | None:
    if match := _DEGREES.fullmatch(row[field].upper().replace(",", ".").replace("\u2212", "-")):
        sign, *parts, hemisphere = match.groups()  # the parts are degrees, minutes and seconds
        degrees = sum(float(part or 0) / 60**at for at, part in enumerate(parts))
        if degrees <= limit:
            return round(-degrees if sign == "-" or hemisphere in ("S", "W") else degrees, 7)
    if row[field]:
        warnings.append(f"{row.where}: the {field} {row[field]!r} is not in degrees, and is left out")
    return None


def read_dates(rows: Sequence[Entry], warnings: list[str]) -> list[str]:
    """Each row's date in ISO 8601. The dates that leave no doubt show whether the day or the month comes first."""
    readings = [{day_first: _date(row["date"], day_first) for day_first in (True, False)} for row in rows]
    orders = [order for order in (True, False) if all(each[order] or not each[not order] for each in readings)]
    dates = [{each[order] for order in orders or (True, False)} - {""} for each in readings]
    if unclear := [row for row, days in zip(rows, dates, strict=True) if row["date"] and len(days) != 1]:
        warnings.append(
            f"{unclear[0].where}: {unclear[0]['date']!r} is not clearly one day, and is kept as typed; write YYYY-MM-DD"
        )
    return [days.pop() if len(days) == 1 else row["date"] for row, days in zip(rows, dates, strict=True)]


@cache
def _date(text: str, day_first: bool) -> str:
    """The date in ISO 8601, or nothing if the text is no whole date in this order."""
    if re.fullmatch(r"[3-6]\d{4}", text):
        return (_SPREADSHEET_EPOCH + datetime.timedelta(int(text))).isoformat()
    if not text or len(text) > 50:
        return ""
    from dateutil.parser import parse

    # No one writes the day right after the year, or the month first with dots.
    day_first = not re.match(r"\d{4}", text) and (day_first or bool(re.match(r"\d+\.", text)))
    typed, defaults = text.replace("_", "-"), (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 2))
    try:  # a date that changes with the default is not whole
        one, other = (parse(typed, dayfirst=day_first, default=each, ignoretz=True) for each in defaults)
    except (ValueError, OverflowError):
        return ""
    first = re.match(r"(\d\d?)\D\d\d?\D", text)  # dateutil swaps the two numbers if it must
    swapped = first and int(first[1]) != (one.day if day_first else one.month)
    return one.date().isoformat() if one == other and not swapped else ""
