import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.barcodes import default_classifier
from taxastream.base.arrays import NamedColumns
from taxastream.classify.differences import differences
from taxastream.classify.repeats import Repeats
from taxastream.classify.search import EFFORT
from taxastream.library.centres import MOST_LISTS, Centres
from taxastream.library.index import NONE, Effort
from taxastream.networks.features import BLOCK, BLOCK_FEATURES, BLOCKS, LEAD, covered_blocks
from taxastream.references.kmeans import index_of
from taxastream.sequence.alphabet import DOUBT, MISSING
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream.sequence.planes import COVERED, SURE, mismatches, pack

SEEDS = st.integers(0, 2**32 - 1)


@numba.njit
def counted(packed, plane):
    return mismatches(packed, 0, packed, 1, plane)


@given(seed=SEEDS)
def test_mismatches_are_counted_where_both_have_a_base(seed):
    codes = np.random.default_rng(seed).integers(MISSING + 1, size=(2, PROFILE_LENGTH), dtype=np.uint8)
    for plane, below in ((COVERED, MISSING), (SURE, DOUBT)):
        shared = (codes[0] < below) & (codes[1] < MISSING)
        expected = (shared & (codes[0] % 4 != codes[1] % 4)).sum(), shared.sum()
        assert counted(pack(codes), plane) == expected


@given(start=st.integers(0, PROFILE_LENGTH), end=st.integers(0, PROFILE_LENGTH))
def test_a_block_is_covered_with_six_bases_missing_at_most(start, end):
    codes = np.full((1, PROFILE_LENGTH), MISSING, np.uint8)
    codes[0, start:end] = 0
    missing = np.bincount((np.arange(PROFILE_LENGTH) + LEAD) // BLOCK, codes[0] == MISSING)
    assert covered_blocks(codes)[0].tolist() == (missing <= 6).tolist()


@given(seed=SEEDS, count=st.integers(1, 40))
def test_a_small_index_gives_every_cosine_over_the_shared_blocks(seed, count):
    rng = np.random.default_rng(seed)
    blocks = (2 * rng.integers(-8, 8, (count + 1, BLOCKS, BLOCK_FEATURES)) + 1) * (
        rng.random((count + 1, BLOCKS, 1)) < 0.8
    )
    read, *means = np.pad(blocks.reshape(count + 1, -1), ((0, 0), (0, 6))).astype(np.int8)
    index, _ = index_of(np.array(means))
    groups, gaps, _ = index.nearest(read[None], Effort(scanned=1000, candidates=40))
    assert sorted(groups[groups != NONE]) == list(range(count))
    for group, gap in zip(groups[0, :count], gaps[0], strict=False):
        one, other = read * (index.means[group] != 0) / 1, index.means[group] * (read != 0) / 1
        assert 1 - gap == pytest.approx(one @ other / np.linalg.norm(one) / np.linalg.norm(other), abs=1e-5)


@pytest.mark.parametrize("first_block", [0, 13])
def test_the_whole_library_finds_a_noisy_copy_of_its_own_means(first_block):
    rng, index = np.random.default_rng(0), default_classifier().library.index
    wanted = rng.choice(len(index.means), 1000)
    reads = (
        (index.means[wanted] * 6 + rng.integers(-16, 16, (1000, 256)) * 2 + 1) * (index.means[wanted] != 0)
    ).astype(np.int8)
    reads[:, : first_block * BLOCK_FEATURES] = 0
    assert (index.nearest(reads, EFFORT).groups == wanted[:, None]).any(axis=1).mean() > 0.96


@given(seed=SEEDS)
def test_differences_are_told_apart_by_kind_and_by_who_shares_them(seed):
    codes = np.random.default_rng(seed).integers(MISSING + 1, size=(4, PROFILE_LENGTH), dtype=np.uint8)
    (read, own, rival, _), third = codes % 4, np.arange(PROFILE_LENGTH) % 3 == 0
    shared = (codes[0] < DOUBT) & (codes[1] < MISSING)
    differing, like = shared & (read != own), (codes < MISSING) & (codes % 4 == read)
    kinds = [differing & (read // 2 ^ own // 2 == kind) & where for where in (third, ~third) for kind in (0, 1)]
    kinds += [differing & (like[2] | like[3]), differing & like[2]]
    kinds.append(shared & (read == own) & (codes[2] < MISSING) & (read != rival))
    hits, packed = np.array([[3, 1, 2, NONE]], np.int32), pack(codes)
    rates = differences(packed[:1], packed, hits, np.array([1]), np.array([2]))[0]
    assert rates == pytest.approx(np.sum(kinds, axis=1) / (shared.sum() + 1))


@given(seed=SEEDS)
def test_closeness_to_centres_follows_the_cosine_over_each_reads_blocks(seed):
    rng = np.random.default_rng(seed)
    covered = np.pad(np.repeat(rng.random((5, BLOCKS)) < 0.7, BLOCK_FEATURES, axis=1), ((0, 0), (0, 6)))
    reads = ((2 * rng.integers(-64, 64, (5, 256)) + 1) * covered).astype(np.int8)
    centres = rng.integers(-120, 121, (9, 256), np.int8)
    expected = (reads // 2 / 1) @ centres.T / np.sqrt(covered @ np.square(centres.T / 1))
    closeness, numbers = np.divmod(Centres(centres).closeness(reads), MOST_LISTS)
    assert (numbers == np.arange(9)).all()
    assert closeness / 64 == pytest.approx(expected, abs=0.05)


@given(batches=st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=8), max_size=6))
def test_a_repeat_gets_its_own_row_and_is_worked_out_once(batches):
    repeats, worked_out = Repeats(), []
    for batch in map(np.array, batches):

        def work_out(some, batch=batch):
            worked_out.extend(batch[some])
            return NamedColumns(("once", "twice"), np.float32(batch[some, None] * [1, 2]))

        found = repeats.columns(np.uint64(batch[:, None, None] * [1, 1]), batch >= 0, work_out)
        assert found.pick("once", "twice").tolist() == (batch[:, None] * [1, 2]).tolist()
    assert len(worked_out) == len(set(worked_out))
