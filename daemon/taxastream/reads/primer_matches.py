"""Finding tagged primers in reads, and the amplicons between them. Edit distances are Myers' bit-parallel ones.

A read is searched twice: backwards, for the tag and primer that open an amplicon, and as its complement, for those
that close one. Either way the primer is met first, 3' to 5', and then the tag. So all patterns are stored reversed.
"""

from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Bools, Bytes, Ints
from taxastream.base.jit import kernel, step, u64
from taxastream.sequence.batch import ReadBatch

MAX_MATCHES = 64  # of primers in one read
MIN_INSERT = 20  # bases
SLACK = 2  # bases by which errors may move the end of a primer

# The names of rows and columns in the kernels' arrays.
CLOSING, OPENING = range(2)  # a read's complement, and the read backwards
FIRST_TAG, TAG_STOP, REACH = range(3)  # of a primer: the range of its tags, and how many bases they may take up
PLUS, MINUS, TOP, WHOLE, LEAST = range(5)  # of a tag: Myers' bit vectors, then its distance to all and to the best part
EDGE, OPENS, PRIMER, TAG, ERRORS = range(5)  # of a primer match; EDGE is where it meets the insert, and TAG may be -1
READ, START, STOP, PAIR, REVERSED, COST = range(6)  # of an amplicon

CODES = np.full(256, 4, np.uint8)  # by ASCII; code ^ 3 is the complement, and 4 to 7 match nothing
CODES[list(b"ACGTUacgtu")] = [0, 1, 2, 3, 3] * 2

NONE, ONE, ALL = 0, 1, -1  # as bits


class Patterns(NamedTuple):
    masks: Ints  # [base code, pattern]: a bit for each position that takes this base
    lengths: Ints
    limits: Ints  # the most errors allowed


class Search(NamedTuple):
    primers: Patterns
    tag_ranges: Ints  # [primer, FIRST_TAG to REACH]
    tags: Patterns  # forward ones first
    pairs: Ints  # sorted: forward tag * number of tags + reverse tag


class _Scratch(NamedTuple):
    """The arrays for one read at a time. Kernels that make no arrays compile in half the time."""

    texts: Bytes  # [CLOSING or OPENING, base]
    distances: Bytes  # [CLOSING or OPENING, base]: of one primer
    tags: Ints  # [PLUS to LEAST, tag]
    matches: Ints  # [match, EDGE to ERRORS]
    candidates: Ints  # [amplicon, READ to COST]


