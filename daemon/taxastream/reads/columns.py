"""Which column of a sample sheet holds what, by its header or, where a format has none, by its position."""

import re
from collections.abc import Collection, Mapping
from itertools import product

from taxastream.base.errors import SettingError
from taxastream.reads.samples import SampleSheet, label
from taxastream.reads.spreadsheet import Row, Table, key, known_keys


def _sided(sides: str, nouns: str) -> list[str]:
    pairs = list(product(nouns.split(), sides.split()))
    return [
        name + end for end in ("sequence", "seq", "") for noun, side in pairs for name in (side + noun, noun + side)
    ]


_FORWARD, _REVERSE = "forward fwd for fw f 1", "reverse rev rv r 2"

COLUMNS: Mapping[str, list[str]] = {
    "alias": ["alias"],
    "sample": ["sample", "specimen", "specimen_id", "mjolnir_agnomens"],
    "sample_id": ["sample_id"],
    "sample_name": ["sample_name", "name", "id"],
    "barcode": ["barcode", "barcode_name", "barcode_id", "barcode_number", "native_barcode"],
    "file": ["file", "filename", "fastq", "fastq_path", "fastq_file", *_sided(_FORWARD + " r1", "fastq file")],
    "library": ["library", "pool", "experiment"],
    "type": ["type", "sample_type", "control_type", "control"],
    "negative": ["negative_control", "negative", "is_negative", "neg_control", "blank"],
    "place": ["place", "site", "locality", "location", "geo_loc_name", "station", "position"],
    "latitude": ["latitude", "lat", "decimal_latitude"],
    "longitude": ["longitude", "lon", "long", "decimal_longitude"],
    "date": ["collection_date", "sampling_date", "event_date", "date_collected", "date"],
    "tags": ["tags", "sample_tag", "tag"],
    "forward_tag": _sided(_FORWARD, "tag umi"),
    "reverse_tag": _sided(_REVERSE, "tag umi"),
    "forward_primer": _sided(_FORWARD, "primer"),
    "reverse_primer": _sided(_REVERSE, "primer"),
    "forward_primer_name": [name + "name" for name in _sided(_FORWARD, "primer")],
    "reverse_primer_name": [name + "name" for name in _sided(_REVERSE, "primer")],
}
NAMES = ("alias", "sample", "sample_id", "sample_name")  # the first that is filled names the sample

_MINKNOW = {"protocolrunid", "flowcellid", "positionid", "experimentid", "kit", "flowcellproductcode"}
# Columns of the known formats that say nothing that a run needs.
_UNUSED = re.compile(
    "|".join(_MINKNOW) + r"|ref|lane|index2?|i[57]indexid|(sample)?(plate|well|project)|description|comments?|notes?"
    r"|replicate|habitat|(fastq|file)(rv|rev|reverse|r?2)|kingdom|phylum|class|order|(sub)?family|genus|species"
    r"|target\w+|(min|max)\w*length|primers|primerset|locus|marker|\w+threshold|referencelibrary|instrumentmodel"
    r"|biomaterial|originalsamples|group|"
)
_NAME = "(?![ACGT]{8,}$).*"
_TAG, _PRIMER = r"(?:[ACGTN]{4,}|-)", "[ACGTURYSWKMBDHVNI]{12,}"
_TAGS, _BARCODE = f"{_TAG}(:{_TAG})?", r"(barcode|[bnr][cb])\d+"
_HEADERLESS = (  # the formats without a header: the field of each column, in order, and the pattern of its cells
    {"sample": _NAME, "forward_tag": _TAG, "reverse_tag": _TAG, "forward_primer": _PRIMER, "reverse_primer": _PRIMER},
    {"library": ".*", "sample": ".*", "tags": _TAGS, "forward_primer": _PRIMER, "reverse_primer": _PRIMER},
    {"sample": _NAME, "forward_tag": _TAG, "reverse_tag": _TAG},
    {"barcode": _BARCODE, "sample": ".+"},
    {"sample": ".+", "barcode": _BARCODE},
)
_NOTHING = {"na", "n/a", "#n/a", "none", "null", "nan", "-"}


