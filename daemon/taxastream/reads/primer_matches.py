"""Finding tagged primers in reads, and the amplicons between them. Edit distances are Myers' bit-parallel ones.

A read is searched twice: backwards, for the tag and primer that open an amplicon, and as its complement, for those
that close one. Either way the primer is met first, 3' to 5', and then the tag. So all patterns are stored reversed.
"""

from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Bools, Bytes, Ints
from taxastream.base.jit import kernel, step

MAX_SITES = 64  # in one read
MIN_INSERT = 20
SLIP = 2  # bases by which errors may move the end of a primer

# The columns of a site and of an amplicon.
EDGE, OPENS, PRIMER, END, ERRORS = range(5)
READ, START, STOP, PAIR, REVERSED, COST = range(6)

CODES = np.full(256, 4, np.uint8)  # by ASCII; code ^ 3 is the complement, and 4 to 7 match nothing
CODES[list(b"ACGTUacgtu")] = [0, 1, 2, 3, 3] * 2

NONE, ONE, ALL = 0, 1, -1  # as bits


class Patterns(NamedTuple):
    masks: Ints  # [base code, pattern]: a bit for each position that takes this base
    lengths: Ints
    limits: Ints  # the most errors allowed


class Search(NamedTuple):
    primers: Patterns
    groups: Ints  # [primer, 3]: its first tag, the one after its last, and how many bases they may take up
    tags: Patterns  # forward ones first
    pairs: Ints  # sorted: forward tag * number of tags + reverse tag


Room = tuple[Bytes, Ints, Ints, Ints]


def make_room(longest_read: int, tags: int) -> Room:
    """Kernels that make no arrays compile in half the time."""
    texts = np.empty((4, longest_read), np.uint8)  # the read in both directions, and a primer's distances along each
    return texts, np.empty((5, tags), np.int64), np.empty((MAX_SITES, 5), np.int64), np.empty((MAX_SITES, 6), np.int64)


@step
def _column(mask: int, plus: int, minus: int, top: int, skip: int) -> tuple[int, int, int]:
    """The next column's vertical differences, and the change in its last row. `skip` is the cost of a later start."""
    zero = (((mask & plus) + plus) ^ plus) | mask | minus
    up, down = minus | ~(zero | plus), plus & zero
    change = int((up & top) != 0) - int((down & top) != 0)
    up = (up << ONE) | skip
    return (down << ONE) | ~(zero | up), up & zero, change


@kernel
def nearest_tag(text: Bytes, free: int, tags: Patterns, first: int, last: int, work: Ints) -> tuple[int, int]:
    """Which of the tags first to last is nearest to a part of `text` that starts at most `free` bases in.

    Gives -1 for a tie or for none, and the least distance. Leaves each tag's distance in work[4], and that to all
    of the text in work[3].
    """
    count, lengths = last - first, tags.lengths[first:last]
    plus, minus, top = work[0, :count], work[1, :count], work[2, :count]
    now, least = work[3, :count], work[4, :count]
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
    """The primer's least distance to a stretch that ends at each base. Two run abreast, since each step waits."""
    distance = distance2 = primers.lengths[primer]
    plus, minus, plus2, minus2, top = ALL, NONE, ALL, NONE, ONE << (distance - 1)
    masks = primers.masks[:, primer]
    for at in range(length):
        plus, minus, change = _column(masks[texts[0, at]], plus, minus, top, NONE)
        plus2, minus2, change2 = _column(masks[texts[1, at]], plus2, minus2, top, NONE)
        out[0, at] = distance = distance + change
        out[1, at] = distance2 = distance2 + change2


@step
def _next_hit(distances: Bytes, start: int, limit: int) -> tuple[int, int]:
    """The end and the errors of the next match, or 0. Of equal ends the last is taken: a substitution, not a loss."""
    at = start
    while at < len(distances) and distances[np.uint64(at)] > limit:
        at += max(1, distances[np.uint64(at)] - limit)  # it falls by at most 1 a base
    stop, errors = 0, limit
    while at < len(distances) and (not stop or at < stop + limit):
        if distances[at] <= errors:
            stop, errors = at + 1, distances[at]
        at += 1
    return stop, errors


