"""Learn the profile that reads are aligned to, from unaligned references."""

from collections.abc import Sequence

import numpy as np

from taxastream.align.banded import CONTEXT, PAD, PER_BIT, UNKNOWN_ROW
from taxastream.align.profile import Profile, align_reads
from taxastream.align.seeds import K
from taxastream.base.arrays import Bytes, Floats, Ints
from taxastream.base.errors import InputError
from taxastream.references.formats import Record
from taxastream.sequence.alphabet import CODE, DOUBT, MISSING
from taxastream.sequence.batch import batch_of
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream_training.examples import record_weights

ROUNDS = 3
FULL_LENGTH_AGREEMENT = 0.7  # with the commonest bases: a record of 658 bases that starts elsewhere has far less
SEED_SHARE = 0.7  # of a k-mer's uses that its usual position must have
SEEDS = 250_000
TRUST = 0.75  # in a longer context over a shorter one; the rest allows for read errors in the context
PRIOR_COUNT = 8.0
SUBSTITUTION = 0.02
OUTSIDE = -100


def learn_profile(records: Sequence[Record]) -> Profile:
    """Start from the records that fill the profile exactly, then align all records and count again."""
    longest = sorted(records, key=lambda record: (len(record.sequence) == PROFILE_LENGTH, len(record.sequence), record))
    one_each = sorted({record.lineage: record for record in longest}.values())
    references, weights = batch_of([record.sequence for record in one_each]), record_weights(one_each)
    exact = np.flatnonzero(np.diff(references.offsets) == PROFILE_LENGTH)
    if not len(exact):
        raise InputError(f"no record has the {PROFILE_LENGTH} bases of the Folmer region")
    codes = np.stack([CODE[references.bases[start : start + PROFILE_LENGTH]] for start in references.offsets[exact]])
    commonest = np.array([np.bincount(column).argmax() for column in codes.T])
    aligned = (codes == commonest).mean(axis=1) >= FULL_LENGTH_AGREEMENT
    profile = _count(codes[aligned], weights[exact][aligned])
    for _ in range(ROUNDS):
        alignment = align_reads(references, profile)
        profile = _count(alignment.codes[alignment.aligned] & ~np.uint8(DOUBT), weights[alignment.aligned])
    return profile


def _count(codes: Bytes, weights: Floats) -> Profile:
    columns = np.ascontiguousarray(codes.T)
    weights = weights / weights.mean()
    contexts = np.zeros((PROFILE_LENGTH, UNKNOWN_ROW))
    uses, most, position_of = np.zeros(4**K), np.zeros(4**K), np.zeros(4**K, np.int16)
    kmers, whole = np.zeros((2, len(codes)), np.int64)
    for position, column in enumerate(columns):
        kmers = (kmers << 2 | column & 3) & (4**K - 1)
        whole = np.where(column == MISSING, 0, whole + 1)
        seen = whole >= min(CONTEXT, position + 1)
        contexts[position] = np.bincount(kmers[seen] % UNKNOWN_ROW, weights[seen], UNKNOWN_ROW)
        here, which = np.unique(kmers[whole >= K], return_inverse=True)
        count = np.bincount(which, weights[whole >= K], len(here))
        uses[here] += count
        position_of[here[count > most[here]]] = position + 1
        most[here] = np.maximum(most[here], count)
    return Profile(_seeds(uses, most, position_of), _scores(contexts))


def _seeds(uses: Floats, most: Floats, position_of: Ints) -> Ints:
    kmers = np.arange(4**K)
    mirrored = sum((3 - (kmers >> 2 * i & 3)) << 2 * (K - 1 - i) for i in range(K))
    usual = np.flatnonzero(most > SEED_SHARE * (uses + uses[mirrored]))
    usual = usual[np.argsort(-most[usual], kind="stable")[: SEEDS // 2]]
    seeds = np.zeros(4**K, np.int16)
    seeds[usual], seeds[np.asarray(mirrored)[usual]] = position_of[usual], -position_of[usual]
    return seeds


def _scores(contexts: Floats) -> Ints:
    """Log odds against the same contexts at any position, so that base content alone scores nothing."""
    odds = _next_base(contexts) / _next_base(contexts.sum(axis=0, keepdims=True))
    scores = np.full((UNKNOWN_ROW + 1, PROFILE_LENGTH + 2 * PAD), OUTSIDE, np.int8)
    scores[:UNKNOWN_ROW, PAD:-PAD] = np.round(PER_BIT * np.log2(odds)).clip(OUTSIDE).T
    scores[UNKNOWN_ROW, PAD:-PAD] = 0
    return scores


def _next_base(contexts: Floats) -> Floats:
    """[position, context]: the probability of the context's last base, backing off to shorter contexts."""
    probability = np.full((len(contexts), 1, 4), 0.25)
    for before in range(CONTEXT):
        counts = contexts.reshape(len(contexts), -1, 4**before, 4).sum(axis=1)
        shorter = np.tile(probability, (1, 4**before // probability.shape[1], 1))
        longer = (counts + PRIOR_COUNT * shorter) / (counts.sum(axis=2, keepdims=True) + PRIOR_COUNT)
        trust = TRUST if before else 1 - SUBSTITUTION * 4 / 3
        probability = trust * longer + (1 - trust) * shorter
    return probability.reshape(len(contexts), -1)
