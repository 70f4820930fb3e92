"""Merging the two mates of an Illumina pair into one read."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Bytes, Ints
from taxastream.base.jit import kernel, step, u64
from taxastream.base.simd import popcount
from taxastream.sequence.batch import ReadBatch

MIN_SCORE = 12  # of an overlap: a match scores 1
MISMATCH = 2  # what a mismatch costs, so that a third of an overlap may differ, as in the tails of a poor run
LONGEST_PAIR = 2_000  # bases; longer mates are joined without a search
GAP = 10  # Ns between mates that don't overlap
PROBE = 32  # bases in the middle of an overlap, half of which must match before the rest is looked at
LOW_BITS = 0x5555555555555555
NO_QUALITY = b"I"
N, PHRED, LOWEST, HIGHEST = b"N!#J"
FIRST, SECOND = range(2)  # mates, as rows of `words`

UPPER = np.frombuffer(bytes(range(256)).upper().replace(b"U", b"T"), np.uint8)
COMPLEMENT = np.frombuffer(UPPER.tobytes().translate(bytes.maketrans(b"ACGT", b"TGCA")), np.uint8)


class _Reads(NamedTuple):
    bases: Bytes
    qualities: Bytes
    offsets: Ints


def merge(first: ReadBatch, second: ReadBatch) -> ReadBatch:
    """A read for each pair. What a mate reads past the start of the other is adapter, and is cut off."""
    room = len(first.bases) + len(second.bases) + GAP * len(first)
    out = _Reads(np.empty(room, np.uint8), np.empty(room, np.uint8), np.zeros(len(first) + 1, np.int64))
    words = np.empty((SECOND + 1, LONGEST_PAIR), np.int64)
    _merge(_arrays(first), _arrays(second), out, np.empty(len(second.bases), np.uint8), words)
    bases, qualities = out.bases[: out.offsets[-1]], out.qualities[: out.offsets[-1] if len(first.qualities) else 0]
    bases.flags.writeable = qualities.flags.writeable = False
    ids = [name.removesuffix("/1") for name in first.ids] if first.ids and first.ids[0].endswith("/1") else first.ids
    return replace(first, ids=ids, offsets=out.offsets, bases=bases, qualities=qualities)


def _arrays(batch: ReadBatch) -> _Reads:
    qualities = batch.qualities if len(batch.qualities) else np.frombuffer(NO_QUALITY * len(batch.bases), np.uint8)
    return _Reads(batch.bases, qualities, batch.offsets)


@step
def _rolling_words(bases: Bytes, length: int, words: Ints) -> None:
    """For each base, a word of the 32 that end there. Two bits of their ASCII codes tell A, C, G and T apart."""
    word = 0
    for at in range(length):
        words[at] = word = word << 2 | int(bases[at] >> 1) & 3


@step
def _best_shift(first: Bytes, length: int, second: Bytes, its_length: int, words: Ints) -> tuple[int, int]:
    """Where `second` starts along `first` in their best overlap without gaps, and its score."""
    _rolling_words(first, length, words[FIRST])
    _rolling_words(second, its_length, words[SECOND])
    best, best_score = 0, 0
    for shift in range(length - MIN_SCORE, MIN_SCORE - its_length - 1, -1):
        start = max(shift, 0)
        overlap = min(length, shift + its_length) - start
        if overlap <= best_score:
            continue
        if overlap >= PROBE:
            end = start + ((overlap + PROBE) >> 1) - 1
            differing = words[FIRST, u64(end)] ^ words[SECOND, u64(end - shift)]
            if 2 * popcount((differing | differing >> 1) & LOW_BITS) > PROBE:
                continue
        wrong = np.int16(0)
        for at in range(overlap):
            wrong = np.int16(wrong + (first[u64(start + at)] != second[u64(start - shift + at)]))
        score = overlap - (1 + MISMATCH) * int(wrong)
        if score > best_score:
            best, best_score = shift, score
    return best, best_score


@kernel
def _merge(firsts: _Reads, seconds: _Reads, out: _Reads, second: Bytes, words: Ints) -> None:
    """Merge each pair. The better base wins; agreement adds the qualities, and conflict leaves their difference."""
    for read in range(len(out.offsets) - 1):
        bases, qualities = out.bases[out.offsets[read] :], out.qualities[out.offsets[read] :]
        start, length = firsts.offsets[read], firsts.offsets[read + 1] - firsts.offsets[read]
        last, its_length = seconds.offsets[read + 1] - 1, seconds.offsets[read + 1] - seconds.offsets[read]
        for at in range(length):
            bases[at], qualities[at] = UPPER[firsts.bases[u64(start + at)]], firsts.qualities[u64(start + at)]
        for at in range(its_length):
            second[at] = COMPLEMENT[seconds.bases[u64(last - at)]]
        searched = length + its_length <= LONGEST_PAIR
        shift, score = _best_shift(bases, length, second, its_length, words) if searched else (0, 0)
        shift = shift if score >= MIN_SCORE else length + GAP
        for at in range(length, shift + its_length):
            bases[u64(at)], qualities[u64(at)] = N, LOWEST
        for its_at in range(max(0, -shift), its_length):
            here, other, two = u64(its_at + shift), second[u64(its_at)], seconds.qualities[u64(last - its_at)]
            base, one = bases[here], qualities[here]
            if base == N:
                bases[here], qualities[here] = other, two
            elif base == other:
                qualities[here] = max(int(one), int(two), min(HIGHEST, int(one) + int(two) - PHRED))
            elif other != N:
                bases[here] = other if two > one else base
                qualities[here] = max(LOWEST, PHRED + int(max(one, two) - min(one, two)))
        out.offsets[read + 1] = out.offsets[read] + shift + its_length
