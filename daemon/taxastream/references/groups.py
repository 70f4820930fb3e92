"""Reference records, aligned to the profile and turned into features, and their clustering into groups."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from typing import Self

import numpy as np

from taxastream.align.profile import align_reads
from taxastream.base.arrays import Bools, Ints, Words
from taxastream.base.jit import kernel
from taxastream.classify.model import Model
from taxastream.networks.features import LEVEL_RATIO, WIDTH
from taxastream.sequence.alphabet import DOUBT
from taxastream.sequence.batch import batch_of
from taxastream.sequence.planes import COVERED, SURE, WORDS, mismatches, pack
from taxastream.sequence.taxonomy import Lineage

BATCH = 2048
NOT_COI = "not the COI barcode"
LEAST_FEATURES = 40  # four blocks, about 110 bases
GROUP_RADIUS = 0.015  # mismatch rate to the group's first sequence
MOST_MEMBERS = 24  # sequences that a library keeps of a group: its longest, then the commonest
RECENT_GROUPS = 200  # of its taxon, that a sequence is compared with: a taxon such as "Insecta" may have a million


@dataclass(frozen=True)
class Groups:
    """A group is the references of one taxon that are close to each other. Most species have one."""

    lineages: Sequence[Lineage]  # [group]
    means: Ints  # [group, WIDTH], int8
    records: Ints  # [group]
    sizes: Ints  # [group]: its count of the sequences, which stand by group, the longest first
    sequences: Words  # [sequence, plane, word]: each differs from the others of its taxon
    copies: Ints  # [sequence]: its records


@dataclass(frozen=True)
class References:
    numbers: Ints  # [record]: its number among the records that were given, from 0
    lineages: Sequence[Lineage]  # [record]
    sequences: Words  # [record, plane, word]
    features: Ints  # [record, WIDTH]

    @classmethod
    def of(cls, records: Iterable[tuple[Lineage, str]], model: Model, left_out: dict[int, str]) -> Self:
        """The records that hold enough of the barcode. The others' numbers go into `left_out`, with the reason."""
        lineages: list[Lineage] = []
        sequences, features = [np.empty((0, SURE, WORDS), np.uint64)], [np.empty((0, WIDTH), np.int8)]
        remaining, usable = iter(records), [np.empty(0, bool)]
        while some := list(islice(remaining, BATCH)):
            alignment = align_reads(batch_of([sequence for _, sequence in some]), model.profile)
            found = model.features(alignment.codes & ~np.uint8(DOUBT))
            kept = alignment.aligned & (np.count_nonzero(found, axis=1) >= LEAST_FEATURES)
            for row in np.flatnonzero(~kept).tolist():
                reason = "too little of the barcode" if alignment.aligned[row] else NOT_COI
                left_out.setdefault(BATCH * (len(usable) - 1) + row, reason)
            lineages += compress((lineage for lineage, _ in some), kept)
            sequences.append(np.ascontiguousarray(pack(alignment.codes[kept])[:, :SURE]))
            features.append(found[kept])
            usable.append(kept)
        numbers = np.flatnonzero(np.concatenate(usable))
        return cls(numbers, lineages, sequences=np.concatenate(sequences), features=np.concatenate(features))

    def only(self, rows: Bools | Ints) -> Self:
        lineages = [self.lineages[row] for row in np.arange(len(self.numbers))[rows].tolist()]
        return type(self)(self.numbers[rows], lineages, self.sequences[rows], self.features[rows])

    def in_order(self) -> Self:
        """The records in an order that doesn't depend on the one that they came in."""
        order, _, _ = self._sorting()
        return self.only(order)

    def groups(self) -> Groups:
        """The records clustered by taxon and sequence, alike for any order that they came in."""
        order, taxa, hashes = self._sorting()
        firsts = np.flatnonzero(np.diff(taxa[order], prepend=-1) | (np.diff(hashes[order], prepend=0) != 0))
        copies, unique = np.diff(firsts, append=len(order)), order[firsts]

        group_of = _assign_groups(self.sequences, unique, taxa[unique])
        leads = np.diff(np.maximum.accumulate(group_of), prepend=-1) > 0
        by_group = np.lexsort((-copies, ~leads, group_of))
        unique, copies, sizes = unique[by_group], copies[by_group], np.bincount(group_of)
        starts = np.cumsum(sizes) - sizes
        stored = np.arange(len(unique)) - np.repeat(starts, sizes) < MOST_MEMBERS
        return Groups(
            lineages=[self.lineages[row] for row in unique[starts].tolist()],
            means=_means(self.features, unique, copies, sizes),
            records=np.add.reduceat(copies, starts),
            sizes=sizes.clip(max=MOST_MEMBERS),
            sequences=self.sequences[unique[stored]],
            copies=copies[stored],
        )

    def _sorting(self) -> tuple[Ints, Ints, Words]:
        """The order by taxon, longest first, with equal sequences together; each record's taxon; and its hash."""
        number = {lineage: taxon for taxon, lineage in enumerate(sorted(set(self.lineages)))}
        taxa = np.array([number[lineage] for lineage in self.lineages], np.int64)
        hashes = np.zeros(len(taxa), np.uint64)
        for word in self.sequences.reshape(len(taxa), SURE * WORDS).T:
            hashes = (hashes ^ hashes >> 29 ^ word) * np.uint64(0x9E3779B97F4A7C15)
        lengths = np.bitwise_count(self.sequences[:, COVERED]).sum(axis=1, dtype=np.int64)
        return np.lexsort((hashes, -lengths, taxa)), taxa, hashes


@kernel
def _assign_groups(sequences: Words, rows: Ints, taxa: Ints) -> Ints:
    """The group of each row: the one with the nearest first sequence, if that is near enough, or else a new one."""
    group_of, leaders = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    groups = first_of_taxon = 0
    for i in range(len(rows)):
        if i and taxa[i] != taxa[i - 1]:
            first_of_taxon = groups
        group_of[i], nearest = groups, GROUP_RADIUS
        for group in range(max(first_of_taxon, groups - RECENT_GROUPS), groups):
            differing, compared = mismatches(sequences, rows[i], sequences, leaders[group], COVERED)
            if differing < nearest * compared:
                group_of[i], nearest = group, differing / compared
        if group_of[i] == groups:
            leaders[groups] = rows[i]
            groups += 1
    return group_of


@kernel
def _means(features: Ints, rows: Ints, copies: Ints, sizes: Ints) -> Ints:
    """Each feature's mean over the records that have it, at the library's coarser levels."""
    means, first = np.zeros((len(sizes), WIDTH), np.int8), 0
    for group in range(len(sizes)):
        for feature in range(WIDTH):
            total = count = 0
            for i in range(first, first + sizes[group]):
                total += copies[i] * features[rows[i], feature]
                count += copies[i] * (features[rows[i], feature] != 0)
            if count:
                means[group, feature] = total // (count * 2 * LEVEL_RATIO) * 2 + 1
        first += sizes[group]
    return means
