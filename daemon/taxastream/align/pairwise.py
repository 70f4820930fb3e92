"""Align reads to a sequence that they are copies of, as the list of their edits.

The alignment is a wavefront: for each number of edits, how far each diagonal gets. Its time grows with the edits and
not with the length, so a clean read costs next to nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from taxastream.align.alignment import END, START
from taxastream.base.arrays import Bytes, Ints, Words
from taxastream.base.jit import i64, kernel, step, u64
from taxastream.base.simd import eight_bytes, lowest_bit
from taxastream.sequence.alphabet import CODE, DOUBT, LETTERS, MISSING

# An edit is 16 bits: its position in the reference, its rank among the bases inserted before that position, its kind.
POSITION_SHIFT, RANK_SHIFT, KIND = 6, 4, 15
LONGEST = 1023  # bases of a reference; reads are not aligned to the rest
UNKNOWN_INSERTION, DELETION, INSERTION = 10, 11, 12  # kinds; up to MISSING, the base code that the read has instead
READ_START, EDITS = 2, 3  # the columns of an alignment, after its START and END in the reference

MOST_EDITS = 300
REACH, FIRST_REACH = 60, 8  # diagonals to either side of the expected one: in all, and at the start
LAG = 40  # bases by which a diagonal may fall behind the best
WORD = 13  # bases that a read and its reference must share somewhere
JUNK_DENSITY, LEAST_JUNK, CLIP_MARGIN = 4, 6, 4  # an end is clipped if it has an edit in every so many bases, and more
_PADDING = bytes(8)
_BUT_CASE = i64(0x5F5F5F5F5F5F5F5F)
_UNREACHED = -1000


class Texts(NamedTuple):
    """Sequences of A, C, G, T and N, in which a doubtful base is in lower case."""

    letters: Bytes  # padded, since they are compared eight at once
    spans: Ints  # [sequence, START or END]

    @classmethod
    def of(cls, sequences: Sequence[str]) -> Self:
        letters = np.frombuffer(bytearray("".join(sequences).encode() + _PADDING), np.uint8)
        return cls.laid_out(letters, np.fromiter(map(len, sequences), np.int64, len(sequences)))

    @classmethod
    def repeated(cls, sequence: str, count: int) -> Self:
        """One sequence in every row, as the reference of as many reads."""
        return cls.of([sequence]).only(np.zeros(count, np.intp))

    @classmethod
    def blank(cls, lengths: Ints) -> Self:
        return cls.laid_out(np.empty(lengths.sum() + len(_PADDING), np.uint8), lengths)

    @classmethod
    def laid_out(cls, letters: Bytes, lengths: Ints) -> Self:
        spans = np.empty((len(lengths), 2), np.int64)
        spans[:, END] = lengths.cumsum()
        spans[:, START] = spans[:, END] - lengths
        return cls(letters, spans)

    def only(self, rows: Ints) -> Self:
        return type(self)(self.letters, self.spans[rows])

    def compact(self) -> Self:
        """The same without the letters of other rows."""
        letters = bytearray(b"".join([*(self.letters.data[start:end] for start, end in self.spans.tolist()), _PADDING]))
        return self.laid_out(np.frombuffer(letters, np.uint8), self.spans[:, END] - self.spans[:, START])

    def text(self, row: int) -> str:
        return self.letters[self.spans[row, START] : self.spans[row, END]].tobytes().decode()


def align_pairs(reads: Texts, leads: Ints, references: Texts, clip: bool) -> tuple[Ints, Words]:
    """Each read's alignment to its reference, [read, START to EDITS], and all their edits in order.

    Both may overhang. `leads` are the bases at each read's start that are likely to be no part of the reference. With
    `clip`, an end that is no copy of the reference is left out. A read that is none at all gets an empty span.
    """
    alignments, edits = np.zeros((len(leads), 4), np.int64), np.empty(len(leads) * MOST_EDITS, np.uint16)
    fronts = np.empty((MOST_EDITS + 1, 2 * REACH + 5), np.int16)
    count = _align_each(*reads, leads, *references, clip, fronts, alignments, edits)
    return alignments, edits[:count].copy()


@kernel
def _align_each(
    letters: Bytes,
    spans: Ints,
    leads: Ints,
    reference_letters: Bytes,
    reference_spans: Ints,
    clip: bool,
    fronts: Ints,
    alignments: Ints,
    edits: Words,
) -> int:
    count = 0
    for row in range(len(leads)):
        read, first = letters[spans[row, START] : spans[row, END]], reference_spans[row, START]
        reference = reference_letters[first : min(reference_spans[row, END], first + LONGEST)]
        middle = _shared_diagonal(read, reference, leads[row])
        if middle != _UNREACHED:
            cost, lane = _advance(read, reference, middle, fronts)
            _trace(read, middle, fronts, cost, lane, alignments[row], edits[count:])
            _undo_shifts(read, reference, alignments[row], edits[count:])
            if clip:
                _clip(alignments[row], edits[count:])
            count += alignments[row, EDITS]
    return count


@step
def _matching(read: Bytes, reference: Bytes, diagonal: int, at: int) -> int:
    """Where the match that starts at this base of the reference ends. The read's base is `diagonal` further on."""
    end = min(len(reference), len(read) - diagonal)
    while at < end:
        other = (eight_bytes(reference, at) ^ eight_bytes(read, at + diagonal)) & _BUT_CASE
        if other:
            at += lowest_bit(other) >> 3
            break
        at += 8
    return min(at, end)


