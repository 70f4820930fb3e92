import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.barcodes import batch_of, default_classifier
from support.runs import FORWARD, turned
from support.survey import fly
from taxastream.forecast.codons import ADDED, UNALIGNED, next_bases, split_aligned, triplets_of
from taxastream.forecast.series import bases_of, series_of

CORNERS = {"A": (0, 0), "C": (0, 1), "G": (1, 1), "T": (1, 0)}


@given(st.text("ACGT", min_size=1, max_size=80))
def test_the_transforms_are_the_standard_ones(sequence):
    point, (a, c, g, t) = np.array([0.5, 0.5]), map(sequence.count, "ACGT")
    for base in sequence:
        point = (point + CORNERS[base]) / 2
    wanted = [" AGCT".index(sequence[-1]), *point, a + g - c - t, a + c - g - t, a + t - g - c]
    assert series_of(bases_of(sequence)[None])[0, -1] == pytest.approx(wanted, abs=1e-6)


@given(st.text("ACGT", min_size=3, max_size=3), st.integers(0, 99))
def test_the_next_bases_multiply_to_the_codon(codon, seed):
    expected, bases = np.random.default_rng(seed).dirichlet(np.ones(64), 1), bases_of(codon)
    assert next_bases(expected, bases)[range(3), bases].prod() == pytest.approx(expected[0, triplets_of(bases)[0]])


def triplets_by_number(sequence):
    codons = split_aligned(bases_of(sequence), default_classifier().align(batch_of([sequence])), 0)
    assert sorted(codons.source[codons.source != ADDED]) == list(range(len(sequence)))
    pairs = zip(codons.numbers.tolist(), triplets_of(codons.bases).tolist(), strict=True)
    return {number: triplet for number, triplet in pairs if number != UNALIGNED and triplet < 64}


def share_numbered_right(sequence):
    found, wanted = triplets_by_number(sequence), dict(enumerate(triplets_of(bases_of(fly()[1:])).tolist(), 1))
    return np.mean([wanted.get(number) == triplet for number, triplet in found.items()])


@given(st.integers(0, 300), st.integers(0, 5), st.booleans())
def test_each_codon_has_its_number_from_any_start_on_either_strand(start, lead, reverse):
    sequence = FORWARD[:lead] + fly()[start:]
    assert share_numbered_right(turned(sequence) if reverse else sequence) > 0.98


@pytest.mark.parametrize("gap", range(100, 103))
def test_the_reading_frame_is_taken_up_again_after_unread_bases(gap):
    assert share_numbered_right(fly()[:250] + "N" * 10 + fly()[250 + gap :]) > 0.98


def test_a_lost_codon_moves_no_other_and_a_lost_base_moves_all_on_one_side():
    assert share_numbered_right(fly()[:400] + fly()[403:]) > 0.97
    assert 0.55 < share_numbered_right(fly()[:400] + fly()[401:]) < 0.65
