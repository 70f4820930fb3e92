"""The haplotypes of all samples, as arrays in which one is compared with all the others."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxastream.base.arrays import Bools, Ints, Words
from taxastream.cluster.assign import FIRST_REVIEW, PLANES, distances
from taxastream.cluster.clusters import LEAST_OVERLAP, one_taxon
from taxastream.sequence.alphabet import encode
from taxastream.sequence.batch import UNCLASSIFIED
from taxastream.sequence.planes import pack
from taxastream.survey.barcodes import Otu
from taxastream.survey.chimeras import pack_ends

COPY = 0.01  # mismatches a base between two consensus sequences of one barcode, where either may have errors
REMEMBERED = 1024
COLUMNS = np.dtype(
    [
        ("id", "<i8"),  # its OTU's taxon id as a number
        ("number", "<i8"),  # within its OTU, from 0 for the commonest
        ("sample", "<i8"),
        ("reads", "<i8"),
        ("otu_reads", "<i8"),
        ("species", "<i8"),  # the library's number, or 0 where none is named
        ("order", "<i8"),  # a digest of its sequence, which breaks ties in the same way for any order of the reads
        ("exact", "?"),
        ("control", "?"),
        ("unclassified", "?"),
    ],
    align=True,
)
WHOLE, ENDS = 0, (1, 2)


class HaplotypeTable:
    """Each haplotype has a slot, which changes when another is removed."""

    def __init__(self, controls: Collection[str]) -> None:
        self._controls = controls
        self.otus: list[Otu] = []  # [slot]
        self.slots: dict[str, list[int]] = {}  # by taxon id
        self._relatives: dict[int, Ints] = {}  # by slot, until a barcode comes or goes
        self._samples: dict[str, int] = {}
        self._columns = np.zeros(0, COLUMNS)  # longer than the haplotypes, like the planes
        self.planes: Words = np.zeros((3, 0, *PLANES), np.uint64)  # [WHOLE or one of the ENDS, slot, plane, word]

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column][: len(self.otus)]

    def put(self, otu: Otu) -> None:
        slots = self.slots.get(otu.taxon_id)
        if slots and self.otus[slots[0]].barcodes is not otu.barcodes:
            self.remove(otu.taxon_id)
        slots = self.slots.get(otu.taxon_id) or self._add(otu)
        sample = self._samples.setdefault(otu.sample, len(self._samples))
        kind = otu.sample in self._controls, otu.sample == UNCLASSIFIED
        for number, (slot, barcode, reads) in enumerate(zip(slots, otu.barcodes, otu.counts, strict=True)):
            self.otus[slot], exact = otu, barcode.exact and reads >= FIRST_REVIEW
            counted = int(otu.taxon_id[1:], 16), number, sample, reads, otu.reads
            self._columns[slot] = *counted, barcode.species, int(barcode.haplotype_id[1:13], 16), exact, *kind

    def remove(self, taxon_id: str) -> None:
        self._relatives.clear()
        for slot in sorted(self.slots.pop(taxon_id), reverse=True):
            if slot < (last := len(self.otus) - 1):
                self.otus[slot], self._columns[slot] = self.otus[last], self._columns[last]
                self.planes[:, slot] = self.planes[:, last]
                self.slots[self.otus[slot].taxon_id][self._columns[slot]["number"]] = slot
            self.otus.pop()

    def of_sample(self, sample: str) -> Ints:
        return np.flatnonzero(self["sample"] == self._samples.get(sample, -1))

    def by_abundance(self, slots: Ints, column: str = "reads") -> Ints:
        return slots[np.lexsort((self["number"][slots], self["id"][slots], -self[column][slots]))]

    def distances(self, slot: int, others: Ints) -> Ints:
        """Two rows: the mismatches to each of the others, and the bases compared."""
        return distances(self.planes[WHOLE, slot : slot + 1], self.planes[WHOLE], others)

    def relatives(self, slot: int) -> Ints:
        """The slots that may be of the same animal, itself too: within 2%, and not named as another species."""
        if slot in self._relatives:
            return self._relatives[slot]
        planes, species = self.planes[WHOLE], self["species"]
        near = one_taxon(planes[slot : slot + 1], planes, np.arange(len(self.otus)))[0]
        near = near[(species[near] == species[slot]) | (species[near] == 0) | (species[slot] == 0)]
        if len(self._relatives) >= REMEMBERED:
            self._relatives.clear()
        return self._relatives.setdefault(slot, near if slot in near else np.append(near, slot))

    def are_copies(self, slot: int, others: Ints) -> Bools:
        """Which are the very same barcode, as far as the reads of both can tell."""
        differing, compared = self.distances(slot, others)
        exact = self["exact"][others] & self["exact"][slot]
        copies: Bools = (compared >= LEAST_OVERLAP) & (differing <= COPY * compared * ~exact)
        return copies

    def _add(self, otu: Otu) -> list[int]:
        self._relatives.clear()
        slots = self.slots[otu.taxon_id] = [len(self.otus) + number for number in range(len(otu.barcodes))]
        if (more := slots[-1] + 1) > len(self._columns):
            self._columns = np.concatenate([self._columns, np.zeros(more, COLUMNS)], dtype=COLUMNS)
            self.planes = np.concatenate([self.planes, np.zeros((3, more, *PLANES), np.uint64)], axis=1)
        for slot, barcode in zip(slots, otu.barcodes, strict=True):
            codes = encode(barcode.aligned)
            self.planes[:, slot] = np.concatenate([pack(codes[None]), pack_ends(codes)])
            self.otus.append(otu)
        return slots
