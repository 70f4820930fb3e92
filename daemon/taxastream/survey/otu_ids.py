"""OTU ids, which part the barcodes of all samples into animals.

The rule is the field's usual one. Barcodes are ranked, here with named species first and then by reads. Each joins the
first centre above it that may be the same animal, or is a centre itself. So the order of the input makes no difference,
and no chain of near barcodes joins two far ones.
"""

import numpy as np

from taxastream.base.arrays import Ints
from taxastream.survey.haplotype_table import HaplotypeTable


class OtuIds:
    """Works out only what is asked for, and holds until the table changes."""

    def __init__(self, table: HaplotypeTable) -> None:
        self._table = table
        self._centres: dict[int, int] = {}  # by slot
        self._ids: dict[int, str] = {}  # by the slot of a centre

    def of(self, slot: int) -> str:
        """The least taxon id among the OTUs of this one's animal."""
        if (centre := self._centre(slot)) not in self._ids:
            near = self._near(centre)
            members = (
                each for each in near[self._table["id"][near].argsort()].tolist() if self._centre(each) == centre
            )
            self._ids[centre] = self._table.otus[next(members)].taxon_id
        return self._ids[centre]

    def _near(self, slot: int) -> Ints:
        near = self._table.relatives(slot)
        return near.compress(self._table["number"][near] == 0)

    def _centre(self, slot: int) -> int:
        if slot not in self._centres:
            table, near = self._table, self._near(slot)
            ranked = near[
                np.lexsort(
                    (table["id"][near], table["order"][near], -table["otu_reads"][near], table["species"][near] == 0)
                )
            ]
            self._centres[slot] = next(each for each in map(int, ranked) if each == slot or self._centre(each) == each)
        return self._centres[slot]
