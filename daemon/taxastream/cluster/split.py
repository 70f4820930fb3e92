"""Whether a pileup holds two animals.

Read errors fall apart from each other. The differences of a second animal come together, read after read.
"""

import numpy as np

from taxastream.base.arrays import Bools, Floats
from taxastream.cluster.pileup import Pileup
from taxastream.sequence.alphabet import MISSING, encode

AXES = 2  # the strongest may be the strands, which a nanopore misreads differently
ROUNDS = 3
AGREEMENT = 0.6  # of a group's reads at a site, for their base to count as the group's


def second_animal(pileup: Pileup, distance: float, least: int) -> Bools | None:
    """Which reads, `least` or more, have other bases than the rest at over this share of their positions."""
    rivals = pileup.rival_votes()
    variable = np.flatnonzero(rivals.max(axis=0) >= least)
    if len(pileup.matrix) <= least or len(variable) <= distance * pileup.aligned.sum() / len(pileup.matrix):
        return None
    matrix = pileup.matrix[:, variable]
    present = matrix != MISSING
    # [read, site]: 1 for the commonest rival of the draft's base, -1 for that base, 0 for anything else
    sides = (matrix == rivals[:, variable].argmax(axis=0)).astype(float) - (matrix == encode(pileup.draft)[variable])
    centred = (sides - sides.sum(axis=0) / np.maximum(np.abs(sides).sum(axis=0), 1)) * (sides != 0)
    for axis in np.linalg.eigh(centred @ centred.T)[1].T[: -AXES - 1 : -1]:
        axis = axis * np.sign(np.sum(axis**3))  # the smaller group lies further out
        group: Bools = axis > np.sort(axis)[-least:].mean() / 3
        for _ in range(ROUNDS):
            ours, theirs = _side(sides, present, group, AGREEMENT), _side(sides, present, ~group, 0.5)
            linked = ours * theirs < 0
            group = sides[:, linked] @ ours[linked] > 0
        covered = np.count_nonzero((pileup.matrix[group] != MISSING).sum(axis=0) >= 2)
        if least <= group.sum() < len(group) and linked.sum() > distance * covered:
            return group
    return None


def _side(sides: Floats, present: Bools, reads: Bools, share: float) -> Floats:
    """[site]: the side that this share of the reads take, and two at least; 0 where there is none."""
    enough = np.maximum(2, share * present[reads].sum(axis=0))
    side: Floats = ((sides[reads] > 0).sum(axis=0) >= enough).astype(float) - ((sides[reads] < 0).sum(axis=0) >= enough)
    return side
