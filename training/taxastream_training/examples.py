"""Training examples: references in groups of relatives, and simulated reads of them."""

from collections.abc import Sequence

import numpy as np

from taxastream.align.alignment import START, ProfileAlignment
from taxastream.align.profile import Profile, align_reads
from taxastream.base.arrays import Floats, Ints
from taxastream.references.formats import Record
from taxastream.references.simulate import field_reads
from taxastream.sequence.batch import batch_of
from taxastream.sequence.taxonomy import ORDER, Taxonomy


def record_weights(records: Sequence[Record]) -> Floats:
    """Each record's chance to be drawn: species count alike, but less in a large order, so rare kinds are learned."""
    taxonomy, taxon_of = Taxonomy.of(record.lineage for record in records)
    taxa = np.array([taxon_of[record.lineage] for record in records])
    weights = 1 / np.bincount(taxa)[taxa]
    orders = taxonomy.paths[taxa, ORDER]
    weights *= np.bincount(orders, weights)[orders] ** -0.25
    return np.asarray(weights / weights.sum())


class Examples:
    """References with their alignment, from which records and simulated reads are drawn."""

    def __init__(self, records: Sequence[Record], profile: Profile) -> None:
        self.profile = profile
        self.records = sorted(records, key=lambda record: (record.lineage, record.sequence))
        self.clean = align_reads(batch_of([record.sequence for record in self.records]), profile)
        taxonomy, taxon_of = Taxonomy.of(record.lineage for record in self.records)
        self.paths = taxonomy.paths[[taxon_of[record.lineage] for record in self.records]]  # [record, rank]
        self.weights = record_weights(self.records) * self.clean.aligned
        self._cumulative = np.concatenate([[0], np.cumsum(self.weights)])
        # Records are sorted, so each taxon's records are a run: [rank, record] gives the ends of that run.
        runs = np.cumsum(np.logical_or.accumulate(np.diff(self.paths, axis=0, prepend=0) != 0, axis=1), axis=0).T
        self._starts, self._ends = (
            np.stack([np.searchsorted(run, run, side) for run in runs]) for side in ("left", "right")
        )

    def anywhere(self, count: int, rng: np.random.Generator) -> Ints:
        return self._between(np.zeros(count, int), np.full(count, len(self.records)), rng)

    def relatives(self, records: Ints, ranks: Ints, rng: np.random.Generator) -> Ints:
        """For each record, one from the same taxon at its rank."""
        return self._between(self._starts[ranks, records], self._ends[ranks, records], rng)

    def _between(self, starts: Ints, ends: Ints, rng: np.random.Generator) -> Ints:
        draws = rng.uniform(self._cumulative[starts], self._cumulative[ends])
        return np.clip(np.searchsorted(self._cumulative, draws) - 1, starts, ends - 1)

    def reads(self, records: Ints, rng: np.random.Generator) -> tuple[ProfileAlignment, Floats]:
        """An aligned, simulated read of each record, of any window and platform, and its true error rate."""
        leads = self.clean.read_span[records, START] - self.clean.profile_span[records, START]
        sequences = [self.records[record].sequence for record in records.tolist()]
        alignment, error, _ = field_reads(sequences, leads, self.profile, rng)
        return alignment, error
