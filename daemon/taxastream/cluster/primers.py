"""Primers that are on no list, found from a sample's reads.

A base of a primer does not depend on the animal. So at an amplicon's end, a run of positions is primer if it is the
same in animals that differ everywhere else, or if it varies among the reads of one animal, as a degenerate primer does.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from taxastream.base.arrays import Bytes
from taxastream.cluster.trim import CLIPPED, listed_edge
from taxastream.sequence.coi import FIRST_CODON, PROFILE_LENGTH, USUAL_EDGES

SHORTEST, USUAL, LONGEST = 15, 25, 36  # bases of a primer
SLACK = 22  # bases by which the alignments of one amplicon's ends differ
LEAST_EVIDENCE, OVER_LISTED = 5.5, 12.0  # log odds for a primer: anywhere, and inside the edge of a listed one
FLANKED = 6.0  # the same, that tags or adapters bring: where they are still on, so is the primer
MIXED_IN_ONE, MIXED_IN_MORE, OF_ANIMAL = 2.0, 4.0, -8.0
LEAST_MIXED = 0.1  # of the reads, beyond their errors, that have another base than the rest of their cluster
THIRD = (np.arange(PROFILE_LENGTH) - FIRST_CODON) % 3 == 2  # [position]: the last of a codon, where animals differ most


class AmpliconEnd(NamedTuple):
    """What a sample's reads have shown of one end. Positions count inward from that end of the profile."""

    side: int  # 0 for the start, 1 for the end
    outer: int  # where the reads' alignments begin
    edge: int  # where the animal's bases begin; the same as `outer` where the reads show no primer
    clusters: int  # that had a consensus when this was judged

    def holds(self, side: int, position: int) -> bool:
        return side == self.side and self.outer - SLACK <= position <= max(self.edge, self.outer + SLACK)


def inward(side: int, start: Any, end: Any) -> Any:
    """The position of a span's end on this side, counted from the same end of the profile."""
    return PROFILE_LENGTH - end if side else start


def is_listed(side: int, position: int) -> bool:
    """Whether a listed primer's insert starts there, counted inward."""
    return position <= CLIPPED or bool(USUAL_EDGES[side, inward(side, position, position)])


def insert_edge(clusters: Sequence[Bytes], side: int, outer: int, flanked: bool) -> int:
    """Where the primer at `outer` ends, or `outer` if the reads show none. In doubt, a listed site is left out.

    Each cluster is the base codes of some of its reads, [read, position]. `flanked` reads go on past `outer`.
    """
    flip = slice(None, None, -1 if side else 1)
    counts = np.array([[(codes[:, flip] == base).sum(axis=0) for base in range(4)] for codes in clusters])
    depths, top, third = counts.sum(axis=1), counts.max(axis=1), THIRD[flip]  # [cluster, position]
    others = depths - top
    limit = LEAST_MIXED + 2 * others.sum() / max(depths.sum(), 1)
    mixed = others.sum(axis=0) >= np.maximum(limit * depths.sum(axis=0), 3)
    in_more = (others > limit * depths).sum(axis=0) >= 3
    firm = top - others >= 2
    animals = np.array([(firm & (counts.argmax(axis=1) == base)).sum(axis=0) for base in range(4)])  # [base, position]
    differing = animals.sum(axis=0) - animals.max(axis=0)
    varies, compared = (differing > 0) & ~mixed, animals.sum(axis=0) >= max(2, len(clusters) / 2)
    inner = third & compared & (np.arange(PROFILE_LENGTH) >= outer + LONGEST)
    alike = ((inner & ~varies).sum() + 2) / (inner.sum() + 2)  # the chance that the animals agree at a third position

    weights = np.where(third & compared, -np.log(alike), 0)
    weights[mixed] = np.where(in_more, MIXED_IN_MORE, MIXED_IN_ONE)[mixed]
    weights[varies] = OF_ANIMAL * np.minimum(4 * differing[varies] / np.sqrt(len(clusters)), 1)
    evidence = np.append(0, weights[outer : outer + LONGEST].cumsum())  # [the primer's length]
    lengths = np.arange(len(evidence))
    evidence[SHORTEST:] += FLANKED * (flanked and not is_listed(side, outer))
    # Where the reads leave a choice, a primer is of the usual length, and stops just short of a third position.
    usual = 0.1 * np.minimum(lengths, USUAL) - 0.5 * np.maximum(lengths - USUAL - 2, 0)
    length = int((evidence + usual + 0.5 * third.take(outer + lengths, mode="clip")).argmax())
    if evidence[length] >= (OVER_LISTED if is_listed(side, outer) else LEAST_EVIDENCE):
        return outer + length
    bare = is_listed(side, outer) or evidence[SHORTEST:].max(initial=OF_ANIMAL) <= OF_ANIMAL
    return outer if bare else listed_edge(side, outer)
