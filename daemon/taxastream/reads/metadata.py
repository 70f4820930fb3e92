"""What a sheet says of a sample, however it is typed: whether it is a negative control, its place and its date."""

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
    """The name decides only where the sheet doesn't say. MinKNOW writes the type `na` where none was given."""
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
    match = _DEGREES.fullmatch(row[field].upper().replace(",", ".").replace("\u2212", "-"))
    if match:
        degrees = sum(float(part or 0) / 60**at for at, part in enumerate(match.group(2, 3, 4)))
        if degrees <= limit:
            return round(-degrees if match[1] == "-" or match[5] in ("S", "W") else degrees, 7)
    if row[field]:
        warnings.append(f"{row.where}: the {field} {row[field]!r} is not in degrees, and is left out")
    return None


def read_dates(rows: Sequence[Entry], warnings: list[str]) -> list[str]:
    """In ISO 8601. Whether the day or the month comes first is taken from the dates that leave no doubt."""
    readings = [_readings(row["date"]) for row in rows]
    orders = [order for order in (0, 1) if all(each[order] or not any(each) for each in readings)] or [0, 1]
    dates = [set(filter(None, (each[order] for order in orders))) for each in readings]
    if unclear := [row for row, days in zip(rows, dates, strict=True) if row["date"] and len(days) != 1]:
        warnings.append(
            f"{unclear[0].where}: {unclear[0]['date']!r} is not clearly one day, and is kept as typed; write YYYY-MM-DD"
        )
    return [days.pop() if len(days) == 1 else row["date"] for row, days in zip(rows, dates, strict=True)]


@cache
def _readings(text: str) -> tuple[str, str]:
    """The date if the day comes first, and if the month does."""
    if re.fullmatch(r"[3-6]\d{4}", text):
        return ((_SPREADSHEET_EPOCH + datetime.timedelta(int(text))).isoformat(),) * 2
    if not text or len(text) > 50:
        return "", ""
    from dateutil.parser import parse

    def read(day_first: bool) -> str:
        try:  # a date that changes with the default is not whole
            defaults = (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 2))
            one, other = (
                parse(text.replace("_", "-"), dayfirst=day_first, default=each, ignoretz=True) for each in defaults
            )
        except (ValueError, OverflowError):
            return ""
        numbers = re.match(r"(\d\d?)\D(\d\d?)\D", text)  # dateutil swaps the two if it must
        swapped = numbers and int(numbers[1]) != (one.day if day_first else one.month)
        return one.date().isoformat() if one == other and not swapped else ""

    if re.match(r"\d{4}", text):
        return (read(False),) * 2
    return read(True), read(bool(re.match(r"\d+\.", text)))  # no one writes the month first with dots
