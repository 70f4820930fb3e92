"""Assign each read to the nearest cluster that it fits, or let it start one.

A sample's clusters are rows of a table. The first rows are consensus clusters, which a read meets by their consensus.
The rest are seed clusters: a read that fits no consensus cluster meets those by the read that started them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxastream.base.arrays import Floats, Ints, Words
from taxastream.base.jit import i64, kernel, step, u64
from taxastream.base.simd import popcount
from taxastream.sequence.coi import PROFILE_LENGTH, USUAL_EDGES
from taxastream.sequence.planes import COVERED, HIGH, LOW, SURE, WORDS, mismatches

MOST_SEEDS = 4096  # a sample; past it, the one that has waited longest for another read gives way
PATIENCE = 100_000  # reads of the sample that a seed cluster may wait longer, for each read that it has
FIRST_REVIEW = 10
FIRST_DEPTH = 25
FIRST_TOLERANCE = 0.005
LEAST_COMPARED = 40
GLANCE = 3  # words in the middle of a read, which tell it from all but its close relatives
SIGMAS = 2.5
# Mismatches at sure bases for each error of a read: a third with even errors, a tenth where qualities mark the bad
# bases. A cluster starts from the first, and learns its own from its first reads.
USUAL_SHARE, PRIOR_ERRORS, LEARNING_READS = 0.33, 40.0, 60
LEAST_ERROR = 0.005
MOST_HELD = 4096  # reads of a cluster that are held one by one; then most are summed by haplotype
PRIMER, LEAST_SEED = 30, 70  # bases that a seed leaves out at an end that may be an unknown primer, and that it keeps
BIN = 32  # profile positions that share a count of kept reads
BINS = (PROFILE_LENGTH + BIN // 2) // BIN

CLUSTER = np.dtype(
    [
        ("serial", "<i8"),  # the sample's clock when it started; the clock counts reads and other changes
        ("seen", "<i8"),  # the sample's clock at its last change
        ("reads", "<i8"),
        ("review_at", "<i8"),  # the count of reads at which it is next looked at
        ("kept", "<i8"),  # reads that are stored for its consensus
        ("used", "<i8"),  # kept reads at its last consensus; 0 for a seed cluster
        ("held", "<i8"),  # rows of its differences; 0 for a seed cluster
        ("called", "<i8"),  # those rows when its haplotypes were last called
        ("plain", "<i8"),  # 1 if its last news was of one haplotype, which is its present consensus
        ("start", "<i8"),  # in the profile
        ("end", "<i8"),
        ("noise", "<f8"),  # the error of the read that stands for it, or the weakness of its consensus
        ("error", "<f8"),  # of the reads in its consensus
        ("tolerance", "<f8"),  # mismatches a base that are allowed beyond read error
        ("mismatches", "<f8"),  # of its first reads
        ("errors", "<f8"),  # that the same reads were estimated to have
        ("wanted", "<i8"),  # depth up to which reads are kept
        ("depth", "<i2", (BINS,)),
    ],
    align=True,
)
Table = NDArray[Any]  # of CLUSTER
PLANES = (4, WORDS)
WITH_CONSENSUS, SIZE, CLOCK = range(3)  # a sample's counters: consensus clusters, all clusters, and its clock
KEPT_BY, EVICTED, HELD_BY = range(3)
NONE = -1


@kernel
def nearest(
    table: Table, centres: Words, first: int, last: int, planes: Words, read: int, start: int, end: int, error: float
) -> tuple[int, int, int]:
    """Of the slots from first to last, the nearest that the read fits, its mismatches, and the bases compared."""
    best, best_differing, best_compared = NONE, PROFILE_LENGTH, 1
    middle = u64(min(max((start + end) // 128 - 1, 0), WORDS - GLANCE))
    sure = i64(0)
    for word in range(middle, middle + u64(GLANCE)):
        sure += i64(popcount(planes[read, SURE, word]))
    far = u64(6 + sure * (0.03 + 0.7 * error))
    for slot in range(first, last):
        if _glance(planes, read, centres, u64(slot), middle) > far:  # most clusters end here
            continue
        differing, compared = mismatches(planes, read, centres, slot, SURE)
        if compared < LEAST_COMPARED:
            continue
        cluster = table[slot]
        overlap = min(end, cluster.end) - max(start, cluster.start)
        share = (cluster.mismatches + USUAL_SHARE * PRIOR_ERRORS) / (cluster.errors + PRIOR_ERRORS)
        expected = compared * (error + cluster.noise) * share
        if (
            2 * overlap < min(end - start, cluster.end - cluster.start)
            or differing > expected + SIGMAS * np.sqrt(expected) + compared * cluster.tolerance
        ):
            continue
        lead = (best_differing + 1) * compared - (differing + 1) * best_compared
        if lead > 0 or (lead == 0 and cluster.serial < table[best].serial):
            best, best_differing, best_compared = slot, differing, compared
    return best, best_differing, best_compared


@step
def _glance(planes: Words, read: int, centres: Words, slot: int, first: int) -> int:
    """Mismatches in a few words alone."""
    differing = u64(0)
    for offset in range(GLANCE):
        word = first + u64(offset)
        low, high = (
            planes[read, LOW, word] ^ centres[slot, LOW, word],
            planes[read, HIGH, word] ^ centres[slot, HIGH, word],
        )
        differing += popcount((low | high) & planes[read, SURE, word] & centres[slot, COVERED, word])
    return int(differing)


@kernel
def assign(
    table: Table,
    centres: Words,
    counters: Ints,
    planes: Words,
    spans: Ints,
    errors: Floats,
    rows: Ints,
    fates: Ints,
    first: int,
) -> tuple[int, int]:
    """Assign the reads at `rows[first:]` until a cluster is due for review or the table is full.

    Returns where it stopped, and that cluster's slot. `fates` is [KEPT_BY to HELD_BY, read] and filled with NONE.
    It gets the serials of the cluster that keeps the read for its consensus, of the seed cluster that gave way to it,
    and of its consensus cluster.
    """
    for taken in range(first, len(rows)):
        first_seed, size = counters[WITH_CONSENSUS], counters[SIZE]
        if size == len(table):
            return taken, NONE
        read = rows[taken]
        start, end, error = i64(spans[read, 0]), i64(spans[read, 1]), max(errors[read], LEAST_ERROR)
        counters[CLOCK] += 1
        slot, differing, compared = nearest(table, centres, i64(0), first_seed, planes, read, start, end, error)
        if slot == NONE:
            slot, differing, compared = nearest(table, centres, first_seed, size, planes, read, start, end, error)
        if slot == NONE:
            slot = size
            if size - first_seed < MOST_SEEDS:
                counters[SIZE] += 1
            else:
                slot = _stalest(table, first_seed, size)
                fates[EVICTED, taken] = table[slot].serial
            clear(table, slot, counters[CLOCK])
        cluster = table[slot]
        if slot < first_seed and cluster.reads < LEARNING_READS:
            cluster.mismatches += differing
            cluster.errors += compared * error
        elif cluster.reads == 0:
            cluster.start, cluster.end, cluster.noise = start, end, error
            _found(centres[slot], planes[read], start, end)
        if slot < first_seed:
            cluster.held += 1
            fates[HELD_BY, taken] = cluster.serial
        cluster.reads += 1
        cluster.seen = counters[CLOCK]
        if deepen(cluster.depth, start, end, cluster.wanted):
            cluster.kept += 1
            fates[KEPT_BY, taken] = cluster.serial
        if cluster.reads >= cluster.review_at or cluster.held >= MOST_HELD:
            return taken + 1, slot
    return len(rows), NONE


@step
def _found(centre: Words, planes: Words, start: int, end: int) -> None:
    """Make a read a seed cluster's centre. A degenerate primer differs from read to read, so it must not count."""
    for plane in range(len(centre)):
        for word in range(WORDS):
            centre[plane, word] = planes[SURE if plane == COVERED else plane, word]
    for depth in range(min(PRIMER, (end - start - LEAST_SEED) // 2)):
        for at, usual in ((start + depth, USUAL_EDGES[0, start]), (end - 1 - depth, USUAL_EDGES[1, end])):
            centre[SURE, at // 64] &= ~(u64(not usual) << u64(at % 64))
            centre[COVERED, at // 64] = centre[SURE, at // 64]


@kernel
def clear(table: Table, slot: int, clock: int) -> None:
    """Make the slot a cluster with no reads."""
    cluster = table[slot]
    cluster.serial = cluster.seen = clock
    cluster.reads = cluster.kept = cluster.used = cluster.held = cluster.called = cluster.plain = 0
    cluster.mismatches = cluster.errors = 0.0
    cluster.review_at, cluster.wanted, cluster.tolerance = FIRST_REVIEW, FIRST_DEPTH, FIRST_TOLERANCE
    for at in range(BINS):
        cluster.depth[at] = 0


@kernel
def deepen(depth: Ints, start: int, end: int, wanted: int) -> bool:
    """Count a read into the depth if it covers a part of the profile that has fewer reads than are wanted."""
    first, last = (start + BIN // 2) // BIN, (end + BIN // 2) // BIN
    shallow = False
    for at in range(first, last):
        shallow |= depth[at] < wanted
    for at in range(first, last):
        depth[at] += shallow
    return shallow


@step
def _stalest(table: Table, first: int, last: int) -> int:
    """The seed cluster that has waited longest for another read, allowing for its size."""
    best, least = first, (np.inf, 0)
    for slot in range(first, last):
        worth = (np.float64(table[slot].seen + PATIENCE * table[slot].reads), table[slot].serial)
        if worth < least:
            best, least = slot, worth
    return best


@kernel
def distances(planes: Words, centres: Words, slots: Ints) -> Ints:
    """Two rows: the mismatches of these centres to the sure bases of one packed sequence, and the bases compared."""
    counts = np.empty((2, len(slots)), np.int64)
    for at, slot in enumerate(slots):
        counts[0, at], counts[1, at] = mismatches(planes, 0, centres, slot, SURE)
    return counts