@step
def _shared_diagonal(read: Bytes, reference: Bytes, lead: int) -> int:
    """The diagonal of the first word after the read's lead that the reference has too."""
    for start in range(lead, len(read) - WORD + 1, 5):
        eight = eight_bytes(read, start) & _BUT_CASE
        for at in range(len(reference) - WORD + 1):
            if eight_bytes(reference, at) == eight and _matching(read, reference, start - at, at) >= at + WORD:
                return start - at
    return _UNREACHED


@step
def _advance(read: Bytes, reference: Bytes, middle: int, fronts: Ints) -> tuple[int, int]:
    """Fill `fronts[edits, lane]` until one reaches an end; gives its edits and lane. The `middle` lane is REACH + 2."""
    low, high, shift = REACH + 2 - FIRST_REACH, REACH + 2 + FIRST_REACH, middle - REACH - 2
    for cost in range(MOST_EDITS + 1):
        front, last = fronts[cost], fronts[max(cost - 1, 0)]
        best, best_lane, ended = _UNREACHED, low, False
        for lane in range(low, high + 1):
            diagonal, at = lane + shift, u64(lane)
            start = max(last[at] + 1, last[at + u64(1)] + 1, last[at - u64(1)] + 0) if cost else max(-diagonal, 0)
            front[at] = reached = _matching(read, reference, diagonal, start) if start >= 0 else _UNREACHED
            ends = reached == min(len(reference), len(read) - diagonal)
            if ends > ended or (ends == ended and 2 * reached + lane > 2 * best + best_lane):
                best, best_lane, ended = reached, lane, ends
        if ended:
            break
        while front[low] < best - LAG:
            low += 1
        while front[high] < best - LAG:
            high -= 1
        front[low - 1] = front[low - 2] = front[high + 1] = front[high + 2] = _UNREACHED
        low, high = max(low - 1, 2), min(high + 1, 2 * REACH + 2)
    return cost, best_lane


@step
def _trace(read: Bytes, middle: int, fronts: Ints, cost: int, lane: int, alignment: Ints, edits: Words) -> None:
    """Write the alignment that ends in this lane. Of equal ways, a substitution comes first."""
    shift = middle - REACH - 2
    alignment[END], alignment[EDITS] = fronts[cost, lane], cost
    for number in range(cost - 1, -1, -1):
        substituted, deleted, inserted = fronts[number, lane], fronts[number, lane + 1], fronts[number, lane - 1]
        at = max(substituted, deleted, inserted - 1)
        if at == substituted:
            kind = _code(read[at + lane + shift])
        elif at == deleted:
            kind, lane = DELETION, lane + 1
        else:
            at, lane = at + 1, lane - 1
            code = CODE[read[at + lane + shift]]
            kind = UNKNOWN_INSERTION if code == MISSING else INSERTION + code
        edits[number] = at << POSITION_SHIFT | kind
    for number in range(1, cost):
        if edits[number] >> POSITION_SHIFT == edits[number - 1] >> POSITION_SHIFT and is_insertion(edits[number]):
            edits[number] |= min((edits[number - 1] >> RANK_SHIFT & 3) + 1, 3) << RANK_SHIFT
    alignment[START], alignment[READ_START] = max(-lane - shift, 0), max(lane + shift, 0)


