"""How crowded each taxon's part of the library is. The calibrator turns this into thresholds of the taxon's own."""

from collections.abc import Iterator

import numpy as np

from taxastream.base.arrays import Bytes, Floats, Ints, NamedColumns, Names
from taxastream.library.index import NONE, RIVAL_OVERLAP, Candidates, Effort, Index
from taxastream.networks.features import LEVEL_RATIO
from taxastream.sequence.taxonomy import CLASS, FAMILY, GENUS, ORDER, RANKS, SPECIES

EFFORT = Effort(scanned=3000, candidates=48)
STEPS = 255  # a gap is stored as its square root, in this many steps
CHUNK = 8192
SHARED_GAP, KIN_GAP = 0.04, 0.25  # to another species, about 0.6% of the bases, and to another genus, about 4%
PRIOR_SPECIES = 20  # so that a few species say little of their order


def neighbours_of(index: Index, groups: Ints) -> Ints:
    """These groups, and those that they may be a neighbour of."""
    near = [found.groups.ravel() for _, found in _search_chunks(index, groups)]
    return np.setdiff1d(np.concatenate([groups, *near]), NONE)


def _search_chunks(index: Index, groups: Ints) -> Iterator[tuple[Ints, Candidates]]:
    """The groups in chunks, each with the candidates nearest to its means."""
    for some in np.array_split(groups, len(groups) // CHUNK + 1):
        yield some, index.nearest(index.means[some] * np.int8(LEVEL_RATIO), EFFORT)


def neighbour_gaps(index: Index, paths: Ints, groups: Ints) -> Bytes:
    """[group, 4]: 1 - cosine to the nearest other group of its species, and of another species, genus and family."""
    gaps = np.empty((len(paths), 4), np.float32)
    for own, found in _search_chunks(index, groups):
        others = (found.groups != NONE) & (found.groups != own[:, None]) & (found.overlaps >= RIVAL_OVERLAP)
        apart = {rank: paths[found.groups, rank] != paths[own, rank, None] for rank in (SPECIES, GENUS, FAMILY)}
        for column, kind in enumerate([~apart[SPECIES], *apart.values()]):
            gaps[own, column] = found.gaps.min(axis=1, where=others & kind, initial=1)
    return np.asarray(np.round(STEPS * np.sqrt(gaps[groups].clip(0))), np.uint8)


def traits(paths: Ints, records: Ints, stored_gaps: Bytes) -> NamedColumns:
    """The calibrator's inputs about each group, a row each. A gap is 1 - cosine to the nearest group of a kind."""
    own_gap, species_gap, genus_gap, family_gap = (stored_gaps.T / np.float32(STEPS)) ** 2
    family, genus, species = paths[:, FAMILY], paths[:, GENUS], paths[:, SPECIES]

    def total(taxa: Ints, values: Floats | Ints | None = None) -> Floats:
        return np.asarray(np.bincount(taxa, values)[taxa], np.float32)

    groups_of_species, groups_of_genus, groups_of_family = total(species), total(genus), total(family)
    columns: dict[str | Names, np.ndarray] = {
        "log_group_records": np.log(records),
        "log_species_records": np.log(total(species, records), dtype=float),
        "log_species_groups": np.log(groups_of_species, dtype=float),
        "log_genus_species": np.log(total(genus, 1 / groups_of_species), dtype=float),
        "log_family_genera": np.log(total(family, 1 / groups_of_genus), dtype=float),
        "log_family_groups": np.log(groups_of_family, dtype=float),
        "log_library_groups": np.log(np.full(len(paths), len(paths))),
        "own_species_gap": own_gap,
        "other_species_gap": species_gap,
        "other_genus_gap": genus_gap,
        "other_family_gap": family_gap,
        "species_gap_in_genus": total(genus, species_gap) / groups_of_genus,
        "species_gap_in_family": total(family, species_gap) / groups_of_family,
        "genus_gap_in_family": total(family, genus_gap) / groups_of_family,
    }
    # Names follow barcodes better in some parts of the animal kingdom than in others.
    conflicts = {"shared": species_gap < SHARED_GAP, "misplaced": genus_gap < KIN_GAP, "split": groups_of_species > 1}
    for rank in (CLASS, ORDER):
        all_species = total(paths[:, rank], 1 / groups_of_species) + PRIOR_SPECIES
        for kind, conflict in conflicts.items():
            columns[f"{kind}_in_{RANKS[rank]}"] = total(paths[:, rank], conflict / groups_of_species) / all_species
    return NamedColumns.of(columns)
