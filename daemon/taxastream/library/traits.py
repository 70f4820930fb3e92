"""How crowded each taxon's part of the library is. The calibrator turns this into thresholds of the taxon's own."""

from collections.abc import Iterator

import numpy as np

from taxastream.arrays import Bytes, Floats, Ints
from taxastream.classify.features import LIBRARY_LEVELS, READ_LEVELS
from taxastream.classify.index import NONE, RIVAL_OVERLAP, Candidates, Effort, Index
from taxastream.library.taxonomy import CLASS, FAMILY, GENUS, ORDER, SPECIES

EFFORT = Effort(scanned=3000, candidates=48)
STEPS = 255  # a gap is stored as its square root, in this many steps
CHUNK = 8192
SHARED_GAP, KIN_GAP = 0.04, 0.25  # to another species, about 0.6% of the bases, and to another genus, about 4%
PRIOR_SPECIES = 20  # so that a few species say little of their order
OWN_TRAITS = 2  # the first: how many records the group and its species have


def neighbours_of(index: Index, groups: Ints) -> Ints:
    """These groups, and those that they may be a neighbour of."""
    return np.setdiff1d(np.concatenate([groups, *(found.groups.ravel() for _, found in _around(index, groups))]), NONE)


def _around(index: Index, groups: Ints) -> Iterator[tuple[Ints, Candidates]]:
    for some in np.array_split(groups, len(groups) // CHUNK + 1):
        yield some, index.nearest(index.means[some] * np.int8(READ_LEVELS // LIBRARY_LEVELS), EFFORT)


def neighbour_gaps(index: Index, paths: Ints, groups: Ints) -> Bytes:
    """[group, 4]: 1 - cosine to the nearest other group of its species, and of another species, genus and family."""
    gaps = np.empty((len(paths), 4), np.float32)
    for own, found in _around(index, groups):
        others = (found.groups != NONE) & (found.groups != own[:, None]) & (found.overlaps >= RIVAL_OVERLAP)
        apart = [paths[found.groups, rank] != paths[own, rank, None] for rank in (SPECIES, GENUS, FAMILY)]
        for column, kind in enumerate([~apart[0], *apart]):
            gaps[own, column] = found.gaps.min(axis=1, where=others & kind, initial=1)
    return np.asarray(np.round(STEPS * np.sqrt(gaps[groups].clip(0))), np.uint8)


def traits(paths: Ints, records: Ints, stored_gaps: Bytes) -> Floats:
    """[group, trait]"""
    gaps = (stored_gaps / np.float32(STEPS)) ** 2
    family, genus, species = paths[:, FAMILY], paths[:, GENUS], paths[:, SPECIES]

    def total(taxa: Ints, values: Floats | Ints | None = None) -> Floats:
        return np.asarray(np.bincount(taxa, values)[taxa], np.float32)

    groups_of_species, groups_of_genus, groups_of_family = total(species), total(genus), total(family)
    counts = [
        records,
        total(species, records),
        groups_of_species,
        total(genus, 1 / groups_of_species),  # species of the genus
        total(family, 1 / groups_of_genus),  # genera of the family
        groups_of_family,
        np.full(len(paths), len(paths)),
    ]
    usual_gaps = [
        total(genus, gaps[:, 1]) / groups_of_genus,
        total(family, gaps[:, 1]) / groups_of_family,
        total(family, gaps[:, 2]) / groups_of_family,
    ]
    # Names follow barcodes better in some parts of the animal kingdom than in others.
    muddles = gaps[:, 1] < SHARED_GAP, gaps[:, 2] < KIN_GAP, groups_of_species > 1
    usual_muddles = [
        total(paths[:, rank], muddle / groups_of_species)
        / (total(paths[:, rank], 1 / groups_of_species) + PRIOR_SPECIES)
        for rank in (CLASS, ORDER)
        for muddle in muddles
    ]
    return np.column_stack([*np.log(counts), gaps, *usual_gaps, *usual_muddles]).astype(np.float32)