@step
def _undo_shifts(read: Bytes, reference: Bytes, alignment: Ints, edits: Words) -> None:
    """Where an insertion and a deletion cancel, take substitutions if as few will do. So one change has one form."""
    diagonal, opened, opening = alignment[READ_START] - alignment[START], 0, 0
    for number in range(alignment[EDITS]):
        shift = is_insertion(edits[number]) - (edits[number] & KIND == DELETION)
        diagonal += shift
        if shift and shift == -opening:
            start, end = i64(edits[opened] >> POSITION_SHIFT), (edits[number] >> POSITION_SHIFT) + (shift < 0)
            at, count = _matching(read, reference, diagonal, start), 0
            while at < end and count <= number - opened + 1:
                at, count = _matching(read, reference, diagonal, at + 1), count + 1
            if count == number - opened + 1:
                at, shift = start - 1, 0
                for each in range(opened, number + 1):
                    at = _matching(read, reference, diagonal, at + 1)
                    edits[each] = at << POSITION_SHIFT | _code(read[at + diagonal])
                opening = 0
        if shift:
            opened, opening = number, shift


@step
def _code(letter: int) -> int:
    return int(min(CODE[letter] | DOUBT * (letter >= ord("a")), MISSING))


@step
def is_insertion(edit: int) -> bool:
    return edit & KIND >= INSERTION or edit & KIND == UNKNOWN_INSERTION


@step
def _clip(alignment: Ints, edits: Words) -> None:
    """Leave out the ends that are dense with edits: adapters, or the other parent of a chimera."""
    count, start, end = alignment[EDITS], alignment[START], alignment[END]
    left = right = LEAST_JUNK
    for number in range(count):
        at = i64(edits[number] >> POSITION_SHIFT)
        before, after = JUNK_DENSITY * (number + 1) - (at + 1 - start), JUNK_DENSITY * (count - number) - (end - at)
        if before > left:
            left, alignment[START] = before, at + 1 + CLIP_MARGIN
        if after > right:
            right, alignment[END] = after, at - CLIP_MARGIN
    if alignment[END] <= alignment[START]:
        alignment[START] = alignment[END] = 0
    alignment[EDITS] = 0
    for number in range(count):
        if alignment[START] <= edits[number] >> POSITION_SHIFT < alignment[END]:
            edits[alignment[EDITS]] = edits[number]
            alignment[EDITS] += 1


def rebuilt(reference: str, spans: Ints, counts: Ints, edits: Words) -> Texts:
    """The aligned part of each read, from its span in the reference and its `counts` of the edits."""
    texts = Texts.blank(spans[:, END] - spans[:, START] + counts)
    _rebuild(Texts.of([reference]).letters, spans, counts, edits, *texts)
    return texts


@kernel
def _rebuild(reference: Bytes, spans: Ints, counts: Ints, edits: Words, letters: Bytes, places: Ints) -> None:
    number = 0
    for read in range(len(spans)):
        at, out, last = spans[read, START], places[read, START], number + counts[read]
        while at < spans[read, END] or number < last:
            letter, kind = reference[at], -1
            if number < last and edits[number] >> POSITION_SHIFT == at:
                kind, number = edits[number] & KIND, number + 1
                letter = LETTERS[4 if MISSING <= kind < INSERTION else kind & 3] | 32 * (DOUBT <= kind < MISSING)
            letters[out] = letter
            out, at = out + (kind != DELETION), at + (kind < 0 or not is_insertion(kind))
        places[read, END] = out
