"""Calls: the status and taxon that the classifier gives each read."""

from dataclasses import dataclass
from enum import IntEnum

from taxastream.base.arrays import Bytes, Floats, Ints


class Status(IntEnum):
    """What a read or a consensus is. Stores and messages hold the number, and users see the label."""

    KNOWN = 0
    AMBIGUOUS = 1
    NOVEL = 2
    OFF_TARGET = 3
    UNUSABLE = 4

    @property
    def label(self) -> str:
        return STATUS_LABELS[self]

    @property
    def is_animal(self) -> bool:
        return self in ANIMAL_STATUSES


STATUS_LABELS = ("known", "ambiguous", "novel", "off_target", "unusable")
REASON_LABELS = ("", "not_coi", "not_animal", "too_short", "too_long", "low_quality", "no_sample")
ANIMAL_STATUSES = (Status.KNOWN, Status.AMBIGUOUS, Status.NOVEL)


class Reason(IntEnum):
    """Why a read is off target or unusable. Stores and messages hold the number, and users see its label."""

    NONE = 0
    NOT_COI = 1
    NOT_ANIMAL = 2
    TOO_SHORT = 3
    TOO_LONG = 4
    LOW_QUALITY = 5
    NO_SAMPLE = 6


@dataclass(frozen=True)
class Calls:
    """The calls of a batch: an array per field, a row per read."""

    status: Bytes
    reason: Bytes
    taxon: Ints  # the deepest taxon that is safe to name; ROOT where none is
    confidence: Floats  # calibrated probability that `taxon` is right; NaN at ROOT
    novelty: Floats  # calibrated probability that the library lacks the animal and all that is within 3% of it
    nearest: Ints  # the taxon of the nearest reference; ROOT where there is none
    similarity: Floats  # cosine to the mean features of `nearest`; NaN where there is none
    identity: Floats  # percent; NaN where there is no `nearest`, or the library holds no sequences

    def __len__(self) -> int:
        return len(self.status)


@dataclass(frozen=True)
class Neighbour:
    """A taxon of the library that is close to a sequence."""

    taxon: int
    similarity: float
    identity: float  # percent; NaN where the library holds no sequences
