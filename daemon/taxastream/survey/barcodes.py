"""Consensus sequences as the library sees them, and the OTUs that they are the barcodes of."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from taxastream.base.digests import digest
from taxastream.classify.calls import Neighbour, Status
from taxastream.classify.classifier import Classified, Classifier
from taxastream.cluster.consensus import Consensus
from taxastream.forecast.model import Forecaster
from taxastream.forecast.surprise import Surprise, surprises
from taxastream.sequence.alphabet import letters
from taxastream.sequence.batch import batch_of
from taxastream.sequence.taxonomy import Lineage
from taxastream.survey import checks
from taxastream.survey.checks import Check

SHOWN_NEIGHBOURS = 5
REMEMBERED = 8192  # calls
LEAST_NOVELTY = 0.6  # a consensus has no read error to be mistaken for novelty, so it needs less than a read
TIED_IDENTITY, TIED_SIMILARITY = 1.0, 0.04  # behind the nearest taxon, within which another fits about as well


class Near(NamedTuple):
    """A taxon of the library that is close to a barcode."""

    taxon: int
    name: str
    similarity: float | None
    identity: float | None  # percent; None where the library holds no sequences
    tied: bool  # with the nearest


@dataclass(frozen=True)
class Barcode:
    """A classified consensus, with the checks that need nothing else."""

    sequence: str
    aligned: str  # its firm bases at their positions in the profile, N elsewhere
    status: Status
    taxon: int
    lineage: Lineage
    novelty: float
    nearest: tuple[Near, ...]
    surprise: Surprise | None
    checks: tuple[Check, ...]
    exact: bool  # its reads leave no doubt of any base

    @property
    def species(self) -> int:
        """The library's number of its species, or 0 where none is named."""
        return self.taxon if self.status == Status.KNOWN else 0

    @property
    def is_pseudogene(self) -> bool:
        return any(check.name in ("stop_codons", "frameshift") and not check.passed for check in self.checks)

    @property
    def is_haplotype(self) -> bool:
        """Whether it can be given as an animal's exact sequence."""
        return self.exact and self.status.is_animal and not self.is_pseudogene

    @cached_property
    def haplotype_id(self) -> str:
        return "h" + digest(self.sequence.encode(), digits=16)


@dataclass(frozen=True)
class Otu:
    """A sample's OTU: the haplotypes of one species in a cluster of its reads."""

    taxon_id: str
    sample: str
    cluster_id: str
    barcodes: tuple[Barcode, ...]  # of its haplotypes, the commonest first
    counts: tuple[int, ...]  # their reads

    @property
    def barcode(self) -> Barcode:
        return self.barcodes[0]

    @property
    def reads(self) -> int:
        return sum(self.counts)


class Barcodes:
    """Classifies consensus sequences. A call rests on the sequence alone, so it holds for any sample and depth."""

    def __init__(self, classifier: Classifier, forecaster: Forecaster) -> None:
        self._classifier, self._forecaster = classifier, forecaster
        self._calls: dict[str, Barcode] = {}  # by sequence, the oldest first

    def expect(self, consensuses: Iterable[Consensus]) -> None:
        """Classify these ahead of `of`, since many at once take a tenth of the time."""
        sequences = list(dict.fromkeys(each.sequence for each in consensuses if each.sequence not in self._calls))
        if sequences:
            for oldest in list(islice(self._calls, max(len(self._calls) - REMEMBERED, 0))):
                del self._calls[oldest]
            classified = self._classifier.classify(batch_of(sequences))
            scores = surprises(self._forecaster, sequences, classified.alignment)
            for row, neighbours in enumerate(self._classifier.neighbours(classified.alignment)):
                self._calls[sequences[row]] = self._called(classified, row, neighbours, scores[row])

    def of(self, consensus: Consensus) -> Barcode:
        """The consensus with its call, and with the checks that need no other OTU."""
        self.expect([consensus])
        called = self._calls[consensus.sequence]
        own = (
            checks.support(consensus),
            checks.stop_codons(consensus, called.lineage),
            shifted := checks.frameshift(consensus),
            checks.decay(consensus, called.surprise, shifted),
            translated := checks.translation(consensus, called.lineage),
        )
        exact, aligned = consensus.is_exact and translated.passed, letters(consensus.codes)
        return replace(called, sequence=consensus.sequence, aligned=aligned, checks=called.checks + own, exact=exact)

    def _called(
        self, classified: Classified, row: int, neighbours: list[Neighbour], surprise: Surprise | None
    ) -> Barcode:
        _, alignment, calls = classified
        status, taxon, taxonomy = Status(calls.status[row]), int(calls.taxon[row]), self._classifier.taxonomy
        nearest = tuple(
            Near(near.taxon, taxonomy.names[near.taxon], _rounded(near.similarity, 3), _rounded(near.identity, 1), tied)
            for rank, near in enumerate(neighbours if status.is_animal else [])
            if (tied := _tied(near, neighbours[0])) or rank < SHOWN_NEIGHBOURS
        )
        novelty, lineage = _rounded(calls.novelty[row], 3) or 0.0, taxonomy.lineage(taxon)
        animal = checks.animal(status, lineage, float(alignment.fit[row]))
        if status == Status.AMBIGUOUS and novelty >= LEAST_NOVELTY:
            status = Status.NOVEL
        return Barcode("", "", status, taxon, lineage, novelty, nearest, surprise, (animal,), False)


def _tied(near: Neighbour, nearest: Neighbour) -> bool:
    if math.isnan(near.identity):
        return bool(near.similarity >= nearest.similarity - TIED_SIMILARITY)
    return bool(near.identity >= nearest.identity - TIED_IDENTITY)


def _rounded(value: float, decimals: int) -> float | None:
    return None if math.isnan(value) else round(float(value), decimals)
