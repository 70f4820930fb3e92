"""Place reads in the Folmer frame: seeds vote on a strand and a diagonal, and a banded alignment does the rest."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from taxastream.align import pieces
from taxastream.align.alignment import ProfileAlignment
from taxastream.align.banded import BAND, BEST, LEAD, MOST_ROWS, fill, trace
from taxastream.align.seeds import LEAST_VOTES, STRIDE, band, best_diagonal
from taxastream.base.arrays import Bytes, Floats, Ints, Words
from taxastream.base.files import replacing
from taxastream.base.jit import kernel, step, u64
from taxastream.sequence import coi
from taxastream.sequence.alphabet import CODE, DOUBT, MISSING
from taxastream.sequence.batch import ReadBatch
from taxastream.sequence.coi import PROFILE_LENGTH

LEAST_BITS = 36  # of evidence that a read is COI; reads of other genes seldom pass 27
ERRORS_PER_INDEL = 2.0  # about half of nanopore errors are indels
UNSTATED = 1e-5  # errors in a whole read: less is no quality at all, or a placeholder for one
DOUBT_BELOW = 33 + 7  # Phred 7: one error in five
NO_QUALITY = 126
ONE_ERROR = 2**30  # errors are summed as integers, which is faster
ERROR_OF_PHRED = (ONE_ERROR * np.minimum(10 ** (-(np.arange(256) - 33) / 10), 0.75)).astype(np.int64)  # from ASCII
PRIMER_SLACK = 15  # bases by which an alignment may run on past a primer, by chance


@dataclass(frozen=True)
class Profile:
    """What COI looks like, learned from references."""

    seeds: Ints  # [k-mer], int16: see seeds._look_up
    scores: Ints  # [context, padded frame position], int8: see align.fill

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(arrays["seeds"], arrays["scores"])

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            np.savez_compressed(file, seeds=self.seeds, scores=self.scores)


def align_reads(batch: ReadBatch, profile: Profile) -> ProfileAlignment:
    offsets = pieces.cut(batch)
    alignment = _place_pieces(batch, offsets, profile)
    return alignment if len(offsets) == len(batch.offsets) else pieces.join(alignment, offsets, batch)


def _place_pieces(batch: ReadBatch, offsets: Ints, profile: Profile) -> ProfileAlignment:
    count = len(offsets) - 1
    frames = np.full((count, PROFILE_LENGTH), MISSING, np.uint8)
    reverse = np.zeros(count, np.uint8)
    spans = np.zeros((count, 4), np.int32)
    measures = np.zeros((3, count), np.float32)
    words = np.empty(int(np.diff(offsets).max(initial=0)) // STRIDE + 2, np.uint32)
    read = batch.bases, batch.qualities, offsets, words, words.view(np.uint8)
    _place_each(*read, profile.seeds, profile.scores.ravel(), frames, reverse, spans, measures)
    bits, indels, stated_errors = measures
    length = np.maximum(spans[:, 1] - spans[:, 0], 1).astype(np.float32)
    _mask_primers(frames, spans)
    indel_rate = indels / length
    stated_error = np.where(stated_errors > UNSTATED, stated_errors / length, np.float32(np.nan))
    return ProfileAlignment(
        aligned=bits >= LEAST_BITS,
        codes=frames,
        reverse=reverse.view(np.bool_),
        read_span=spans[:, :2],
        profile_span=spans[:, 2:],
        error=np.fmax(ERRORS_PER_INDEL * indel_rate, stated_error),
        fit=bits / length,
        indel_rate=indel_rate,
        stated_error=stated_error,
    )


@kernel
def _place_each(
    bases: Bytes,
    qualities: Bytes,
    offsets: Ints,
    words: Words,
    codes: Bytes,
    seeds: Ints,
    scores: Ints,
    frames: Bytes,
    reverse: Bytes,
    spans: Ints,
    measures: Floats,
) -> None:
    """`words` and `codes` are the same room for one read."""
    hits, marks = np.empty(len(words), np.int16), np.empty(len(words), np.int32)
    votes = np.empty(len(words) + PROFILE_LENGTH, np.int32)
    diagonals, starts = np.empty((2, MOST_ROWS + STRIDE), np.int32), np.empty((2, MOST_ROWS + STRIDE), np.int32)
    cells, matrices = np.empty((2, LEAD + MOST_ROWS), np.uint8), np.empty((2, (BEST + 1) * BAND), np.int16)
    firsts, counts = np.empty(2, np.int32), np.empty(2, np.int32)
    for pair in range(0, len(frames), 2):
        sides, counts[1] = min(len(frames) - pair, 2), 0
        for side in range(sides):
            start, length = offsets[pair + side], offsets[pair + side + 1] - offsets[pair + side]
            for base in range(length):
                codes[base] = CODE[bases[u64(start + base)]]
            agreeing, backwards, diagonal = best_diagonal(words, length, seeds, hits, marks, votes)
            first, count = (
                band(marks, length, backwards, diagonal, diagonals[side]) if agreeing >= LEAST_VOTES else (0, 0)
            )
            _cells(
                codes, qualities, start, backwards, length - first - count if backwards else first, count, cells[side]
            )
            firsts[side], counts[side], reverse[pair + side] = first, count, backwards
        fill(cells, counts, diagonals, scores, starts, matrices)
        for side in range(sides):
            read, span = pair + side, spans[pair + side]
            start, length = offsets[read], offsets[read + 1] - offsets[read]
            measures[0, read], measures[1, read] = trace(
                cells[side], counts[side], diagonals[side], scores, starts[side], matrices[side], frames[read], span
            )
            low, high = span[0] + firsts[side], span[1] + firsts[side]
            if measures[0, read] < LEAST_BITS:  # its qualities tell a poor read from another gene
                low, high, span[2], span[3] = 0, length, 0, 0
            span[0], span[1], errors = low, high, 0
            for base in range((high - low) * (len(qualities) > 0)):
                errors += ERROR_OF_PHRED[qualities[u64(start + (length - high if reverse[read] else low) + base)]]
            measures[2, read] = errors / ONE_ERROR


@step
def _cells(codes: Bytes, qualities: Bytes, start: int, backwards: bool, first: int, count: int, cells: Bytes) -> None:
    """So many of the read's codes, from the first as it was read, on the forward strand and with their doubts."""
    for base in range(count * (len(qualities) > 0)):
        doubted = codes[u64(first + base)] | DOUBT * (qualities[u64(start + first + base)] < DOUBT_BELOW)
        codes[u64(first + base)] = min(np.uint8(doubted), np.uint8(MISSING))
    for row in range(LEAD):
        cells[row] = 0
    if backwards:
        for row in range(count):
            cells[LEAD + row] = min(np.uint8(codes[u64(first + count - 1 - row)] ^ 3), np.uint8(MISSING))
    else:
        for row in range(count):
            cells[LEAD + row] = codes[u64(first + row)]


