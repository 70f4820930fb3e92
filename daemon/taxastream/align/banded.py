"""Local alignment of a read to the profile, within a band."""

from typing import Any

from taxastream.align.alignment import END, START
from taxastream.base.arrays import Bytes, Ints
from taxastream.base.jit import i16, i32, i64, step, u64
from taxastream.base.simd import LANES, add, at_least, larger, load, lowest_bit, shift, spread, store
from taxastream.sequence.alphabet import DOUBT, MISSING
from taxastream.sequence.coi import PROFILE_LENGTH

BAND = LANES
MOVE, MOVE_BACK = 4, -4  # lanes by which the band may move from one row to the next
MARGIN = 40  # read bases to either side of where the profile is expected
MOST_ROWS = PROFILE_LENGTH + 2 * MARGIN
BEST = MOST_ROWS + 1  # the row of a matrix that holds each lane's best score
PAD = BAND  # columns of the scores to either side of the profile
COLUMNS = PROFILE_LENGTH + 2 * PAD
CONTEXT = 4  # a base is scored with the three before it
LEAD = CONTEXT - 1  # base codes before the first row's
UNKNOWN_ROW = 4**CONTEXT  # the scores of an N: all 0
PER_BIT = 8  # score units
INSERTION, DELETION, DOUBLE_DELETION, CODON_DELETION = 48, 46, 68, 76

DOUBT_REACH = 3  # an indel may truly lie this many bases from where the profile puts it


@step
def fill(bases: Bytes, counts: Ints, diagonals: Ints, scores: Ints, starts: Ints, matrices: Ints) -> None:
    """Score the bands of two reads, a row at once. A row waits for the one above, so two take little longer than one.

    All but the scores have the read as their first axis. Row r has the base code `bases[LEAD + r]`, and its first lane
    is at profile position r + `diagonals[r]`. `scores[context * COLUMNS + PAD + position]` is the log odds that COI has
    the context's last base at that position, after its other bases. Row r of a matrix gets the scores of the row above,
    in the lanes of row r.
    """
    rows = max(counts[0], counts[1]) + 1
    for side in range(2):
        _find_scores(bases[side], counts[side], rows, diagonals[side], starts[side])
    first = second = first_best = second_best = spread(0)
    for row in range(rows):
        first, first_best = _row(first, first_best, row, diagonals[0], scores, starts[0], matrices[0])
        second, second_best = _row(second, second_best, row, diagonals[1], scores, starts[1], matrices[1])
    store(matrices[0], BEST * BAND, first_best)
    store(matrices[1], BEST * BAND, second_best)


@step
def _find_scores(bases: Bytes, count: int, rows: int, diagonals: Ints, starts: Ints) -> None:
    """Write where each row's scores start in the profile's. Rows past the read's end get those outside the profile."""
    for row in range(count):
        context = (bases[row] & 3) << 6 | (bases[row + 1] & 3) << 4 | (bases[row + 2] & 3) << 2 | bases[row + 3] & 3
        column = min(max(i32(diagonals[row] + row + PAD), i32(0)), i32(PROFILE_LENGTH + PAD))
        starts[row] = (i32(UNKNOWN_ROW) if bases[LEAD + row] == MISSING else i32(context)) * COLUMNS + column
    last = diagonals[max(count - 1, 0)]
    for row in range(count, rows + 1):
        diagonals[u64(row)], starts[u64(row)] = last, 0


@step
def _row(above: Any, best: Any, row: int, diagonals: Ints, scores: Ints, starts: Ints, matrix: Ints) -> tuple[Any, Any]:
    store(matrix, row * BAND, above)
    even = larger(above, add(shift(above, -2), spread(-DOUBLE_DELETION)))
    odd = larger(add(shift(above, -1), spread(-DELETION)), add(shift(above, -3), spread(-CODON_DELETION)))
    inserted = larger(add(shift(above, 1), spread(-INSERTION)), spread(0))
    here = larger(add(larger(even, odd), load(scores, starts[row])), inserted)
    if diagonals[row + 1] != diagonals[row]:
        here = shift(here, MOVE) if diagonals[row + 1] > diagonals[row] else shift(here, MOVE_BACK)
    return here, larger(best, above)


@step
def trace(
    bases: Bytes, count: int, diagonals: Ints, scores: Ints, starts: Ints, matrix: Ints, codes: Bytes, span: Ints
) -> tuple[float, int, int, int]:
    """Trace back a read's best alignment: write its bases into `codes` by profile position, and its profile `span`.

    Returns the score in bits, the number of indels, the first row and the end row.
    """
    best, row, lanes = i16(0), count, 0
    for each in range(BAND):
        best = max(best, matrix[BEST * BAND + each])
    while lanes == 0:
        lanes, row = at_least(load(matrix, row * BAND), spread(best)), row - 1
    score, diagonal = i64(best), diagonals[u64(row + 1)] + lowest_bit(lanes)
    end_row, span[END] = row + 1, row + diagonal + 1
    indels, here = 0, score
    while here > 0:
        lane = u64(diagonal - diagonals[u64(row)])
        before, here = here - scores[u64(starts[u64(row)]) + lane], matrix[u64(row * BAND) + lane]
        if here == before:
            codes[u64(row + diagonal)] = bases[u64(LEAD + row)]
        else:
            here, deleted = _indel(matrix, row, i64(lane), before)
            _doubt(bases, LEAD + row - DOUBT_REACH, LEAD + row + 1)
            if deleted > 0:
                codes[u64(row + diagonal)] = bases[u64(LEAD + row)]
            _doubt(codes, row + diagonal + 1, min(row + diagonal + DOUBT_REACH + (deleted < 0), PROFILE_LENGTH))
            indels, diagonal = indels + 1, diagonal - deleted
        row -= 1
    span[START] = row + diagonal + 1
    return score / PER_BIT, indels, row + 1, end_row


@step
def _doubt(codes: Bytes, start: int, end: int) -> None:
    for near in range(start, end):
        codes[u64(near)] = min(codes[u64(near)] | DOUBT, MISSING)


@step
def _indel(matrix: Ints, row: int, lane: int, before_match: int) -> tuple[int, int]:
    """The score before an indel, and the bases that it deletes: -1 for an insertion."""
    for deleted, cost in ((1, DELETION), (2, DOUBLE_DELETION), (3, CODON_DELETION)):
        if (matrix[u64(row * BAND + lane - deleted)] if lane >= deleted else 0) == before_match + cost:
            return before_match + cost, deleted
    return matrix[u64(row * BAND + lane + 1)], -1
