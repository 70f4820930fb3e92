"""The pairwise aligner and what is built on it, held to plain statements of their answers."""

import edlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.runs import dna
from taxastream.align.alignment import END, START
from taxastream.align.pairwise import EDITS, KIND, READ_START, Texts, align_pairs, rebuilt
from taxastream.base.shares import apportioned
from taxastream.cluster.differences import Differences
from taxastream.cluster.error_rates import RATES, learn_spread
from taxastream.cluster.variants import count_bases
from taxastream.sequence.alphabet import DOUBT, encode

SEEDS, FIRST = st.integers(0, 2**32), np.zeros(1, np.int64)


def noisy(sequence, rate, seed):
    """Errors of every kind, but none in the outer bases."""
    rng = np.random.default_rng(seed)
    kinds = (
        rng.choice([base, "", base + "ACGT"[rng.integers(4)], "acgtN"[rng.integers(5)]], p=[1 - rate, *[rate / 3] * 3])
        for base in sequence[20:-20]
    )
    return sequence[:20] + "".join(kinds) + sequence[-20:]


def aligned(read, reference, clip=False):
    [alignment], edits = align_pairs(Texts.of([read]), FIRST, Texts.of([reference]), clip)
    return alignment, edits


@given(SEEDS, st.sampled_from([0, 0.01, 0.05, 0.15]), st.integers(0, 200), st.integers(100, 450))
def test_an_alignment_has_the_fewest_edits_and_gives_the_read_back(seed, rate, start, length):
    reference = dna(658, seed)
    read = noisy(reference[start : start + length], rate, seed)
    alignment, edits = aligned(read, reference)
    assert alignment.tolist() == [start, start + length, 0, edlib.align(read.upper(), reference, "HW")["editDistance"]]
    assert rebuilt(reference, alignment[None, :2].copy(), alignment[EDITS, None], edits).text(0).upper() == read.upper()


@given(SEEDS, st.integers(25, 70))
def test_an_adapter_is_clipped_and_an_overhang_is_free(seed, length):
    reference, adapter = dna(400, seed), dna(length, seed + 1)
    alignment, edits = aligned(adapter + reference[150:] + adapter, reference, clip=True)
    assert (alignment[START], alignment[END], len(edits)) == (pytest.approx(150, abs=12), 400, pytest.approx(0, abs=3))
    assert aligned(adapter + reference, reference)[0][[START, READ_START, EDITS]].tolist() == [0, length, 0]


def test_a_read_of_something_else_is_not_aligned():
    assert aligned(dna(300, 1), dna(300, 2))[0].tolist() == [0, 0, 0, 0]


def test_two_neighbouring_substitutions_are_not_taken_for_a_shift():
    left, right = dna(50, 1), dna(50, 2)
    _, edits = aligned(left + "GACTTCA" + right, left + "GATCTCA" + right)
    assert (edits & KIND).tolist() == encode("CT").tolist()


@given(SEEDS)
def test_differences_from_another_barcode_are_of_the_same_reads(seed):
    barcode = dna(300, seed)
    reads, rows = [noisy(barcode, 0.02, seed + at) for at in range(5)], FIRST.repeat(5)
    differences = Differences.of(Texts.of(reads), rows, rows > 0, Texts.of([barcode]).only(rows))
    other = noisy(barcode, 0.01, seed).upper()
    texts = differences.moved(barcode, other).texts(other)
    assert [texts.text(at).upper() for at in range(5)] == [read.upper() for read in reads]


def test_a_base_of_low_quality_or_beside_an_indel_is_no_observation():
    barcode = dna(40, 1) + "GCAAAATC" + dna(40, 2)
    read = barcode[:10] + {"A": "c"}.get(barcode[10], "a") + barcode[11:43] + barcode[44:]
    [row] = Differences.of(Texts.of([read]), FIRST, FIRST > 0, Texts.of([barcode])).matrix(barcode)
    assert np.flatnonzero(row >= DOUBT).tolist() == [10, *range(41, 47)]


@given(SEEDS)
def test_bases_are_counted_by_strand(seed):
    rng = np.random.default_rng(seed)
    matrix, (reverse, rows) = rng.integers(0, 12, (30, 70), np.uint8), rng.random((2, 30)) < 0.5
    expected = [[(matrix[rows & (reverse == strand)] == base).sum(axis=0) for base in range(4)] for strand in (0, 1)]
    assert count_bases(matrix, reverse, rows).tolist() == np.array(expected).tolist()


@pytest.mark.parametrize(("width", "tail"), [(0, (0, 1e-6)), (1.5, (0.01, 0.08))])
def test_the_learned_spread_has_a_tail_only_where_the_errors_do(width, tail):
    rng, depths = np.random.default_rng(0), np.full(2000, 400)
    weights = learn_spread(rng.binomial(depths, np.minimum(0.003 * rng.lognormal(0, width, 2000), 0.9)), depths)
    assert tail[0] <= weights[RATES > 0.04].sum() <= tail[1]


@given(st.integers(0, 10**9), st.lists(st.integers(0, 10**6), min_size=1, max_size=9))
def test_shares_add_up(total, weights):
    shares = apportioned(total, weights)
    assert sum(shares) == total
    assert shares[1:] == pytest.approx([total * each / max(sum(weights), 1) for each in weights[1:]], abs=1)