def _insert_edges() -> tuple[Ints, Ints]:
    """For each start and each end of an alignment, the same with the primer that may lie there cut off."""
    starts, ends = np.arange(PROFILE_LENGTH + 1), np.arange(PROFILE_LENGTH + 1)
    for _, sequence, edge in coi.FORWARD:
        if (outer := edge - len(sequence) - PRIMER_SLACK) > 0:
            starts[outer:edge] = np.maximum(starts[outer:edge], edge)
    for _, sequence, edge in coi.REVERSE:
        site = ends[edge : edge + len(sequence) + PRIMER_SLACK]
        np.minimum(site, edge, out=site)
    return starts, ends


INSERT_START, INSERT_END = _insert_edges()
ZEALE_START, ZEALE_END = coi.WINDOWS["Zeale"]


@kernel
def _mask_primers(frames: Bytes, spans: Ints) -> None:
    """Primer bases come from the primer, not from the animal."""
    for read in range(len(frames)):
        old_start, old_end = spans[read, 2], spans[read, 3]
        start, end = INSERT_START[old_start], INSERT_END[old_end]
        if end == ZEALE_END and old_end > end:  # only its other end tells this forward primer from a Folmer insert
            start = max(start, ZEALE_START)
        if start < end:
            frames[read, old_start:start] = MISSING
            frames[read, end:old_end] = MISSING
            spans[read, 0] += start - old_start
            spans[read, 1] -= old_end - end
            spans[read, 2], spans[read, 3] = start, end


@kernel
def read_positions(sequence: Bytes, at: int, framed: Bytes) -> Ints:
    """Where each framed base is in the sequence, of which they are all but the insertions."""
    places = np.empty(len(framed), np.int64)
    for index in range(len(framed)):
        while at < len(sequence) and sequence[at] != framed[index]:
            at += 1
        places[index] = at
        at += 1
    return places
