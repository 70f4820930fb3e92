"""The content of sample sheets: sample metadata, the names of samples, and tag pairs."""

import json
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from taxastream.base.digests import digest


@dataclass
class Sample:
    control: bool = False  # a negative control
    place: str = ""
    latitude: float | None = None
    longitude: float | None = None
    date: str = ""  # ISO 8601, or as typed where it can't be told which day is meant
    positive_control: bool = False


class End(NamedTuple):
    """The primer and tag at one end of an amplicon, 5' to 3' as ordered."""

    primer: str
    tag: str  # may be empty


class TagPair(NamedTuple):
    sample: str
    pool: str  # the `label` of the barcode, file or library that it applies to; empty for all
    forward: End
    reverse: End

    @property
    def ends(self) -> tuple[End, End]:
        return self.forward, self.reverse


@dataclass
class SampleSheet:
    samples: dict[str, Sample] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # the sample, by the `label` of a barcode, file or name
    tags: list[TagPair] = field(default_factory=list)
    primers: dict[str, set[tuple[str, str]]] = field(default_factory=dict)  # pairs without tags, by sample; "" for all
    warnings: list[str] = field(default_factory=list)
    unknown_columns: list[tuple[str, str]] = field(default_factory=list)  # where, and the name

    @property
    def controls(self) -> frozenset[str]:
        return frozenset(name for name, sample in self.samples.items() if sample.control)

    def describe(self, name: str) -> dict[str, Any]:
        """The sample's metadata as summary.json has it, without what is not set."""
        sample = self.samples.get(name, Sample())
        metadata = {
            "control": sample.control or None,
            "place": sample.place or None,
            "latitude": sample.latitude,
            "longitude": sample.longitude,
            "date": sample.date or None,
            "positive_control": sample.positive_control or None,
        }
        return {key: value for key, value in metadata.items() if value is not None}

    def primer_digest(self) -> str:
        rows = sorted((name, sorted(pairs)) for name, pairs in self.primers.items())
        return digest(json.dumps(rows).encode())

    def digest(self) -> str | None:
        """A digest of the names, tags and controls, which alone decide the results. Places and dates don't count."""
        rows = sorted(
            (pair.sample, pair.pool, pair.forward.primer, pair.forward.tag, pair.reverse.primer, pair.reverse.tag)
            for pair in self.tags
        )
        # A run is resumed only under the digest that it stored, so this text must never change.
        form = "TagPair(sample=%r, pool=%r, forward=End(primer=%r, tag=%r), reverse=End(primer=%r, tag=%r))"
        text = f"({sorted(self.names.items())}, [{', '.join(form % row for row in rows)}], {sorted(self.controls)})"
        return digest(text.encode()) if self.samples else None


def label(name: str) -> str:
    """A name in normal form, in which those of a sheet are compared with those of folders, files and headers."""
    barcode = re.fullmatch(r"(?:barcode|bc|nb|rb|bp)[ _-]?(\d{1,4})", name, re.IGNORECASE)
    return f"barcode{int(barcode[1]):02}" if barcode else unicodedata.normalize("NFC", name).casefold()
