"""Seeds, k-mers with one usual position in the profile, give a read's strand and the band to align it in."""

from taxastream.align.banded import BAND, MARGIN, MOVE
from taxastream.base.arrays import Ints, Words
from taxastream.base.jit import i32, i64, step, u64
from taxastream.sequence.coi import PROFILE_LENGTH

K = 10
STRIDE = 4  # bases between the k-mers that are looked up: the codes of one word
BIN = 16  # diagonals that vote together
LEAST_VOTES = 2
CLEAR_VOTES = 20  # with fewer, the k-mers halfway between are looked up too
DRIFT = 24  # a seed further than this from the band's middle is taken for chance
NO_SEED = 0


@step
def find_band(
    words: Words, length: int, seeds: Ints, hits: Ints, marks: Ints, votes: Ints, diagonals: Ints
) -> tuple[bool, int, int]:
    """Whether a read is reversed, and its `_band`, which is empty where too few seeds agree."""
    agreeing, backwards, diagonal = _vote(words, length, seeds, hits, marks, votes)
    first, count = _band(marks, length, backwards, diagonal, diagonals) if agreeing >= LEAST_VOTES else (0, 0)
    return backwards, first, count


@step
def _vote(words: Words, length: int, seeds: Ints, hits: Ints, marks: Ints, votes: Ints) -> tuple[int, bool, int]:
    """The most seeds that agree, their strand, and their profile position less read position on the forward strand.

    `words` holds the read's base codes. `marks` gets, for each word, the `_mark` of a k-mer that ends in it.
    """
    bins, count = _bins(length), length // STRIDE
    for slot in range(2 * bins):
        votes[slot] = 0
    best = most = 0
    for back in range(0, STRIDE, STRIDE // 2):
        _look_up(words, count, back, seeds, hits)
        for word in range(count):
            mark = _mark(hits[word], STRIDE * word + STRIDE - 1 - back, length, bins)
            marks[word] = marks[word] if back and mark == NO_SEED else mark
        for word in range(count):
            votes[u64(marks[word]) // u64(BIN)] += hits[word] != 0
        leader = i64(0)
        for slot in range(2 * bins - 1):
            leader = max(leader, i64(votes[slot] + votes[slot + 1]) << 32 | 2 * bins - slot)
        best, most = 2 * bins - (leader & 2**32 - 1), leader >> 32
        if most >= CLEAR_VOTES:
            break
    middle = best * BIN + BIN // 2 + BIN * votes[best + 1] // max(most, 1)
    backwards = middle >= bins * BIN
    return most, backwards, middle - backwards * bins * BIN - length


@step
def _bins(length: int) -> int:
    """The number of bins of diagonals on one strand."""
    return (length + PROFILE_LENGTH) // BIN + 2


@step
def _look_up(words: Words, count: int, back: int, seeds: Ints, hits: Ints) -> None:
    """Write into `hits` the seed of the k-mer that ends `back` bases before the end of each word.

    A seed is 0 for a k-mer with no usual position, p + 1 for one that ends at profile position p,
    and -(p + 1) for the reverse complement of such a one.
    """
    bases = u64(0)
    for word in range(count):
        four = u64(words[word] & 0x03030303) * u64(0x40100401) >> u64(24) & u64(0xFF)  # two bits each, in order
        bases = bases << u64(8) | four
        hits[word] = seeds[bases >> u64(2 * back) & u64(4**K - 1)]
    hits[0] = hits[1] = 0  # no whole k-mer ends there


@step
def _mark(seed: int, end: int, length: int, bins: int) -> int:
    """A seed's strand and diagonal as one positive number."""
    mark: int = i32(bins * BIN - seed + end - K + 1) if seed < 0 else i32(seed - 1 - end + length)
    return mark if seed else NO_SEED


@step
def _band(marks: Ints, length: int, backwards: bool, diagonal: int, diagonals: Ints) -> tuple[int, int]:
    """The read's bases that may lie in the profile: the first on the forward strand, and how many they are.

    `diagonals` gets the profile position of each row's first lane, less the row.
    """
    first = max(0, -diagonal - MARGIN)
    count = max(0, min(length, PROFILE_LENGTH - diagonal + MARGIN) - first)
    origin = length + backwards * _bins(length) * BIN
    # The word in which a k-mer lies about the first row, and which way the words of later rows lie.
    start, way = ((length - first + K // 2) // STRIDE, -1) if backwards else ((first + K // 2) // STRIDE, 1)
    # The band follows the seeds: back from the middle to find its start, then forward.
    mark, steps, last = origin + diagonal, (count + STRIDE - 1) // STRIDE, length // STRIDE - 1
    for each in range(steps // 2, -1, -1):
        mark = _towards(marks[u64(min(start + way * each, last))], mark)
    for each in range(steps):
        mark = _towards(marks[u64(min(start + way * each, last))], mark)
        for row in range(STRIDE):
            diagonals[u64(STRIDE * each + row)] = mark - origin + first - BAND // 2
    return first, count


@step
def _towards(seed: int, mark: int) -> int:
    """The band's mark, moved towards a seed's if that is over MOVE and at most DRIFT away."""
    if (u64(abs(seed - mark) - MOVE - 1) < u64(DRIFT - MOVE)) & (seed != NO_SEED):
        return mark + MOVE if seed > mark else mark - MOVE
    return mark
