"""Choose a lineage for each read by a vote of its hits."""

import numpy as np

from taxastream.base.arrays import Bools, Floats, Ints
from taxastream.base.jit import f32, kernel, step, u64
from taxastream.classify.search import FAR, Hits
from taxastream.library.index import NONE
from taxastream.sequence.taxonomy import RANKS, ROOT

# The distance behind the best hit over which a vote falls to 1/e: a constant, plus a share of the best hit's distance.
VOTE_SCALE, VOTE_SCALE_SHARE = 0.0012, 0.06
SUPPORT_POWER = 0.6
LAST_VOTE = 12  # a hit that is behind by this many times that distance has no vote
RANK_COUNT = len(RANKS)
MEASURES = ("share", "distance", "rival_distance", "log_votes", "log_rival_votes")  # of a rank's winner and its rivals
SHARE, DISTANCE, RIVAL_DISTANCE, VOTES, RIVAL_VOTES = range(len(MEASURES))
VOTE_MEASURES = tuple(f"{rank}_{measure}" for rank in RANKS for measure in MEASURES)


def vote(hits: Hits, paths: Ints) -> tuple[Ints, Floats, Ints]:
    """From the phylum down, the taxon with the most votes among the hits that are still in the running.

    Returns the lineages, their VOTE_MEASURES, and each one's best hit.
    """
    best = hits.distances.min(axis=1, keepdims=True, initial=FAR)
    behind = (hits.distances - best) / (VOTE_SCALE + VOTE_SCALE_SHARE * best)
    found = hits.groups != NONE
    weights = np.exp(SUPPORT_POWER * np.log(hits.support) - np.minimum(behind, LAST_VOTE))
    weights *= found & (behind < LAST_VOTE)
    lineages, chosen = np.empty((len(best), RANK_COUNT), np.int32), np.empty(len(best), np.int64)
    measures = np.empty((len(best), RANK_COUNT, len(MEASURES)), np.float32)
    _count(paths.take(hits.groups, axis=0), found, weights, hits.distances, lineages, measures, chosen)
    measures[:, :, VOTES:] = np.log1p(measures[:, :, VOTES:].copy())
    return lineages, measures, chosen


@kernel
def _count(
    taxa: Ints, found: Bools, weights: Floats, distances: Floats, lineages: Ints, measures: Floats, chosen: Ints
) -> None:
    """Count the votes, into the arrays from `lineages` on. `taxa` is [read, hit, rank]."""
    count = weights.shape[1]
    running, at_rank = np.empty(count, np.float32), np.empty(count, np.int32)
    for read in range(len(taxa)):
        for hit in range(count):
            running[hit] = weights[read, hit]
        for rank in range(RANK_COUNT):
            for hit in range(count):
                at_rank[hit] = taxa[read, hit, rank] if found[read, hit] else ROOT
            winner = lineages[read, rank] = _winner(at_rank, running)
            _measure(winner, at_rank, weights[read], distances[read], measures[read, rank])
            for hit in range(count):
                running[hit] *= at_rank[hit] == winner
        chosen[read] = 0
        for hit in range(count):
            chosen[read] = hit if running[hit] > running[chosen[read]] else chosen[read]


@step
def _winner(taxa: Ints, weights: Floats) -> int:
    """The taxon with the most votes at one rank. A hit with no name there has no vote."""
    winner, most = ROOT, f32(0)
    for hit in range(len(taxa)):
        if (weights[hit] > 0) & (taxa[hit] != ROOT) & (taxa[hit] != winner):
            total = f32(0)
            for other in range(hit, len(taxa)):
                total += weights[u64(other)] * f32(taxa[u64(other)] == taxa[hit])
            if total > most:
                winner, most = taxa[hit], total
    return winner


@step
def _measure(winner: int, taxa: Ints, weights: Floats, distances: Floats, measures: Floats) -> None:
    """Write the MEASURES of one rank. It has no branch, since which hits are the winner's can't be predicted."""
    own = rivals = f32(0)
    nearest = nearest_rival = f32(FAR)
    for hit in range(len(taxa)):
        is_own, is_rival = f32(taxa[hit] == winner), f32((taxa[hit] != winner) & (taxa[hit] != ROOT))
        own, rivals = own + weights[hit] * is_own, rivals + weights[hit] * is_rival
        nearest = min(nearest, distances[hit] + (f32(1) - is_own))
        nearest_rival = min(nearest_rival, distances[hit] + (f32(1) - is_rival))
    measures[SHARE], measures[VOTES], measures[RIVAL_VOTES] = own / max(own + rivals, f32(1e-9)), own, rivals
    measures[DISTANCE], measures[RIVAL_DISTANCE] = nearest, nearest_rival
