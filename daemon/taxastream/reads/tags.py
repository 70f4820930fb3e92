"""Giving reads their samples by the inline tags at their two ends, and cutting off primers that have no tags."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from taxastream.base.arrays import Ints
from taxastream.reads import primer_matches
from taxastream.reads.primer_matches import LEAST, PAIR, READ, START, STOP, WHOLE, Patterns, Search
from taxastream.reads.samples import SampleSheet, label
from taxastream.sequence.batch import NO_SAMPLE, ReadBatch
from taxastream.sequence.coi import FORWARD, REVERSE

PRIMER_ERRORS = 0.27  # allowed for each base of a primer that is not degenerate
IUPAC = dict(zip("ACGTRYSWKMBDHVN", "A C G T AG CT CG AT GT AC CGT AGT ACT ACG ACGT".split(), strict=True))  # noqa: SIM905


def tag_errors(tag: str) -> int:
    """How many errors a tag may have: 1 from 8 bases, 2 from 12, 3 from 16."""
    return max(0, len(tag.replace("N", "")) // 4 - 1)


class Demultiplexer:
    """Finds the sheet's tag pairs in reads. Threads may share one."""

    def __init__(self, sheet: SampleSheet) -> None:
        rows = [[(side, end.primer, end.tag) for side, end in enumerate(pair.ends)] for pair in sheet.tags]
        number = {end: at for at, end in enumerate(sorted({end for row in rows for end in row}))}
        keys = [number[forward] * len(number) + number[reverse] for forward, reverse in rows]
        pairs, self._pair_of_row = np.unique(keys, return_inverse=True)
        self._tags = [tag for _, _, tag in number]
        tags = _patterns(self._tags, list(map(tag_errors, self._tags)))
        self._tags_of_primer: dict[tuple[int, str], list[int]] = {}
        for (side, primer, _), at in number.items():
            self._tags_of_primer.setdefault((side, primer), []).append(at)
        primers, tag_ranges = [], []
        for (side, primer), own in self._tags_of_primer.items():
            reach = int((tags.lengths + tags.limits)[own].max())
            for sequence in [primer] if primer else [each.sequence for each in (FORWARD, REVERSE)[side]]:
                primers.append(sequence)
                tag_ranges.append((own[0], own[-1] + 1, reach))
        patterns = _patterns(primers, list(map(_primer_errors, primers)))
        self._search = Search(primers=patterns, tag_ranges=np.array(tag_ranges), tags=tags, pairs=pairs)
        self._names = [NO_SAMPLE, *dict.fromkeys(pair.sample for pair in sheet.tags)]
        number_of = {name: at for at, name in enumerate(self._names)}
        self._sample_of_row = np.array([number_of[pair.sample] for pair in sheet.tags])
        self._pool_of_row = np.array([pair.pool for pair in sheet.tags])
        self._pools = {pair.pool for pair in sheet.tags} - {""}
        self._renamed = {sheet.names[pool]: pool for pool in self._pools if pool in sheet.names}
        self._untagged = set(sheet.names.values())
        self._tables: dict[str | None, Ints] = {}

    def __call__(self, batch: ReadBatch, present: Collection[str] = ()) -> ReadBatch:
        """Cut out each amplicon, without tags and primers. `present` are the labels of all the files of the input."""
        pools = [self._renamed.get(sample) or label(sample) for sample in batch.samples]
        tagged = [
            pool in self._pools or sample not in self._untagged or not self._pools
            for pool, sample in zip(pools, batch.samples, strict=True)
        ]
        amplicons = primer_matches.find_amplicons(batch, np.array(tagged, bool)[batch.sample_of], self._search)
        reads, starts, stops, pairs = (amplicons[:, column].copy() for column in (READ, START, STOP, PAIR))
        numbers = np.empty(len(reads), np.int64)  # in `_names`; below 0, in the batch's own samples
        for at, pool in enumerate(pools):
            mine = batch.sample_of[reads] == at
            numbers[mine] = self._samples_of_pairs(pool, present)[pairs[mine]] if tagged[at] else -1 - at
        used, sample_of = np.unique(numbers, return_inverse=True)
        samples = [self._names[number] if number >= 0 else batch.samples[-1 - number] for number in used.tolist()]
        ids = batch.ids if len(reads) == len(batch) else list(_part_ids(batch.ids, reads))
        return ReadBatch(ids, samples, sample_of.astype(np.int32), **_cut(batch, starts, stops))

    def close_tags(self, within: int) -> list[tuple[int, str, str]]:
        """Tags on one primer that at most `within` errors turn into each other, with that number; the closest first."""
        scratch, close = primer_matches.tag_scratch(self._search.tags), []
        for own in self._tags_of_primer.values():
            for at in own:
                text = primer_matches.CODES[list(self._tags[at][::-1].encode())]
                primer_matches.nearest_tag(text, 0, self._search.tags, own[0], own[-1] + 1, scratch)
                whole, least = scratch[WHOLE, : len(own)], scratch[LEAST, : len(own)]
                distances = np.where(least == 0, 0, whole)  # a tag that ends in another can't be told from it
                for other in np.flatnonzero(distances <= within).tolist():
                    if own[other] > at or (own[other] < at and not least[other]):
                        close.append((int(distances[other]), self._tags[at], self._tags[own[other]]))
        return sorted(close)

    def _samples_of_pairs(self, pool: str, present: Collection[str]) -> Ints:
        """The sample number of each tag pair in this pool, and last that of a read without a pair.

        Where no file is named as the sheet's pools are, a pair counts if only one of those pools has it.
        """
        unmatched = not any(name in present or name.startswith("barcode") for name in self._pools)
        key = pool if pool in self._pools else None if unmatched else ""
        if key not in self._tables:
            rows = np.full(len(self._pool_of_row), True) if key is None else np.isin(self._pool_of_row, [key, ""])
            pairs, samples = self._pair_of_row[rows], self._sample_of_row[rows]
            table = np.zeros(len(self._search.pairs) + 1, np.int64)
            table[pairs] = samples
            table[pairs[table[pairs] != samples]] = 0
            self._tables[key] = table
        return self._tables[key]


