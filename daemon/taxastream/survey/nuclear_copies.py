"""The check for a nuclear copy of COI by the company that it keeps.

Every animal of a species carries its nuclear copies, so one is amplified as a small and steady share of that species'
reads, in every sample that has the species and in no other. A rare relative comes and goes by itself.
"""

from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Ints
from taxastream.cluster.clusters import LEAST_OVERLAP
from taxastream.survey.checks import Check
from taxastream.survey.haplotype_table import HaplotypeTable

NAME = "nuclear_copy"
MOST_APART = 0.12  # mismatches a base to its source; an older copy has decayed, and the surprise tells it
LEAST_SKEW = 10  # times its reads, that its source has in each sample
MOST_SPREAD = 2.0  # times or a part of the reads that its usual share leads one to expect, beyond chance
MISSED = 16  # reads that a sample should have had, for their lack to count against it


class Company(NamedTuple):
    check: Check
    undecided: bool = False  # it is rare beside a relative, and no other sample has shown yet whether it keeps to it


def nuclear_copy(table: HaplotypeTable, slot: int, mates: Ints) -> Company:
    """`mates` are the haplotypes of its sample."""
    reads, samples, species = table["reads"], table["sample"], table["species"]
    larger = table.by_abundance(
        mates[(reads[mates] >= LEAST_SKEW * reads[slot]) & (table["id"][mates] != table["id"][slot])]
    )
    differing, compared = table.distances(slot, larger)
    related = (compared >= LEAST_OVERLAP) & (differing <= MOST_APART * compared)
    sources = larger[related & ((species[larger] == species[slot]) | (species[slot] == 0))].tolist()
    if not sources:
        return Company(Check(NAME, True, "no abundant taxon of the sample could be its source"))
    near = table.relatives(slot)
    near, undecided = near[table.are_copies(slot, near) & ~table["unclassified"][near]], False
    own = np.bincount(samples[near], reads[near], samples.max() + 1)
    for source in sources:
        kin = np.setdiff1d(table.relatives(source), near)
        kin = kin[~table["unclassified"][kin]]
        theirs = np.bincount(samples[kin], reads[kin], len(own))
        expected = theirs * own.sum() / max(theirs[own > 0].sum(), 1)
        slack = 2 * np.sqrt(expected)
        steady = (own <= MOST_SPREAD * expected + slack) & (expected <= MOST_SPREAD * own + slack)
        if (np.where(own > 0, steady & (theirs >= LEAST_SKEW * own), expected < MISSED)).all():
            if (count := np.count_nonzero(own)) > 1:
                share = f"1 read in {theirs[own > 0].sum() / own.sum():.0f} of {table.otus[source].taxon_id}"
                return Company(
                    Check(NAME, False, f"it has about {share} in each of {count} samples, and is in no other")
                )
            undecided = True
    detail = "no other sample shows whether it keeps to" if undecided else "it does not keep to"
    return Company(Check(NAME, True, f"{detail} its abundant relative {table.otus[sources[0]].taxon_id}"), undecided)