class Entry(dict[str, str]):
    """A row of a sheet by field. A field that the sheet lacks reads as empty."""

    where = ""

    def __missing__(self, field: str) -> str:
        return ""

    def first(self, *fields: str) -> str:
        return next(filter(None, map(self.__getitem__, fields)), "")


def entries(table: Table, sheet: SampleSheet) -> list[Entry]:
    """The rows of a table of samples or primers, and none of any other. Notes its unknown columns in `sheet`."""
    columns, rows = table.below_header(COLUMNS)
    header = table.header(COLUMNS)
    if len(columns) < 2 and (headerless := _by_position(table)):
        named = not columns.keys().isdisjoint(NAMES)
        columns, rows = headerless
        if header and named and header.line < rows[0].line and len(columns) > 2:
            sheet.warnings.append(f"{table.where(header)}: these names are unknown, so the columns are taken in order")
    elif header is None or columns.keys().isdisjoint([*NAMES, "barcode", "forward_primer", "reverse_primer"]):
        return []
    else:
        if _MINKNOW.intersection(map(key, header.cells)) and "barcode" in columns:
            columns.pop("sample_id", None)  # there it names the whole run
        known, names = known_keys(COLUMNS), map(key, header.cells)
        unknown = [at for at, name in enumerate(names) if name not in known and not _UNUSED.fullmatch(name)]
        sheet.unknown_columns += [(table.where(header), header.cells[at]) for at in unknown]
        _refuse_unread(table, header, rows, columns, unknown)
    found = []
    for row in rows:
        if re.fullmatch(r"\[\w+\]", row.cells[0]) and not any(row.cells[1:]):
            break  # the next section of an Illumina sheet
        if not (row.cells[0].startswith("#") and not any(row.cells[1:])):
            found.append(_entry(table, row, columns))
    return found


def _entry(table: Table, row: Row, columns: Mapping[str, int]) -> Entry:
    entry = Entry({field: row.cells[at] for field, at in columns.items()})
    entry.update({field: "" for field, text in entry.items() if field not in NAMES and text.casefold() in _NOTHING})
    entry.where = table.where(row)
    if tags := entry["tags"]:  # OBITools: one tag stands at both ends
        forward, colon, reverse = tags.partition(":")
        entry.update(forward_tag=forward.strip("- "), reverse_tag=(reverse if colon else forward).strip("- "))
    return entry


def _by_position(table: Table) -> tuple[dict[str, int], list[Row]] | None:
    """The columns and rows of a table in one of the formats without a header."""

    def fits(row: Row, patterns: Collection[str]) -> bool:
        matches = (re.fullmatch(*each, re.IGNORECASE) for each in zip(patterns, row.cells, strict=False))
        return len(row.cells) >= len(patterns) and all(matches)

    for fields in _HEADERLESS:
        if fitting := [at for at, row in enumerate(table.rows[:50]) if fits(row, fields.values())]:
            # A title fills a cell or two. A full row above the first that fits is a header, or has a typing error.
            above = (" ".join(row.cells).upper() for row in table.rows[: fitting[0]])
            start = next((at for at, text in enumerate(above) if re.search("[ACGT]{8}", text)), fitting[0])
            return {field: at for at, field in enumerate(fields)}, table.rows[start:]
    return None


def _refuse_unread(table: Table, header: Row, rows: list[Row], columns: Mapping[str, int], unknown: list[int]) -> None:
    """Refuse tags or barcodes in an unknown column, which would leave every read in the wrong sample."""
    lacks_tags = "tags" not in columns and not {"forward_tag", "reverse_tag"} <= columns.keys()
    for at in unknown:
        cells = [row.cells[at] for row in rows[:50] if row.cells[at]]
        like_tags = cells and all(re.fullmatch("[ACGT]{6,17}", cell.upper()) for cell in cells)
        if lacks_tags and like_tags and "index" not in key(header.cells[at]):
            wanted = "forward_tag or reverse_tag"
        elif cells and "barcode" not in columns and all(label(cell).startswith("barcode") for cell in cells):
            wanted = "barcode"
        else:
            continue
        raise SettingError(f"{table.where(header)}: the column {header.cells[at]!r} is unknown; name it {wanted}")
