"""Reading FASTQ headers for a read's sample, and for whether it is a simplex parent of a duplex read."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from taxastream.base.arrays import Ints
from taxastream.reads.layout import Origin
from taxastream.reads.samples import SampleSheet, label
from taxastream.reads.text import Records
from taxastream.sequence.batch import UNCLASSIFIED, ReadBatch

DUPLEX_PARENT = "\tdx:i:-1"

# Each field as Dorado writes it, and as MinKNOW does.
_ALIAS = {"\tal:Z:": r"[^\t]+", " barcode_alias=": r"\S+"}
_BARCODE = {"\tBC:Z:": r"[^\t]+", "\tSM:Z:barcode": r"\d+", " barcode=": r"\S+", "\tRG:Z:": r"\S*_barcode\d+(?!\S)"}
_RUN_SAMPLE = re.compile(r"(?: sample_?id=|\tLB:Z:)(\S+)")
_KIT_BARCODE = re.compile(r"(?:.*[_:=])?(barcode\d+)")


class Sampler:
    """Gives the reads of one file their samples."""

    def __init__(self, origin: Origin, sheet: SampleSheet) -> None:
        self._origin, self._sheet = origin, sheet
        self._plain: str | None = None  # the sample of reads whose header names none
        self._renamed: str | None = None  # a barcode whose reads go by the name that the user gave the file
        self.note: str | None = None

    def __call__(self, records: Records) -> ReadBatch:
        samples, sample_of = self._samples(records.headers.split("\n")[:-1], records.headers)
        return replace(records.batch, samples=samples, sample_of=sample_of)

    def _samples(self, headers: Sequence[str], text: str) -> tuple[list[str], Ints]:
        known = label(self._origin.sample) in self._sheet.names
        if self._origin.certain or (known and not self._origin.piece):
            barcode = [] if known else _field(_BARCODE, headers[:1], headers[0])[:1]
            return [self._name(self._origin.sample, *barcode)], np.zeros(len(headers), np.int32)
        aliases = barcodes = [""]
        if "\t" in text or " barcode" in text:
            aliases, barcodes = _field(_ALIAS, headers, text), _field(_BARCODE, headers, text)
        if self._plain is None:
            run = _RUN_SAMPLE.search(headers[0]) if self._origin.piece else None
            self._plain = run[1] if run else self._origin.sample
            if " barcode=" in text and len(set(barcodes)) == 1 and self._origin.named:
                self._renamed = barcodes[0]
        if self._renamed and set(barcodes) - {self._renamed, ""} and label(self._renamed) not in self._sheet.names:
            self.note = f"it mixes barcodes; the first, {self._renamed}, has the file's name for its sample"
        if any(barcodes) and not self._renamed:
            self._plain = UNCLASSIFIED
        if len(aliases) == len(barcodes) == 1:
            return [self._sample(aliases[0], barcodes[0], self._plain)], np.zeros(len(headers), np.int32)
        fields = list(zip(*(each * (len(headers) // len(each)) for each in (aliases, barcodes)), strict=True))
        samples: dict[str, int] = {}
        index = {
            (alias, barcode): samples.setdefault(self._sample(alias, barcode, self._plain), len(samples))
            for alias, barcode in dict.fromkeys(fields)
        }
        return list(samples), np.fromiter(map(index.__getitem__, fields), np.int32, len(fields))

    def _sample(self, alias: str, barcode: str, plain: str) -> str:
        fallback = plain if barcode in ("", self._renamed) and alias in ("", barcode) else alias or barcode
        return self._name(fallback, alias, barcode)

    def _name(self, name: str, *others: str) -> str:
        """The sheet's name for the first of these that it knows."""
        return next((self._sheet.names[key] for key in map(label, (name, *others)) if key in self._sheet.names), name)


def without_duplex_parents(batch: ReadBatch, headers: str) -> ReadBatch:
    """The batch without simplex parents, known by Dorado's tag or else by the id of a duplex read in the batch."""
    if ";" not in headers and not ("\t" in headers and DUPLEX_PARENT in headers):
        return batch
    parents = {parent for name in batch.ids if ";" in name for parent in _parents(name)}
    reads = zip(batch.ids, headers.split("\n"), strict=False)
    kept = [DUPLEX_PARENT not in header and name not in parents for name, header in reads]
    return batch if all(kept) else batch.only(np.array(kept))


def _parents(read_id: str) -> list[str]:
    parts = read_id.split(";")
    return parts if len(parts) == 2 and "=" not in read_id and all(parts) else []


def _field(forms: dict[str, str], headers: Sequence[str], text: str) -> list[str]:
    """A field's value in each header, or just one value if all have the same. `text` is the headers joined."""
    tabs = "\t" in text  # one character is found much faster than a word
    marker = next((marker for marker in forms if (tabs or marker[0] == " ") and marker in text), None)
    if marker is None:
        return [""]
    search = re.compile(f"{re.escape(marker)}({forms[marker]})").search
    first = search(headers[0])
    if first and text.count(headers[0][first.start() : first.end() + 1].ljust(len(first[0]) + 1, "\n")) == len(headers):
        return [_value(first[0], first[1])]
    matches = [match and match.group(0, 1) for match in map(search, headers)]
    values = {match: _value(*match) if match else "" for match in set(matches)}
    return [values[match] for match in matches]


def _value(field: str, value: str) -> str:
    barcode = _KIT_BARCODE.fullmatch(field.strip()) if "alias" not in field and "al:Z" not in field else None
    return barcode[1] if barcode else value.strip()
