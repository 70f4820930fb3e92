"""Giving reads their samples by the inline tags at their two ends."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from taxastream.base.arrays import Bytes, Ints
from taxastream.reads import primer_matches
from taxastream.reads.samples import SampleSheet, label
from taxastream.sequence.batch import NO_SAMPLE, ReadBatch
from taxastream.sequence.coi import FORWARD, REVERSE

PRIMER_ERRORS = 0.27  # allowed for each base of a primer that is not degenerate
IUPAC = dict(zip("ACGTRYSWKMBDHVN", "A C G T AG CT CG AT GT AC CGT AGT ACT ACG ACGT".split(), strict=True))  # noqa: SIM905


def tag_errors(tag: str) -> int:
    """How many errors a tag may have: 1 from 8 bases, 2 from 12, 3 from 16."""
    return max(0, len(tag.replace("N", "")) // 4 - 1)


class Demultiplexer:
    """Threads may share one."""

    def __init__(self, sheet: SampleSheet) -> None:
        self._sheet = sheet
        self._ends = sorted(
            {(side, end) for pair in sheet.tags for side, end in enumerate((pair.forward, pair.reverse))}
        )
        number = {end: at for at, end in enumerate(self._ends)}
        keys = [number[0, pair.forward] * len(number) + number[1, pair.reverse] for pair in sheet.tags]
        self._pairs, self._pair_of_row = np.unique(keys, return_inverse=True)
        self._tags = _patterns([end.tag for _, end in self._ends], [tag_errors(end.tag) for _, end in self._ends])
        self._groups: dict[tuple[int, str], list[int]] = {}
        for at, (side, end) in enumerate(self._ends):
            self._groups.setdefault((side, end.primer), []).append(at)
        primers, groups = [], []
        for (side, primer), ends in self._groups.items():
            reach = int((self._tags.lengths + self._tags.limits)[ends].max())
            for sequence in [primer] if primer else [each.sequence for each in (FORWARD, REVERSE)[side]]:
                primers.append(sequence)
                groups.append((ends[0], ends[-1] + 1, reach))
        self._search = primer_matches.Search(
            _patterns(primers, list(map(_primer_errors, primers))), np.array(groups), self._tags, self._pairs
        )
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
        rows = np.empty((len(batch) + len(batch.bases) // primer_matches.MIN_INSERT, 4), np.int64)
        room = primer_matches.make_room(np.diff(batch.offsets).max(initial=0), len(self._ends))
        count = primer_matches.find_amplicons(
            batch.bases, batch.offsets, np.array(tagged, bool)[batch.sample_of], self._search, room, rows
        )
        reads, starts, stops, pairs = rows[:count][
            np.argsort(rows[:count, primer_matches.START], kind="stable")
        ].T.copy()
        numbers = np.empty(count, np.int64)
        for at, pool in enumerate(pools):
            mine = batch.sample_of[reads] == at
            numbers[mine] = self._table(pool, present)[pairs[mine]] if tagged[at] else -1 - at
        used, sample_of = np.unique(numbers, return_inverse=True)
        samples = [self._names[number] if number >= 0 else batch.samples[-1 - number] for number in used.tolist()]
        offsets = np.concatenate([[0], np.cumsum(stops - starts)])
        bases, qualities = (_cut(each, starts, offsets) for each in (batch.bases, batch.qualities))
        ids = batch.ids if count == len(batch) else list(_part_ids(batch.ids, reads))
        return ReadBatch(ids, samples, sample_of.astype(np.int32), offsets, bases, qualities)

    def close_tags(self, within: int) -> list[tuple[int, str, str]]:
        """Tags on one primer that at most `within` errors turn into each other, with that number; the closest first."""
        work = np.empty((5, len(self._ends)), np.int64)
        close = []
        for ends in self._groups.values():
            for at in ends:
                tag = self._ends[at][1].tag
                primer_matches.nearest_tag(
                    primer_matches.CODES[list(tag[::-1].encode())], 0, self._tags, ends[0], ends[-1] + 1, work
                )
                whole, least = work[3:, : len(ends)]
                distances = np.where(least == 0, 0, whole)  # a tag that ends in another can't be told from it
                for other in np.flatnonzero(distances <= within).tolist():
                    if ends[other] > at or (ends[other] < at and not least[other]):
                        close.append((int(distances[other]), tag, self._ends[ends[other]][1].tag))
        return sorted(close)

    def _table(self, pool: str, present: Collection[str]) -> Ints:
        """The sample of each pair in this pool, and last that of no pair.

        Where no file is named as the sheet's pools are, every pair holds that is in only one of them.
        """
        unmatched = not any(name in present or name.startswith("barcode") for name in self._pools)
        key = pool if pool in self._pools else None if unmatched else ""
        if key not in self._tables:
            rows = np.full(len(self._pool_of_row), True) if key is None else np.isin(self._pool_of_row, [key, ""])
            pairs, samples = self._pair_of_row[rows], self._sample_of_row[rows]
            table = np.zeros(len(self._pairs) + 1, np.int64)
            table[pairs] = samples
            table[pairs[table[pairs] != samples]] = 0
            self._tables[key] = table
        return self._tables[key]


def too_close(close: Sequence[tuple[int, str, str]]) -> list[str]:
    """Messages on the first few of `close_tags` that a single error turns into each other."""
    pairs = [f"{one} and {other}" for distance, one, other in close if distance < 2]
    more = [f"{len(pairs) - 5:,} more pairs of tags are too close"] * (len(pairs) > 5)
    return [f"the tags {pair} are too close: one error gives a read the other's sample" for pair in pairs[:5]] + more


def _cut(values: Bytes, starts: Ints, offsets: Ints) -> Bytes:
    out = np.empty(offsets[-1] if len(values) else 0, np.uint8)
    if len(values):
        primer_matches.cut(values, starts, offsets, out)
    out.flags.writeable = False
    return out


def _part_ids(ids: Sequence[str], reads: Ints) -> Iterator[str]:
    parts = np.arange(len(reads)) - np.searchsorted(reads, reads)
    for read, part in zip(reads.tolist(), parts.tolist(), strict=True):
        yield f"{ids[read]}#{part + 1}" if part else ids[read]


def _primer_errors(primer: str) -> int:
    return int(PRIMER_ERRORS * sum(1 - math.log(len(IUPAC[letter]), 4) for letter in primer))


def _patterns(sequences: Sequence[str], limits: Sequence[int]) -> primer_matches.Patterns:
    bits = [str.maketrans({letter: "01"[base in bases] for letter, bases in IUPAC.items()}) for base in "ACGT----"]
    masks = [[int(sequence.translate(table) or "0", 2) for sequence in sequences] for table in bits]
    return primer_matches.Patterns(
        np.array(masks, np.uint64).view(np.int64), np.array(list(map(len, sequences))), np.array(limits)
    )
