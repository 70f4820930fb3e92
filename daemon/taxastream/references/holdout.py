"""Leave records and whole taxa out of a library, so that reads of them show when its calls are right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Bools, Floats, Ints
from taxastream.classify.evidence import Evidence
from taxastream.classify.vote import RANK_COUNT
from taxastream.sequence.taxonomy import FAMILY, GENUS, ORDER, ROOT, SPECIES, Lineage, Taxonomy

NOVEL_BELOW = 97  # percent identity to the nearest reference
LEFT_OUT = {SPECIES: 0.06, GENUS: 0.025, FAMILY: 0.015, ORDER: 0.015}  # of the taxa at each rank
WITHHELD = 0.6  # of the species with several records lose one
# Shares of the reads. With about as many of species that the library has as of those it lacks, a probability of
# one half weighs a missed species the same as a wrongly named one.
OF_WITHHELD, OF_KEPT, OF_MISSING = 0.42, 0.04, 0.46


class Plan(NamedTuple):
    """A kind of library, and how many reads to call against it."""

    species_share: float
    reads: int
    rank: int | None = None  # it holds one taxon of this rank, as a specialist's does


def split(paths: Ints, plan: Plan, rng: np.random.Generator) -> tuple[Bools, Ints]:
    """Which records the library keeps, and which the reads are of. `paths` is [record, rank]."""
    species = paths[:, SPECIES]
    weights = (species != ROOT) / np.bincount(species)[species]
    thinning, dropping = rng.random((2, paths.max() + 1))  # draws for each taxon
    thinning[ROOT], dropping[ROOT] = 0, 1  # having no name at a rank is no taxon to leave out
    anchor = paths[rng.choice(len(paths), p=weights / weights.sum())]
    within = np.full(len(paths), True) if plan.rank is None else paths[:, plan.rank] == anchor[plan.rank]
    kept = within & (thinning[species] < plan.species_share)
    for rank, share in LEFT_OUT.items():
        kept &= dropping[paths[:, rank]] >= share
    kept |= species == anchor[SPECIES]
    missing = ~kept * weights

    shuffled = rng.permutation(np.flatnonzero(kept & (species != ROOT)))
    _, firsts, counts = np.unique(species[shuffled], return_index=True, return_counts=True)
    withheld = np.zeros(len(paths), bool)
    withheld[shuffled[firsts[(counts > 1) & (rng.random(len(counts)) < WITHHELD)]]] = True
    kept &= ~withheld

    kinds: list[tuple[Floats, float]] = [
        (withheld.astype(float) if withheld.any() else kept * weights, OF_WITHHELD),
        (kept * weights, OF_KEPT),
        (missing * np.isin(paths[:, GENUS], paths[kept, GENUS]), OF_MISSING * 0.5),  # close kin are the hard case
        (missing * within, OF_MISSING * 0.4),
        (missing * np.bincount(paths[:, ORDER], weights)[paths[:, ORDER]].clip(1) ** -0.25, OF_MISSING * 0.1),
    ]
    queries = [rng.choice(len(paths), round(plan.reads * share), p=p / p.sum()) for p, share in kinds if p.any()]
    return kept, np.concatenate(queries)


def truth_of(taxonomy: Taxonomy, lineages: Sequence[Lineage]) -> Ints:
    """[read, rank]: the library's taxon for each name of the lineages, or ROOT where it has none."""
    truth = np.zeros((len(lineages), RANK_COUNT), np.int32)
    for read, lineage in enumerate(lineages):
        for depth in range(RANK_COUNT, 0, -1):
            named = taxonomy.find(lineage[depth - 1])
            if same := [taxon for taxon in named if taxonomy.lineage(taxon)[:depth] == lineage[:depth]]:
                truth[read] = taxonomy.paths[same[0]]
                break
    return truth


def outcomes(evidence: Evidence, truth: Ints, clean_identity: Floats) -> Bools:
    """[read, output]: whether the chosen taxon is right at each rank, and whether the animal is novel."""
    right = (evidence.lineages == truth) & (truth != ROOT)
    return np.column_stack([right, (clean_identity < NOVEL_BELOW) & (truth[:, SPECIES] == ROOT)])
