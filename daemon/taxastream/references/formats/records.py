"""What is read from a reference file, and why a record may be unfit."""

import re
from typing import NamedTuple

from taxastream.sequence.taxonomy import RANKS, Lineage

ANOTHER_GENE = "marked as another gene"
PSEUDOGENE = "marked as a pseudogene"
UNVERIFIED = "marked as unverified"
RAGGED = "more cells than the header"

NO_LINEAGE: Lineage = ("",) * len(RANKS)
COI = re.compile(r"\b(mt)?cox?[ _-]?[1i](\b|_|5p)|oxidase\b.*\b(1|i|one)\b", re.IGNORECASE)
COPY = re.compile(r"pseudo|numt|\blike\b", re.IGNORECASE)


class Record(NamedTuple):
    name: str  # its accession
    lineage: Lineage
    sequence: str
    source: str = ""  # the name of its file
    left_out: str = ""  # a reason, if its file shows that it is no reference


class Label(NamedTuple):
    """What a file says of a record's taxon."""

    lineage: Lineage  # the names whose rank is clear
    unranked: tuple[str, ...] = ()  # the others, from the top down
    animal: bool = True


class Entry(NamedTuple):
    """A record as it stands in its file."""

    name: str
    label: Label | None
    sequence: str | None  # None in a table that gives the taxonomy of another file's sequences
    left_out: str = ""


def marker_fault(marker: str) -> str:
    """Why a record with this marker's name is left out, if it is."""
    if marker.lower() in ("", "na", "none"):
        return ""
    if not COI.search(marker):
        return ANOTHER_GENE
    return PSEUDOGENE if COPY.search(marker) else ""