class PrimerTrimmer:
    """Cuts each read to the amplicon of its sample's primers. A read that lacks either is left whole."""

    def __init__(self, sheet: SampleSheet) -> None:
        self._pairs_of = {name: frozenset(pairs) for name, pairs in sheet.primers.items()}
        self._searches = {pair: _untagged(pair) for pairs in self._pairs_of.values() for pair in pairs}

    def __call__(self, batch: ReadBatch) -> ReadBatch:
        starts, stops = batch.offsets[:-1].copy(), batch.offsets[1:].copy()
        longest = np.zeros(len(batch), np.int64)  # one pair's amplicon may hold another's
        pairs_of = [self._pairs_of.get(sample) or self._pairs_of.get("", frozenset()) for sample in batch.samples]
        for pair in sorted(frozenset().union(*pairs_of)):
            wanted = np.array([pair in pairs for pairs in pairs_of])[batch.sample_of]
            found = primer_matches.find_amplicons(batch, wanted, self._searches[pair])
            lengths = (found[:, STOP] - found[:, START]) * (found[:, PAIR] >= 0)
            found, lengths = found[order := lengths.argsort(kind="stable")], lengths[order]
            reads, *span = found[better := lengths > longest[found[:, READ]], : STOP + 1].T
            starts[reads], stops[reads], longest[reads] = *span, lengths[better]
        return replace(batch, **_cut(batch, starts, stops)) if longest.any() else batch


def _untagged(pair: tuple[str, str]) -> Search:
    """The search for two primers, each with an empty tag of its own."""
    primers, ranges = _patterns(pair, list(map(_primer_errors, pair))), np.array([(0, 1, 0), (1, 2, 0)])
    return Search(primers=primers, tag_ranges=ranges, tags=_patterns(["", ""], [0, 0]), pairs=np.array([1]))


def _cut(batch: ReadBatch, starts: Ints, stops: Ints) -> dict[str, Any]:
    offsets = np.concatenate([[0], np.cumsum(stops - starts)])
    bases, qualities = (primer_matches.cut(each, starts, offsets) for each in (batch.bases, batch.qualities))
    return {"offsets": offsets, "bases": bases, "qualities": qualities}


def too_close(close: Sequence[tuple[int, str, str]]) -> list[str]:
    """Messages on the first few of `close_tags` that a single error turns into each other."""
    pairs = [f"{one} and {other}" for distance, one, other in close if distance < 2]
    more = [f"{len(pairs) - 5:,} more pairs of tags are too close"] * (len(pairs) > 5)
    return [f"the tags {pair} are too close: one error gives a read the other's sample" for pair in pairs[:5]] + more


def _part_ids(ids: Sequence[str], reads: Ints) -> Iterator[str]:
    parts = np.arange(len(reads)) - np.searchsorted(reads, reads)
    for read, part in zip(reads.tolist(), parts.tolist(), strict=True):
        yield f"{ids[read]}#{part + 1}" if part else ids[read]


def _primer_errors(primer: str) -> int:
    return int(PRIMER_ERRORS * sum(1 - math.log(len(IUPAC[letter]), 4) for letter in primer))


def _patterns(sequences: Sequence[str], limits: Sequence[int]) -> Patterns:
    bits = [str.maketrans({letter: "01"[base in bases] for letter, bases in IUPAC.items()}) for base in "ACGT----"]
    masks = np.array([[int(each.translate(table) or "0", 2) for each in sequences] for table in bits], np.uint64)
    return Patterns(masks=masks.view(np.int64), lengths=np.array(list(map(len, sequences))), limits=np.array(limits))
