"""Tables: BOLD's exports, which hold sequences, and QIIME 2's taxonomy for the ids in a FASTA file."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from taxastream.base.errors import InputError
from taxastream.reads.spreadsheet import Row, key
from taxastream.references.formats.labels import label_of_list, label_of_organism, label_of_ranks
from taxastream.references.formats.records import RAGGED, Entry, marker_fault
from taxastream.references.formats.text import plain
from taxastream.sequence.taxonomy import RANKS

SEPARATORS = "\t,;|"
COLUMNS = {  # by `key`, the best first
    "id": ("processid", "featureid", "id", "accession", "otuid", "sequenceid", "seqid", "sampleid"),
    "sequence": ("nucleotides", "nuc", "sequence"),
    "marker": ("markercode", "marker", "gene"),
    "taxon": ("taxon", "taxonomy", "lineage"),
    **{rank: (rank + "name", rank) for rank in ("kingdom", *RANKS)},
}
ID_AND_LINEAGE = re.compile(r'\s*"?[^\s,;|]+"?\s*([\t,;|])\s*"?(?:[a-z]__|[^\t,;]+;[^\t;]*;)', re.IGNORECASE)

Columns = dict[str, int]


def columns_of(cells: Sequence[str]) -> Columns:
    """The column of each field, if these cells are a header, and otherwise nothing."""
    names = [key(cell) for cell in cells]
    found = {field: [name for name in spellings if name in names] for field, spellings in COLUMNS.items()}
    columns = {field: names.index(spellings[0]) for field, spellings in found.items() if spellings}
    return columns if columns.keys() & {"id", "sequence"} and columns.keys() & {"taxon", *RANKS} else {}


def separator_of(head: Sequence[str]) -> str:
    """The separator, if these lines start a table of references, and otherwise nothing."""
    for line in head:
        for separator in SEPARATORS:
            if columns_of(line.split(separator)):
                return separator
        if found := ID_AND_LINEAGE.match(line):
            return found[1]
    return ""


def text_rows(lines: Iterator[str], separator: str, where: str) -> Iterator[Row]:
    """Split lines into cells. BOLD's TSV has stray quotes, so they count only in a row that needs them to fit."""
    number = width = 0
    for line in lines:
        number += 1
        first, cells = number, line.rstrip("\n").split(separator)
        if '"' in line and (separator != "\t" or len(cells) != width):
            reader = csv.reader(chain([line], lines), delimiter=separator, skipinitialspace=True)
            try:
                cells = next(reader)
            except csv.Error as error:
                raise InputError(f"{where}, line {first}: {error}; is a quote left open?") from error
            multiline = [cell for cell in cells if "\n" in cell] if reader.line_num > 1 else []
            if any(cell.count(separator) >= max(width - 1, 2) for cell in multiline):
                raise InputError(f"{where}, line {first}: a quote is opened and not closed")
            number += reader.line_num - 1
        if not width and columns_of(cells):
            width = len(cells)
        yield Row(first, cells)


def table_entries(rows: Iterable[Row], where: str) -> Iterator[Entry]:
    columns: Columns = {}
    header: list[str] = []
    for line, cells in rows:
        if not any(map(str.strip, cells)) or cells[0].startswith("#q2:"):
            continue
        # Files that were joined end to end repeat their header, or bring another.
        if (not columns or _may_be_header(cells, columns)) and (found := columns_of(cells)):
            columns, header = found, cells
        elif columns:
            entry = _entry(cells + [""] * (len(header) - len(cells)), columns, f"line {line}")
            if any(map(str.strip, cells[len(header) :])):
                if entry.sequence is None:
                    raise InputError(f"{where}, line {line} has {RAGGED}")
                entry = entry._replace(left_out=RAGGED)
            yield entry
        else:  # QIIME 2's taxonomy may come without a header; anything else up here is a title
            name, *lineage = [cell for cell in map(plain, cells) if cell] or [""]
            if lineage and not re.search(" |__", name) and (";" in lineage[0] or "__" in lineage[0]):
                yield Entry(name, label_of_list(";".join(lineage) if "__" in lineage[0] else lineage[0]), None)


def _may_be_header(cells: Sequence[str], columns: Columns) -> bool:
    """A quick test for a header, which spares most rows the full one."""
    at = columns.get("id", 0)
    return key(cells[0]) in COLUMNS["id"] or (at < len(cells) and key(cells[at]) in COLUMNS["id"])


def _entry(cells: Sequence[str], columns: Columns, line: str) -> Entry:
    row = {field: cells[column].strip(' "') for field, column in columns.items()}
    if row.keys() & set(RANKS):
        label = label_of_ranks(*(row.get(rank, "") for rank in ("kingdom", *RANKS)))
    elif re.search("[;,]|__", row["taxon"]):
        label = label_of_list(row["taxon"])
    else:
        label = label_of_organism(row["taxon"])
    sequence = row.get("sequence")
    if sequence in ("NA", "None"):
        sequence = ""
    return Entry(row.get("id") or line, label, sequence, marker_fault(row.get("marker", "")))