@step
def _find_sites(
    texts: Bytes, length: int, primers: Patterns, groups: Ints, tags: Patterns, work: Ints, sites: Ints
) -> int:
    count = 0
    for primer in range(len(groups)):
        limit, first, last, reach = primers.limits[primer], groups[primer, 0], groups[primer, 1], groups[primer, 2]
        _distances(texts, length, primers, primer, texts[2:])
        for opens in range(2):
            stop, errors = _next_hit(texts[2 + opens, :length], 0, limit)
            while stop and count < MAX_SITES:
                end, wrong, slip = first, 0, min(errors, SLIP)
                if reach:
                    window = texts[opens, stop - slip : min(length, stop + slip + reach)]
                    end, wrong = nearest_tag(window, 2 * slip, tags, first, last, work)
                # A clear primer without a tag still shows where an amplicon ends.
                if 2 * errors <= limit or (end >= 0 and (reach > 0 or 3 * errors <= 2 * limit)):
                    edge = max(0, stop - primers.lengths[primer])
                    sites[count, EDGE] = length - edge if opens else edge
                    sites[count, OPENS], sites[count, PRIMER] = opens, primer
                    sites[count, END], sites[count, ERRORS] = end, errors + wrong
                    count += 1
                stop, errors = _next_hit(texts[2 + opens, :length], stop + limit, limit)
    return count


@step
def _pair_sites(sites: Ints, count: int, pairs: Ints, tags: int, found: Ints) -> int:
    """Each opening and closing site that form a pair of the sheet, with no other site of their primers between."""
    rows = 0
    for left in range(count):
        for right in range(count):
            start, stop, one, other = sites[left, EDGE], sites[right, EDGE], sites[left, END], sites[right, END]
            if not sites[left, OPENS] or sites[right, OPENS] or min(one, other) < 0 or stop - start < MIN_INSERT:
                continue
            key = min(one, other) * tags + max(one, other)
            pair, above = 0, len(pairs)
            while above - pair > 1:  # np.searchsorted takes a second to compile
                middle = (pair + above) // 2
                pair, above = (middle, above) if pairs[middle] <= key else (pair, middle)
            clear = pairs[pair] == key and rows < MAX_SITES
            for site in range(count):
                primer, between = sites[site, PRIMER], start + MIN_INSERT < sites[site, EDGE] < stop - MIN_INSERT
                if between and (primer == sites[left, PRIMER] or primer == sites[right, PRIMER]):
                    clear = False
            if clear:
                found[rows, START], found[rows, STOP], found[rows, PAIR] = start, stop, pair
                found[rows, REVERSED], found[rows, COST] = one > other, sites[left, ERRORS] + sites[right, ERRORS]
                rows += 1
    return rows


@step
def _stands(found: Ints, at: int) -> bool:
    """Not if another reading of the same bases is as good, or if it is the other strand of a read that folds back."""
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
def find_amplicons(bases: Bytes, offsets: Ints, tagged: Bools, search: Search, room: Room, out: Ints) -> int:
    """Fill `out` with a row for each amplicon, or one with no pair for a read that has none. Gives the count."""
    primers, groups, tags, pairs = search
    texts, work, sites, found = room
    rows = 0
    for read in range(len(tagged)):
        start, length, first = offsets[read], offsets[read + 1] - offsets[read], rows
        for at in range(length):
            code = CODES[bases[np.uint64(start + at)]]
            texts[0, at], texts[1, np.uint64(length - 1 - at)] = code ^ 3, code
        count = _find_sites(texts, length, primers, groups, tags, work, sites) if tagged[read] else 0
        count = _pair_sites(sites, count, pairs, len(tags.lengths), found)
        for at in range(count):
            if _stands(found[:count], at):
                out[rows, READ], out[rows, PAIR] = read, found[at, PAIR]
                out[rows, START], out[rows, STOP] = start + found[at, START], start + found[at, STOP]
                rows += 1
        if rows == first:
            out[rows, READ], out[rows, START], out[rows, STOP], out[rows, PAIR] = read, start, start + length, -1
            rows += 1
    return rows


@kernel
def cut(values: Bytes, starts: Ints, offsets: Ints, out: Bytes) -> None:
    """Copy the stretches that begin at `starts` to their `offsets`."""
    for row in range(len(starts)):
        source, target = values[starts[row] :], out[offsets[row] : offsets[row + 1]]
        for at in range(len(target)):
            target[at] = source[at]
