"""The sequences that a forecaster learns from, split 70/15/15, and the records that are cut from them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from taxastream.align.alignment import ProfileAlignment
from taxastream.align.profile import Profile, align_reads
from taxastream.base.arrays import Bytes, Floats, Ints
from taxastream.base.errors import InputError
from taxastream.classify.classifier import Classifier
from taxastream.classify.model import PROFILE
from taxastream.forecast.codons import UNALIGNED, CodonSequence, split_aligned, split_unaligned
from taxastream.forecast.series import UNKNOWN, bases_of, series_of
from taxastream.references.formats import Record, read_fasta, usable_references
from taxastream.sequence.batch import batch_of
from taxastream.sequence.taxonomy import FAMILY
from taxastream_models import CLASSIFIER
from taxastream_training.examples import record_weights

TRAINING, VALIDATION, TEST = range(3)
SPLIT = (0, 0.7, 0.85, 1)
LONGEST_BARCODE = 2000  # bases: the whole gene, and no mitogenome
LEAST_PHYLUM = 0.002  # of the weight; a smaller one gets no further boost, since it could be learned by heart
NOISE = 0.02  # of the barcodes in training are shuffled and count as unaligned, so that it claims nothing outside COI


class Records(NamedTuple):
    bases: Bytes  # [record, base]
    numbers: Ints  # [record, codon]: see CodonSequence
    series: Floats  # [record, base, series]


@dataclass(frozen=True)
class Part:
    """The training, validation or test part: a span of codons from each of some sequences."""

    bases: list[Bytes]  # of the whole sequence, since a series runs on from its start
    numbers: list[Ints]
    spans: Ints  # [sequence, 2]
    weights: Floats  # [sequence]: its chance of being drawn

    @property
    def aligned(self) -> bool:
        """Whether the sequences are barcodes."""
        return bool((self.numbers[0] != UNALIGNED).any())

    def _drawn(self, count: int, rng: np.random.Generator) -> list[int]:
        summed = self.weights.cumsum()
        return list(summed.searchsorted(rng.uniform(0, summed[-1], count)))

    def draw(self, count: int, length: int, rng: np.random.Generator) -> Records:
        """Records from anywhere, whose series start with them. Unknown bases fill up a sequence that is too short."""
        codons = -(-length // 3)
        bases, numbers = np.full((count, 3 * codons), UNKNOWN, np.uint8), np.full((count, codons), UNALIGNED)
        for row, (sequence, share) in enumerate(zip(self._drawn(count, rng), rng.random(count), strict=True)):
            first, end = self.spans[sequence].tolist()
            first += int(share * max(end - first - codons + 1, 0))
            end = min(end, first + codons)
            bases[row, : 3 * (end - first)] = self.bases[sequence][3 * first : 3 * end]
            numbers[row, : end - first] = self.numbers[sequence][first:end]
        return Records(bases, numbers, series_of(bases))

    def cut(self, length: int) -> Records:
        """Each span as records, end to end. Those with an unknown base are left out."""
        codons, parts = -(-length // 3), []
        for bases, numbers, (first, end) in zip(self.bases, self.numbers, self.spans.tolist(), strict=True):
            starts = np.arange(first, end - codons + 1, codons)[:, None]
            at = 3 * starts + np.arange(3 * codons)
            parts.append((bases[at], numbers[starts + np.arange(codons)], series_of(bases[None])[0, at]))
        all_bases, all_numbers, all_series = map(np.concatenate, zip(*parts, strict=True))
        known = (all_bases != UNKNOWN).all(axis=1)
        return Records(bases=all_bases[known], numbers=all_numbers[known], series=all_series[known])

    def only(self, rows: Sequence[int]) -> Self:
        bases, numbers = [self.bases[row] for row in rows], [self.numbers[row] for row in rows]
        return type(self)(bases, numbers, self.spans[list(rows)], np.ones(len(rows)))

    def at_most(self, count: int) -> Self:
        return self if len(self.bases) <= count else self.only(self._drawn(count, np.random.default_rng(0)))

    def shuffled(self, rng: np.random.Generator) -> Self:
        """The part with each span's bases shuffled: only composition and the Z-curve's drift are left to learn."""
        mixed = [bases.copy() for bases in self.bases]
        for bases, (first, end) in zip(mixed, self.spans.tolist(), strict=True):
            known = 3 * first + np.flatnonzero(bases[3 * first : 3 * end] != UNKNOWN)
            bases[known] = rng.permutation(bases[known])
        return replace(self, bases=mixed)


class Corpus(NamedTuple):
    training: Part
    validation: Part
    test: Part

    def shuffled(self, seed: int) -> "Corpus":
        return Corpus(*(part.shuffled(np.random.default_rng([seed, number])) for number, part in enumerate(self)))


def read_corpus(paths: Sequence[Path], length: int) -> Corpus:
    """The corpus for records of `length` bases: of barcodes if most of the first sequences are little else than COI."""
    first = [sequence for _, sequence in islice(read_fasta(paths[0]), 100)]
    if np.mean(_align(first).aligned & (np.array(list(map(len, first))) <= LONGEST_BARCODE)) > 0.5:
        corpus = by_family(usable_references(paths, Classifier.open(device="cpu").taxonomy))
    else:
        corpus = in_order([sequence for path in paths for _, sequence in read_fasta(path)], length)
    for name, part in corpus._asdict().items():
        if not part.bases or not len(part.at_most(100).cut(length).bases):
            raise InputError(
                f"the {name} part has no record of {length} known bases. "
                f"Give a sequence of {7 * length + 21} bases or more, or COI references of some dozens of families."
            )
    return corpus


def in_order(sequences: Sequence[str], length: int) -> Corpus:
    """A corpus in which each sequence is split along its length, between records."""
    split = [split_unaligned(bases_of(sequence)) for sequence in sequences]
    records = np.array([len(sequence) // 3 for sequence in sequences]) // (codons := -(-length // 3))
    edges = [codons * np.round(share * records).astype(int) for share in SPLIT]
    return Corpus(*(_part(split, end - first, np.column_stack([first, end])) for first, end in pairwise(edges)))


def family_part(record: Record) -> int:
    """TRAINING, VALIDATION or TEST, by the family's name alone, so that no seed moves a family."""
    return int(np.searchsorted(SPLIT, zlib.crc32(record.lineage[FAMILY].encode()) / 2**32, "right")) - 1


