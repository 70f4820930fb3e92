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
from taxastream.forecast.reading import UNPLACED, Reading, aligned, unplaced
from taxastream.forecast.series import UNKNOWN, encode, series_of
from taxastream.references.formats import Record, read_fasta, usable_references
from taxastream.sequence.taxonomy import FAMILY
from taxastream_models import CLASSIFIER
from taxastream_training.examples import as_batch, record_weights

SPLIT = (0, 0.7, 0.85, 1)
LONGEST_BARCODE = 2000  # bases: the whole gene, and no mitogenome
NOISE = 0.02  # of the barcodes in training are shuffled and have no places, so that it claims nothing outside COI


class Records(NamedTuple):
    bases: Bytes  # [record, base]
    places: Ints  # [record, step]
    series: Floats  # [record, base, series]


@dataclass(frozen=True)
class Part:
    """A span of steps from each of some sequences."""

    bases: list[Bytes]  # of the whole sequence, since a series runs on from its start
    places: list[Ints]
    spans: Ints  # [sequence, 2]
    weights: Floats  # [sequence]: its chance of being drawn

    @property
    def aligned(self) -> bool:
        """They are barcodes."""
        return bool((self.places[0] != UNPLACED).any())

    def _drawn(self, count: int, rng: np.random.Generator) -> list[int]:
        summed = self.weights.cumsum()
        return list(summed.searchsorted(rng.uniform(0, summed[-1], count)))

    def draw(self, count: int, length: int, rng: np.random.Generator) -> Records:
        """Records from anywhere, whose series start with them. Unknown bases fill up a sequence that is too short."""
        steps = -(-length // 3)
        bases, places = np.full((count, 3 * steps), UNKNOWN, np.uint8), np.full((count, steps), UNPLACED)
        for row, (sequence, share) in enumerate(zip(self._drawn(count, rng), rng.random(count), strict=True)):
            first, end = self.spans[sequence].tolist()
            first += int(share * max(end - first - steps + 1, 0))
            end = min(end, first + steps)
            bases[row, : 3 * (end - first)] = self.bases[sequence][3 * first : 3 * end]
            places[row, : end - first] = self.places[sequence][first:end]
        return Records(bases, places, series_of(bases))

    def cut(self, length: int) -> Records:
        """Each span as records, end to end. Those with an unknown base are left out."""
        steps, parts = -(-length // 3), []
        for bases, places, (first, end) in zip(self.bases, self.places, self.spans.tolist(), strict=True):
            starts = np.arange(first, end - steps + 1, steps)[:, None]
            at = 3 * starts + np.arange(3 * steps)
            parts.append((bases[at], places[starts + np.arange(steps)], series_of(bases[None])[0, at]))
        whole = Records(*map(np.concatenate, zip(*parts, strict=True)))
        known = (whole.bases != UNKNOWN).all(axis=1)
        return Records(whole.bases[known], whole.places[known], whole.series[known])

    def only(self, rows: Sequence[int]) -> Self:
        bases, places = [self.bases[row] for row in rows], [self.places[row] for row in rows]
        return type(self)(bases, places, self.spans[list(rows)], np.ones(len(rows)))

    def at_most(self, count: int) -> Self:
        return self if len(self.bases) <= count else self.only(self._drawn(count, np.random.default_rng(0)))

    def shuffled(self, rng: np.random.Generator) -> Self:
        """Each span keeps its bases, so the composition and the drift of the Z-curve are all that is left to learn."""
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
    """They are barcodes if most of the first sequences are little else than COI. `length` is that of a record."""
    first = [sequence for _, sequence in islice(read_fasta(paths[0]), 100)]
    if np.mean(_place(first).aligned & (np.array(list(map(len, first))) <= LONGEST_BARCODE)) > 0.5:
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
    """Each sequence is split along its length, between records."""
    readings = [unplaced(encode(sequence)) for sequence in sequences]
    records = np.array([len(sequence) // 3 for sequence in sequences]) // (steps := -(-length // 3))
    edges = [steps * np.round(share * records).astype(int) for share in SPLIT]
    return Corpus(*(_part(readings, end - first, np.column_stack([first, end])) for first, end in pairwise(edges)))


def family_part(record: Record) -> int:
    """0 for training, 1 for validation and 2 for the test. It goes by the name alone, so no seed moves a family."""
    return int(np.searchsorted(SPLIT, zlib.crc32(record.lineage[FAMILY].encode()) / 2**32, "right")) - 1


def by_family(records: Sequence[Record]) -> Corpus:
    """Barcodes are split by family, since the next one in a file is often the same."""
    records = list({record.sequence: record for record in records}.values())
    alignment = _place([record.sequence for record in records])
    numbers, parts = np.where(alignment.aligned, [family_part(record) for record in records], -1), []
    for number in range(len(Corpus._fields)):
        rows = np.flatnonzero(numbers == number).tolist()
        readings = [aligned(encode(records[row].sequence), alignment, row)[:2] for row in rows]
        weights = record_weights([records[row] for row in rows]) if rows else np.empty(0)
        if number == 0 and rows:
            rng = np.random.default_rng(0)
            noise = [unplaced(rng.permutation(bases))[:2] for bases, _ in readings[:: round(1 / NOISE)]]
            readings, weights = readings + noise, np.append(weights, np.full(len(noise), NOISE / len(noise)))
        parts.append(_part(readings, weights, np.array([(0, len(places)) for _, places in readings])))
    return Corpus(*parts)


def _place(sequences: Sequence[str]) -> ProfileAlignment:
    return align_reads(as_batch(sequences), Profile.load(CLASSIFIER / PROFILE))


def _part(readings: Sequence[Reading | tuple[Bytes, Ints]], weights: Floats, spans: Ints) -> Part:
    return Part([each[0] for each in readings], [each[1].astype(np.int16) for each in readings], spans, weights)
