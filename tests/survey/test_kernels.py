"""The kernels, held to plain statements of their answers."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from support.runs import dna
from taxastream.cluster.assign import BIN, BINS, deepen, distances
from taxastream.cluster.consensus import _poa
from taxastream.cluster.frameshifts import Edit, edited
from taxastream.cluster.pileup import GAP, KeptRead, Pileup
from taxastream.sequence.alphabet import DOUBT, MISSING
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream.sequence.planes import pack

SEEDS = st.integers(0, 2**32)
SWAP = str.maketrans("ACGT", "CATG")


def kept(bases):
    return KeptRead(bases, 0, 0, 0, len(bases), 0.0, False)


@given(SEEDS)
def test_distances_count_mismatches_at_sure_bases(seed):
    codes = np.random.default_rng(seed).integers(0, MISSING + 1, (5, PROFILE_LENGTH), np.uint8)
    compared = (codes[0] < DOUBT) & (codes != MISSING)
    expected = [(compared & (codes % 4 != codes[0])).sum(axis=1), compared.sum(axis=1)]
    assert distances(pack(codes[:1]), pack(codes), np.arange(5)).tolist() == np.array(expected).tolist()


@given(st.lists(st.tuples(st.integers(0, 500), st.integers(100, 158)), max_size=60), st.integers(1, 5))
def test_kept_reads_reach_the_wanted_depth_wherever_the_reads_do(spans, wanted):
    depth, middles = np.zeros(BINS, np.int16), np.arange(BINS) * BIN + BIN // 2
    offered = sum((start < middles) & (middles <= start + length) for start, length in spans)
    taken = sum(deepen(depth, start, start + length, wanted) for start, length in spans)
    assert (depth >= np.minimum(offered, wanted)).all()
    assert taken <= wanted * BINS


@given(SEEDS, st.lists(st.tuples(st.integers(15, 280), st.sampled_from(["", *"ACGT"])), max_size=4))
def test_the_majority_of_true_reads_corrects_any_draft(seed, errors):
    truth = dna(300, seed)
    draft = edited(truth, [Edit(*error) for error in errors])
    for _ in range(len(errors)):
        draft = Pileup.of([kept(truth)] * 3, draft).majority()
    assert draft == truth


@given(SEEDS, st.integers(0, 150), st.integers(40, 150))
def test_a_fragment_votes_for_its_own_bases_and_no_others(seed, start, length):
    draft = dna(300, seed)
    pileup = Pileup.of([kept(draft[start : start + length])], draft)
    assert np.flatnonzero(pileup.depth).tolist() == list(range(start, start + length))
    assert not pileup.votes[:, GAP].any()
    assert not pileup.insertions.any()


@given(SEEDS, st.integers(20, 800))
def test_a_draft_from_cut_reads_outvotes_each_reads_own_errors(seed, length):
    barcode, places = dna(length, seed), np.random.default_rng(seed).permutation(range(8, length - 8, 8))
    wrong = [set(places[read::20]) for read in range(4)]
    reads = ["".join(base.translate(SWAP) if at in each else base for at, base in enumerate(barcode)) for each in wrong]
    assert _poa(reads) == barcode
