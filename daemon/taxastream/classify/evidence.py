"""The evidence on each read: its search, its vote, and the calibrator's inputs, each under its name."""

from dataclasses import dataclass

import numpy as np

from taxastream.align.alignment import ProfileAlignment
from taxastream.base.arrays import Bytes, Floats, Ints, NamedColumns, Words
from taxastream.classify.differences import KINDS, differences, identities
from taxastream.classify.model import Model
from taxastream.classify.protein import animal_bits, codons
from taxastream.classify.repeats import Repeats
from taxastream.classify.search import DECOY_EFFORT, FAR, search
from taxastream.classify.vote import VOTE_MEASURES, vote
from taxastream.library.library import Library
from taxastream.library.traits import traits
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream.sequence.planes import COVERED, SURE, pack
from taxastream.sequence.taxonomy import RANKS, SPECIES

NEAR_ANIMAL = 0.3  # of 1 - cosine: a read that is nearer to an animal is not compared with the decoys


@dataclass(frozen=True)
class Evidence:
    """What the search and the vote found: an array per field, a row per read."""

    lineages: Ints  # [read, rank]: the chosen taxa; ROOT where no hit has a name
    shares: Floats  # [read, rank]: of the vote
    nearest: Ints  # the taxon of the best hit
    similarity: Floats  # to that hit
    identity: Floats  # percent, to its nearest sequence; NaN without one
    inputs: NamedColumns  # from which a calibrator picks its own


class Weigher:
    """Works out the evidence on aligned reads from one library. Threads may share one."""

    def __init__(self, library: Library, model: Model) -> None:
        self.library, self.model = library, model
        self._paths = library.taxonomy.paths[library.taxa]  # [group, rank]
        self._species = np.ascontiguousarray(self._paths[:, SPECIES])
        self._traits = traits(self._paths, library.records, library.neighbour_gaps)
        self._records = self._traits.pick("log_group_records", "log_species_records")
        self._repeats = Repeats()

    def weigh(self, alignment: ProfileAlignment) -> Evidence:
        codes, packed = alignment.codes, pack(alignment.codes)
        found = self._repeats.columns(
            packed, alignment.indel_rate == 0, lambda some: self._search(codes[some], packed[some])
        )
        inputs = NamedColumns.of(
            {
                found.names: found.values,
                ("profile_start", "profile_end"): alignment.profile_span.astype(np.float32) / PROFILE_LENGTH,
                "fit": alignment.fit,
                "indel_rate": alignment.indel_rate,
                "no_qualities": np.isnan(alignment.stated_error),
                "stated_error": np.fmax(alignment.stated_error, 0),
            }
        )
        lineages, shares = found.pick(*RANKS).astype(np.int32), found.pick(*(f"{rank}_share" for rank in RANKS))
        nearest, similarity, identity = found.pick("nearest", "similarity", "identity").T
        return Evidence(lineages, shares, nearest.astype(np.int32), similarity, identity, inputs)

    def _search(self, codes: Bytes, packed: Words) -> NamedColumns:
        """The part of the evidence that depends on the aligned bases alone."""
        library, features = self.library, self.model.features(codes)
        hits = search(library, features, packed)
        lineages, measures, chosen = vote(hits, self._paths)
        is_own = self._species.take(hits.groups) == lineages[:, SPECIES, None]
        reads, rivals = np.arange(len(codes)), (hits.distances + is_own * np.float32(FAR)).argmin(axis=1)
        nearest, own, rival = (reads, hits.distances.argmin(axis=1)), (reads, chosen), (reads, rivals)
        least_gaps = hits.gaps[reads, hits.gaps.argmin(axis=1)]
        decoy_gaps, far = np.ones_like(least_gaps), least_gaps > NEAR_ANIMAL
        decoy_gaps[far] = library.decoys.nearest(features[far], DECOY_EFFORT).gaps.min(axis=1)
        bases = np.einsum("rpw->rp", np.bitwise_count(packed[:, COVERED : SURE + 1]), dtype=np.float32)
        return NamedColumns.of(
            {
                RANKS: lineages,  # a float32 holds every taxon exactly
                "nearest": library.taxa[hits.groups[nearest]],
                "similarity": 1 - hits.gaps[nearest],
                "identity": identities(packed, library.sequences, reads, hits.sequences[nearest]),
                VOTE_MEASURES: measures,
                KINDS: differences(packed, library.sequences, hits.sequences, chosen, rivals),
                self._traits.names: self._traits.values.take(hits.groups[own], axis=0),
                ("rival_log_group_records", "rival_log_species_records"): self._records[hits.groups[rival]],
                "gap": hits.gaps[own],
                "overlap": hits.overlaps[own],
                "spread": hits.spreads[own],
                "log_support": np.log(hits.support[own]),
                "least_distance": hits.distances[nearest],
                "least_gap": least_gaps,
                "mean_distance": np.einsum("rh->r", hits.distances) / hits.distances.shape[1],
                "decoy_gap": decoy_gaps,
                ("covered_share", "sure_share"): bases / PROFILE_LENGTH,
                "animal_bits": animal_bits(codons(codes), self.model.animal_odds),
            }
        )
