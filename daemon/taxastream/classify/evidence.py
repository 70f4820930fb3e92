"""Gather what the calibrator judges each read's vote by."""

from dataclasses import dataclass

import numpy as np

from taxastream.arrays import Bytes, Floats, Ints, Words
from taxastream.classify.bits import COVERED, pack
from taxastream.classify.differences import differences, identities
from taxastream.classify.model import Model
from taxastream.classify.placement import FRAME_LENGTH, Placement
from taxastream.classify.protein import animal_bits, codons
from taxastream.classify.repeats import Repeats
from taxastream.classify.search import DECOY_EFFORT, FAR, search
from taxastream.classify.vote import MEASURES, RANK_COUNT, SHARE, vote
from taxastream.library.library import Library
from taxastream.library.taxonomy import SPECIES
from taxastream.library.traits import OWN_TRAITS, traits

NEAR_ANIMAL = 0.3  # of 1 - cosine: a read that is nearer to an animal is not compared with the decoys


@dataclass(frozen=True)
class Evidence:
    """An array per field, a row per read."""

    lineages: Ints  # [read, rank]: the chosen taxa; ROOT where no hit has a name
    nearest: Ints  # the taxon of the best hit
    similarity: Floats  # to that hit
    identity: Floats  # percent, to its nearest sequence; NaN without one
    inputs: Floats  # [read, input] of the calibrator

    @property
    def shares(self) -> Floats:
        """[read, rank]: of the vote"""
        return self.inputs[:, SHARE : RANK_COUNT * MEASURES : MEASURES]


class Weigher:
    def __init__(self, library: Library, model: Model) -> None:
        self.library, self.model = library, model
        self._paths = library.taxonomy.paths[library.taxa]  # [group, rank]
        self._species = np.ascontiguousarray(self._paths[:, SPECIES])
        self._traits = traits(self._paths, library.records, library.neighbour_gaps)
        self._repeats = Repeats()

    def weigh(self, placement: Placement) -> Evidence:
        frames, packed = placement.frames, pack(placement.frames)
        rows = self._repeats.rows(
            packed, placement.indel_rate == 0, lambda some: self._of_frames(frames[some], packed[some])
        )
        taxa, (similarity, identity) = rows[:, : RANK_COUNT + 1].astype(np.int32), rows.T[RANK_COUNT + 1 :][:2]
        inputs = [
            rows[:, RANK_COUNT + 3 :],
            placement.frame_span.astype(np.float32) / FRAME_LENGTH,
            placement.fit,
            placement.indel_rate,
            np.isnan(placement.stated_error),
            np.fmax(placement.stated_error, 0),
        ]
        return Evidence(taxa[:, :RANK_COUNT], taxa[:, RANK_COUNT], similarity, identity, _columns(inputs))

    def _of_frames(self, frames: Bytes, packed: Words) -> Floats:
        """[frame, figure]: the fields of Evidence in their order, as far as they depend on the frame alone."""
        library, features = self.library, self.model.features(frames)
        hits = search(library, features, packed)
        lineages, measures, chosen = vote(hits, self._paths)
        is_own = self._species.take(hits.groups) == lineages[:, SPECIES, None]
        reads, rivals = np.arange(len(frames)), (hits.distances + is_own * np.float32(FAR)).argmin(axis=1)
        nearest, own, rival = (reads, hits.distances.argmin(axis=1)), (reads, chosen), (reads, rivals)
        least_gaps = hits.gaps[reads, hits.gaps.argmin(axis=1)]
        decoy_gaps, far = np.ones_like(least_gaps), least_gaps > NEAR_ANIMAL
        decoy_gaps[far] = library.decoys.nearest(features[far], DECOY_EFFORT).gaps.min(axis=1)
        return _columns(
            [
                lineages,  # a float32 holds every taxon exactly
                library.taxa[hits.groups[nearest]],
                1 - hits.gaps[nearest],
                identities(packed, library.sequences, reads, hits.sequences[nearest]),
                measures.reshape(len(reads), RANK_COUNT * MEASURES),
                differences(packed, library.sequences, hits.sequences, chosen, rivals),
                self._traits.take(hits.groups[own], axis=0),
                self._traits[hits.groups[rival], :OWN_TRAITS],
                hits.gaps[own],
                hits.overlaps[own],
                hits.spreads[own],
                np.log(hits.support[own]),
                hits.distances[nearest],
                least_gaps,
                np.einsum("rh->r", hits.distances) / hits.distances.shape[1],
                decoy_gaps,
                np.einsum("rpw->rp", np.bitwise_count(packed[:, COVERED:]), dtype=np.float32) / FRAME_LENGTH,
                animal_bits(codons(frames), self.model.animal_odds),
            ]
        )


def _columns(parts: list[np.ndarray]) -> Floats:
    return np.concatenate([part[:, None] if part.ndim == 1 else part for part in parts], axis=1, dtype=np.float32)
