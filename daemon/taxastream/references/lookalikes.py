"""Taxa that share a barcode: species that it can't tell apart, and records that probably have the wrong name."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from taxastream.base.arrays import Bools, Ints, Words
from taxastream.classify.differences import identities
from taxastream.classify.search import search
from taxastream.library.index import NONE
from taxastream.library.library import Library
from taxastream.networks.features import BLOCK_FEATURES, DISTANCE_SCALE, LEVEL_RATIO, WIDTH, covered_blocks
from taxastream.references.groups import References
from taxastream.references.holdout import truth_of
from taxastream.sequence.alphabet import MISSING
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream.sequence.planes import COVERED, pack
from taxastream.sequence.taxonomy import GENUS, ROOT, SPECIES

SAME = 0.005  # mismatch rate up to which a barcode doesn't tell two species apart; nor does one base
SAME_ANIMAL = 0.01
LEAST_OVERLAP = 0.7
OUTNUMBERED = 3  # times
CHUNK = 8192


def lookalikes(library: Library, groups: Ints, window: tuple[int, int]) -> dict[int, set[int]]:
    """For the species of these groups, the others that have the same barcode within the window.

    A species whose records don't cover the window is not among the keys.
    """
    start, end = window
    codes = np.full((1, PROFILE_LENGTH), MISSING, np.uint8)  # of a sequence that covers just the window
    codes[0, start:end] = 0
    in_window = np.resize(np.append(np.repeat(covered_blocks(codes)[0], BLOCK_FEATURES), [False] * WIDTH), WIDTH)
    species = library.taxonomy.paths[library.taxa, SPECIES]
    found: dict[int, set[int]] = defaultdict(set)
    for some in np.array_split(groups[species[groups] != ROOT], len(groups) // CHUNK + 1):
        features = library.index.means[some] * in_window * np.int8(LEVEL_RATIO)
        covering = np.count_nonzero(features, axis=1) >= LEAST_OVERLAP * in_window.sum()
        some, features = some[covering], features[covering]
        planes = library.sequences[library.first_sequences[some]] if library.has_sequences else pack(codes)[:0]
        hits, near = _near(library, features, planes & pack(codes)[0, COVERED], max(SAME, 1.5 / (end - start)))
        for each in species[some].tolist():
            found.setdefault(each, set())
        rows, columns = np.nonzero(near & (species[hits] != species[some, None]) & (species[hits] != ROOT))
        for one, other in zip(species[some[rows]].tolist(), species[hits[rows, columns]].tolist(), strict=True):
            found[one].add(other)
            found[other].add(one)
    return found


def mislabelled(library: Library, references: References) -> Iterator[tuple[int, int, int]]:
    """Records whose barcode stands far more often under another genus, or under another species than most of their own.

    Gives each one's row, that other taxon, and its records.
    """
    paths = library.taxonomy.paths[library.taxa]
    records_of_species = np.bincount(paths[:, SPECIES], library.records)
    for rows in np.array_split(np.arange(len(references.lineages)), len(references.lineages) // CHUNK + 1):
        hits, near = _near(library, references.features[rows], references.sequences[rows], SAME_ANIMAL)
        first_near = hits[np.arange(len(rows)), near.argmax(axis=1)]
        disputed = (near & (library.taxa[hits] != library.taxa[first_near, None])).any(axis=1)
        rows, hits, near = rows[disputed], hits[disputed], near[disputed]
        own = truth_of(library.taxonomy, [references.lineages[row] for row in rows.tolist()])[:, None]
        differs = (paths[hits] != own) & (paths[hits] != ROOT) & (own != ROOT)  # [record, hit, rank]
        support = (library.records[hits] * near * ~differs.any(axis=2)).sum(axis=1, keepdims=True)
        mostly_elsewhere = records_of_species[own[..., SPECIES]] > OUTNUMBERED * support
        against = library.records[hits] * near * (differs[..., GENUS] | differs[..., SPECIES] & mostly_elsewhere)
        for at in np.flatnonzero(against.max(axis=1) >= OUTNUMBERED * support[:, 0].clip(1)).tolist():
            group = hits[at, against[at].argmax()]
            yield int(rows[at]), int(library.taxa[group]), int(library.records[group])


def _near(library: Library, features: Ints, planes: Words, distance: float) -> tuple[Ints, Bools]:
    """[query, hit]: groups, and which of them are within the distance."""
    packed = np.concatenate([planes[:, : COVERED + 1], planes[:, COVERED : COVERED + 1]], axis=1)  # all of it is sure
    hits = search(library, features, packed)
    near = (hits.groups != NONE) & (hits.overlaps >= LEAST_OVERLAP)
    if not library.has_sequences:
        return hits.groups, near & (DISTANCE_SCALE * hits.gaps <= distance)
    near &= hits.distances <= 4 * SAME_ANIMAL
    rows = np.ascontiguousarray(np.nonzero(near)[0])
    near[near.copy()] = identities(packed, library.sequences, rows, hits.sequences[near]) >= 100 - 100 * distance
    return hits.groups, near