def find_amplicons(batch: ReadBatch, tagged: Bools, search: Search) -> Ints:
    """[amplicon, READ to PAIR], in the order of `batch.bases`. A read with none is a row too, with PAIR -1."""
    rows = np.empty((len(batch) + len(batch.bases) // MIN_INSERT, PAIR + 1), np.int64)
    texts, distances = np.empty((2, OPENING + 1, np.diff(batch.offsets).max(initial=0)), np.uint8)
    matches, candidates = np.empty((MAX_MATCHES, ERRORS + 1), np.int64), np.empty((MAX_MATCHES, COST + 1), np.int64)
    scratch = _Scratch(texts, distances, tag_scratch(search.tags), matches, candidates)
    count = _find_amplicons(batch.bases, batch.offsets, tagged, search, scratch, rows)
    return rows[np.argsort(rows[:count, START], kind="stable")]


def tag_scratch(tags: Patterns) -> Ints:
    return np.empty((LEAST + 1, len(tags.lengths)), np.int64)


@step
def _column(mask: int, plus: int, minus: int, top: int, skip: int) -> tuple[int, int, int]:
    """The next column's vertical differences, and the change in its last row. `skip` is the cost of a later start."""
    zero = (((mask & plus) + plus) ^ plus) | mask | minus
    up, down = minus | ~(zero | plus), plus & zero
    change = int((up & top) != 0) - int((down & top) != 0)
    up = (up << ONE) | skip
    return (down << ONE) | ~(zero | up), up & zero, change


@kernel
def nearest_tag(text: Bytes, free: int, tags: Patterns, first: int, last: int, scratch: Ints) -> tuple[int, int]:
    """Which of the tags first to last is nearest to a part of `text` that starts at most `free` bases in.

    Gives -1 for a tie or for none, and the least distance. Leaves each tag's distances in the rows WHOLE and LEAST.
    """
    count, lengths = last - first, tags.lengths[first:last]
    plus, minus, top = scratch[PLUS, :count], scratch[MINUS, :count], scratch[TOP, :count]
    now, least = scratch[WHOLE, :count], scratch[LEAST, :count]
    for tag in range(count):
        plus[tag], minus[tag], top[tag] = ALL, 0, ONE << (lengths[tag] - 1)
        now[tag] = least[tag] = lengths[tag]
    for at in range(len(text)):
        masks, skip = tags.masks[text[at], first:last], int(at >= free)
        for tag in range(count):
            plus[tag], minus[tag], change = _column(masks[tag], plus[tag], minus[tag], top[tag], skip)
            now[tag] += change
            least[tag] = min(least[tag], now[tag])
    best, distance = -1, 64
    for tag in range(count):
        if least[tag] <= distance:
            best, distance = first + tag if least[tag] < distance else -1, least[tag]
    return best if best >= 0 and distance <= tags.limits[best] else -1, distance


@step
def _distances(texts: Bytes, length: int, primers: Patterns, primer: int, out: Bytes) -> None:
    """The primer's least distance to a stretch that ends at each base. One loop takes both texts, to hide latency."""
    distance = distance2 = primers.lengths[primer]
    plus, minus, plus2, minus2, top = ALL, NONE, ALL, NONE, ONE << (distance - 1)
    masks = primers.masks[:, primer]
    for at in range(length):
        plus, minus, change = _column(masks[texts[CLOSING, at]], plus, minus, top, NONE)
        plus2, minus2, change2 = _column(masks[texts[OPENING, at]], plus2, minus2, top, NONE)
        out[CLOSING, at] = distance = distance + change
        out[OPENING, at] = distance2 = distance2 + change2


@step
def _next_hit(distances: Bytes, start: int, limit: int) -> tuple[int, int]:
    """The end and the errors of the next match, or 0. Of equal ends the last is taken: a substitution, not a loss."""
    at = start
    while at < len(distances) and distances[u64(at)] > limit:
        at += max(1, distances[u64(at)] - limit)  # it falls by at most 1 a base
    stop, errors = 0, limit
    while at < len(distances) and (not stop or at < stop + limit):
        if distances[at] <= errors:
            stop, errors = at + 1, distances[at]
        at += 1
    return stop, errors


@step
def _find_matches(length: int, search: Search, scratch: _Scratch) -> int:
    """Fill `scratch.matches` with the primers and tags in a read. Gives their count."""
    primers, ranges, texts, matches, count = search.primers, search.tag_ranges, scratch.texts, scratch.matches, 0
    for primer in range(len(ranges)):
        limit, reach = primers.limits[primer], ranges[primer, REACH]
        first, last = ranges[primer, FIRST_TAG], ranges[primer, TAG_STOP]
        _distances(texts, length, primers, primer, scratch.distances)
        for opens in range(OPENING + 1):
            stop, errors = _next_hit(scratch.distances[opens, :length], 0, limit)
            while stop and count < MAX_MATCHES:
                tag, wrong, slack = first, 0, min(errors, SLACK)
                if reach:
                    window = texts[opens, stop - slack : min(length, stop + slack + reach)]
                    tag, wrong = nearest_tag(window, 2 * slack, search.tags, first, last, scratch.tags)
                # A clear primer without a tag still shows where an amplicon ends.
                if 2 * errors <= limit or (tag >= 0 and (reach > 0 or 3 * errors <= 2 * limit)):
                    edge = max(0, stop - primers.lengths[primer])
                    matches[count, EDGE] = length - edge if opens else edge
                    matches[count, OPENS], matches[count, PRIMER] = opens, primer
                    matches[count, TAG], matches[count, ERRORS] = tag, errors + wrong
                    count += 1
                stop, errors = _next_hit(scratch.distances[opens, :length], stop + limit, limit)
    return count


@step
def _pair_matches(matches: Ints, count: int, pairs: Ints, tags: int, found: Ints) -> int:
    """Fill `found` with each pair of the sheet that has no other match of its primers inside. Gives their count."""
    rows = 0
    for left in range(count):
        for right in range(count):
            start, stop, one, other = matches[left, EDGE], matches[right, EDGE], matches[left, TAG], matches[right, TAG]
            if not matches[left, OPENS] or matches[right, OPENS] or min(one, other) < 0 or stop - start < MIN_INSERT:
                continue
            key = min(one, other) * tags + max(one, other)
            pair, above = 0, len(pairs)
            while above - pair > 1:  # np.searchsorted takes a second to compile
                middle = (pair + above) // 2
                pair, above = (middle, above) if pairs[middle] <= key else (pair, middle)
            clear = pairs[pair] == key and rows < MAX_MATCHES
            for match in range(count):
                primer, between = matches[match, PRIMER], start + MIN_INSERT < matches[match, EDGE] < stop - MIN_INSERT
                if between and (primer == matches[left, PRIMER] or primer == matches[right, PRIMER]):
                    clear = False
            if clear:
                found[rows, START], found[rows, STOP], found[rows, PAIR] = start, stop, pair
                found[rows, REVERSED], found[rows, COST] = one > other, matches[left, ERRORS] + matches[right, ERRORS]
                rows += 1
    return rows


@step
def _is_kept(found: Ints, at: int) -> bool:
    """Whether an amplicon is kept: no overlapping one is as good, and it is not the second strand of a fold-back."""
    one = found[at]
    for index in range(len(found)):
        other = found[index]
        same = other[PAIR] == one[PAIR]
        overlaps = other[START] < one[STOP] and one[START] < other[STOP]
        if index != at and (overlaps or (same and other[REVERSED] != one[REVERSED])):  # noqa: SIM102
            if other[COST] < one[COST] or (other[COST] == one[COST] and (index < at or not same)):
                return False
    return True


@kernel
def _find_amplicons(bases: Bytes, offsets: Ints, tagged: Bools, search: Search, scratch: _Scratch, out: Ints) -> int:
    texts, found, rows = scratch.texts, scratch.candidates, 0
    for read in range(len(tagged)):
        start, length, first = offsets[read], offsets[read + 1] - offsets[read], rows
        for at in range(length):
            code = CODES[bases[u64(start + at)]]
            texts[CLOSING, at], texts[OPENING, u64(length - 1 - at)] = code ^ 3, code
        count = _find_matches(length, search, scratch) if tagged[read] else 0
        count = _pair_matches(scratch.matches, count, search.pairs, len(search.tags.lengths), found)
        for at in range(count):
            if _is_kept(found[:count], at):
                out[rows, READ], out[rows, PAIR] = read, found[at, PAIR]
                out[rows, START], out[rows, STOP] = start + found[at, START], start + found[at, STOP]
                rows += 1
        if rows == first:
            out[rows, READ], out[rows, START], out[rows, STOP], out[rows, PAIR] = read, start, start + length, -1
            rows += 1
    return rows


def cut(values: Bytes, starts: Ints, offsets: Ints) -> Bytes:
    """The stretches that begin at `starts`, each at its offset. No values, as of FASTA's qualities, give none."""
    out = np.empty(offsets[-1] if len(values) else 0, np.uint8)
    if len(values):
        _cut(values, starts, offsets, out)
    out.flags.writeable = False
    return out


@kernel
def _cut(values: Bytes, starts: Ints, offsets: Ints, out: Bytes) -> None:
    for row in range(len(starts)):
        source, target = values[starts[row] :], out[offsets[row] : offsets[row + 1]]
        for at in range(len(target)):
            target[at] = source[at]
