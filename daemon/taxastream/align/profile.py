"""Align reads to the profile: seeds vote on a strand and a diagonal, and a banded alignment does the rest."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from taxastream.align import pieces
from taxastream.align.alignment import END, START, ProfileAlignment
from taxastream.align.banded import BAND, BEST, LEAD, MOST_ROWS, fill, trace
from taxastream.align.seeds import STRIDE, find_band
from taxastream.base.arrays import Bytes, Floats, Ints, Words
from taxastream.base.files import replacing
from taxastream.base.jit import kernel, step, u64
from taxastream.sequence import coi
from taxastream.sequence.alphabet import CODE, DOUBT, MISSING, encode
from taxastream.sequence.batch import ReadBatch
from taxastream.sequence.coi import PROFILE_LENGTH

LEAST_BITS = 36  # of evidence that a read is COI; reads of other genes seldom pass 27
ERRORS_PER_INDEL = 2.0  # about half of nanopore errors are indels
UNSTATED = 1e-5  # errors in a whole read: less is no quality at all, or a placeholder for one
DOUBT_BELOW = 33 + 7  # Phred 7: one error in five
ONE_ERROR = 2**30  # errors are summed as integers, which is faster
ERROR_OF_PHRED = (ONE_ERROR * np.minimum(10 ** (-(np.arange(256) - 33) / 10), 0.75)).astype(np.int64)  # from ASCII
PRIMER_SLACK = 15  # bases by which an alignment may run on past a primer, by chance
BITS, INDELS, STATED_ERRORS = range(3)  # the measures of a read's alignment


@dataclass(frozen=True)
class Profile:
    """What COI looks like, learned from references."""

    seeds: Ints  # [k-mer], int16: see seeds._look_up
    scores: Ints  # [context, padded position], int8: see banded.fill

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(seeds=arrays["seeds"], scores=arrays["scores"])

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            np.savez_compressed(file, seeds=self.seeds, scores=self.scores)


def align_reads(batch: ReadBatch, profile: Profile, masked: bool = True) -> ProfileAlignment:
    """With `masked`, an end that lies at the site of a listed primer is left out."""
    offsets = pieces.cut(batch)
    alignment = _align_pieces(batch, offsets, profile, masked)
    return alignment if len(offsets) == len(batch.offsets) else pieces.join(alignment, offsets, batch)


def _align_pieces(batch: ReadBatch, offsets: Ints, profile: Profile, masked: bool) -> ProfileAlignment:
    count = len(offsets) - 1
    codes, reverse = np.full((count, PROFILE_LENGTH), MISSING, np.uint8), np.zeros(count, np.uint8)
    (read_spans, profile_spans), measures = np.zeros((2, count, 2), np.int32), np.zeros((3, count), np.float32)
    words = np.empty(int(np.diff(offsets).max(initial=0)) // STRIDE + 2, np.uint32)
    reads = batch.bases, batch.qualities, offsets, words, words.view(np.uint8)
    _align_each(*reads, profile.seeds, profile.scores.ravel(), codes, reverse, read_spans, profile_spans, measures)
    length = np.maximum(read_spans[:, END] - read_spans[:, START], 1).astype(np.float32)
    if masked:
        _mask_primers(codes, read_spans, profile_spans)
    indel_rate = measures[INDELS] / length
    stated_error = np.where(measures[STATED_ERRORS] > UNSTATED, measures[STATED_ERRORS] / length, np.float32(np.nan))
    return ProfileAlignment(
        aligned=measures[BITS] >= LEAST_BITS,
        codes=codes,
        reverse=reverse.view(np.bool_),
        read_span=read_spans,
        profile_span=profile_spans,
        error=np.fmax(ERRORS_PER_INDEL * indel_rate, stated_error),
        fit=measures[BITS] / length,
        indel_rate=indel_rate,
        stated_error=stated_error,
    )


@kernel
def _align_each(
    bases: Bytes,
    qualities: Bytes,
    offsets: Ints,
    words: Words,
    encoded: Bytes,
    seeds: Ints,
    scores: Ints,
    codes: Bytes,
    reverse: Bytes,
    read_spans: Ints,
    profile_spans: Ints,
    measures: Floats,
) -> None:
    """Align reads two at a time, into the arrays from `codes` on. `words` and `encoded` view one buffer for a read."""
    hits, marks = np.empty(len(words), np.int16), np.empty(len(words), np.int32)
    votes = np.empty(len(words) + PROFILE_LENGTH, np.int32)
    diagonals, starts = np.empty((2, MOST_ROWS + STRIDE), np.int32), np.empty((2, MOST_ROWS + STRIDE), np.int32)
    rows, matrices = np.empty((2, LEAD + MOST_ROWS), np.uint8), np.empty((2, (BEST + 1) * BAND), np.int16)
    firsts, counts = np.empty(2, np.int32), np.empty(2, np.int32)
    for pair in range(0, len(codes), 2):
        sides, counts[1] = min(len(codes) - pair, 2), 0
        for side in range(sides):
            start, length = offsets[pair + side], offsets[pair + side + 1] - offsets[pair + side]
            for base in range(length):
                encoded[base] = CODE[bases[u64(start + base)]]
            backwards, first, count = find_band(words, length, seeds, hits, marks, votes, diagonals[side])
            _orient(encoded, qualities, start, length, backwards, first, count, rows[side])
            firsts[side], counts[side], reverse[pair + side] = first, count, backwards
        fill(rows, counts, diagonals, scores, starts, matrices)
        for side in range(sides):
            read, span = pair + side, profile_spans[pair + side]
            measures[BITS, read], measures[INDELS, read], first_row, end_row = trace(
                rows[side], counts[side], diagonals[side], scores, starts[side], matrices[side], codes[read], span
            )
            low, high = firsts[side] + first_row, firsts[side] + end_row
            if measures[BITS, read] < LEAST_BITS:  # all its qualities count, to tell a poor read from another gene
                low, high, span[START], span[END] = 0, offsets[read + 1] - offsets[read], 0, 0
            read_spans[read, START], read_spans[read, END] = low, high
            start = offsets[read + 1] - high if reverse[read] else offsets[read] + low
            measures[STATED_ERRORS, read] = _stated_errors(qualities, start, high - low)


@step
def _orient(
    encoded: Bytes, qualities: Bytes, start: int, length: int, backwards: bool, first: int, count: int, rows: Bytes
) -> None:
    """Write `count` base codes of the forward strand, from `first` on, into `rows`, with DOUBT for a low quality."""
    low = length - first - count if backwards else first
    for base in range(count * (len(qualities) > 0)):
        doubted = encoded[u64(low + base)] | DOUBT * (qualities[u64(start + low + base)] < DOUBT_BELOW)
        encoded[u64(low + base)] = min(np.uint8(doubted), np.uint8(MISSING))
    for row in range(LEAD):
        rows[row] = 0
    if backwards:
        for row in range(count):
            rows[LEAD + row] = min(np.uint8(encoded[u64(low + count - 1 - row)] ^ 3), np.uint8(MISSING))
    else:
        for row in range(count):
            rows[LEAD + row] = encoded[u64(low + row)]


@step
def _stated_errors(qualities: Bytes, start: int, count: int) -> float:
    """The number of errors that `count` qualities lead one to expect; 0 in a batch without qualities."""
    errors = 0
    for base in range(count * (len(qualities) > 0)):
        errors += ERROR_OF_PHRED[qualities[u64(start + base)]]
    return errors / ONE_ERROR


def _insert_edges() -> tuple[Ints, Ints]:
    """For each start and each end of an alignment, the same with the primer that may lie there cut off."""
    starts, ends = np.arange(PROFILE_LENGTH + 1), np.arange(PROFILE_LENGTH + 1)
    for _, sequence, edge in coi.FORWARD:
        if (outer := edge - len(sequence) - PRIMER_SLACK) > 0:
            starts[outer:edge] = np.maximum(starts[outer:edge], edge)
    for _, sequence, edge in coi.REVERSE:
        outer = edge + len(sequence) + PRIMER_SLACK
        ends[edge:outer] = np.minimum(ends[edge:outer], edge)
    return starts, ends


INSERT_START, INSERT_END = _insert_edges()
ZEALE_START, ZEALE_END = coi.WINDOWS["Zeale"]


@kernel
def _mask_primers(codes: Bytes, read_spans: Ints, profile_spans: Ints) -> None:
    """Cut the primers off each alignment: their bases come from the primer, not from the animal."""
    for read in range(len(codes)):
        old_start, old_end = profile_spans[read, START], profile_spans[read, END]
        start, end = INSERT_START[old_start], INSERT_END[old_end]
        if end == ZEALE_END and old_end > end:  # only its other end tells this forward primer from a Folmer insert
            start = max(start, ZEALE_START)
        if start < end:
            codes[read, old_start:start] = MISSING
            codes[read, end:old_end] = MISSING
            read_spans[read, START] += start - old_start
            read_spans[read, END] -= old_end - end
            profile_spans[read, START], profile_spans[read, END] = start, end


def aligned_bases(sequence: str, alignment: ProfileAlignment) -> tuple[Ints, Ints]:
    """Of one aligned sequence: the profile positions that it covers, and its own index at each."""
    positions = np.flatnonzero(alignment.codes[0] != MISSING)
    return positions, read_positions(
        encode(sequence), int(alignment.read_span[0, 0]), alignment.codes[0, positions] & 3
    )


@kernel
def read_positions(sequence: Bytes, at: int, aligned: Bytes) -> Ints:
    """The index in a sequence of each of its aligned bases, which are its bases from `at` on less the insertions."""
    indices = np.empty(len(aligned), np.int64)
    for base in range(len(aligned)):
        while at < len(sequence) and sequence[at] != aligned[base]:
            at += 1
        indices[base] = at
        at += 1
    return indices
