"""What sample sheets say."""

import hashlib
import re
import unicodedata
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple


@dataclass
class Sample:
    control: bool = False  # a negative control
    place: str = ""
    latitude: float | None = None
    longitude: float | None = None
    date: str = ""  # ISO 8601, or as typed where it can't be told which day is meant
    positive_control: bool = False


class End(NamedTuple):
    """What stands at one end of an amplicon, 5' to 3' as ordered."""

    primer: str
    tag: str  # may be empty


class TagPair(NamedTuple):
    sample: str
    pool: str  # the `label` of the barcode, file or library that it holds for; empty for all
    forward: End
    reverse: End


@dataclass
class SampleSheet:
    samples: dict[str, Sample] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # the sample, by the `label` of a barcode, file or name
    tags: list[TagPair] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unknown_columns: list[tuple[str, str]] = field(default_factory=list)  # where, and the name

    @property
    def controls(self) -> frozenset[str]:
        return frozenset(name for name, sample in self.samples.items() if sample.control)

    def describe(self, name: str) -> dict[str, Any]:
        facts = asdict(self.samples.get(name, Sample()))
        return {fact: value for fact, value in facts.items() if value is not False and value not in ("", None)}

    def digest(self) -> str | None:
        """Of what decides the results. A sheet that was saved again, or given places and dates, has the same."""
        content = (sorted(self.names.items()), sorted(self.tags), sorted(self.controls))
        return hashlib.sha256(repr(content).encode()).hexdigest()[:12] if self.samples else None


def label(name: str) -> str:
    """The form in which a sheet's names meet those of folders, files and headers."""
    barcode = re.fullmatch(r"(?:barcode|bc|nb|rb|bp)[ _-]?(\d{1,4})", name, re.IGNORECASE)
    return f"barcode{int(barcode[1]):02}" if barcode else unicodedata.normalize("NFC", name).casefold()