def by_family(records: Sequence[Record]) -> Corpus:
    """A corpus of barcodes, split by family, since the next one in a file is often the same."""
    records = list({record.sequence: record for record in records}.values())
    alignment = _align([record.sequence for record in records])
    part_of, parts = np.where(alignment.aligned, [family_part(record) for record in records], -1), []
    for part in (TRAINING, VALIDATION, TEST):
        rows = np.flatnonzero(part_of == part).tolist()
        split = [split_aligned(bases_of(records[row].sequence), alignment, row) for row in rows]
        weights = _weights([records[row] for row in rows]) if rows else np.empty(0)
        if part == TRAINING and rows:
            rng = np.random.default_rng(0)
            noise = [split_unaligned(rng.permutation(each.bases)) for each in split[:: round(1 / NOISE)]]
            split, weights = split + noise, np.append(weights, np.full(len(noise), NOISE / len(noise)))
        parts.append(_part(split, weights, np.array([(0, len(each.numbers)) for each in split])))
    return Corpus(*parts)


def _weights(records: Sequence[Record]) -> Floats:
    """Each record's chance to be drawn. A small phylum gets more than its share, or its barcodes would all surprise."""
    weights, phyla = (
        record_weights(records),
        np.unique([record.lineage[0] for record in records], return_inverse=True)[1],
    )
    weights = weights * np.maximum(np.bincount(phyla, weights), LEAST_PHYLUM)[phyla] ** -0.6
    return np.asarray(weights / weights.sum())


def _align(sequences: Sequence[str]) -> ProfileAlignment:
    return align_reads(batch_of(sequences), Profile.load(CLASSIFIER / PROFILE))


def _part(split: Sequence[CodonSequence], weights: Floats, spans: Ints) -> Part:
    return Part([each.bases for each in split], [each.numbers.astype(np.int16) for each in split], spans, weights)
