import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.barcodes import barcode_of, batch_of, default_classifier
from support.needs import PROJECT
from support.runs import FORWARD, REVERSE, dna, turned
from taxastream.align import banded
from taxastream.references.simulate import Noise, sequence_reads
from taxastream.sequence.alphabet import DOUBT, MISSING, encode
from taxastream.sequence.coi import PROFILE_LENGTH


@pytest.fixture(scope="module")
def fly():
    return barcode_of("Drosophila suzukii")


def align(*sequences):
    return default_classifier().align(batch_of(sequences))


def bases_of(codes):
    return "".join("AGCTAGCT-"[code] for code in codes)


def test_primers_and_adapters_stay_out_of_the_alignment(fly):
    read = dna(40, 1) + FORWARD + fly + turned(REVERSE) + dna(25, 2)
    alignment = align(read, turned(read))
    assert alignment.reverse.tolist() == [False, True]
    for codes, (start, end), (first, last) in zip(
        alignment.codes, alignment.read_span, alignment.profile_span, strict=True
    ):
        assert last - first > PROFILE_LENGTH - 4
        assert bases_of(codes[first:last]) == fly[first:last] == read[start:end]


@pytest.mark.parametrize(
    ("outer", "insert"),
    [((319, 658), (345, 658)), ((319, 573), (345, 550)), ((220, 658), (240, 658)), ((0, 202), (21, 178))],
)
def test_primers_inside_the_profile_are_masked(fly, outer, insert):
    codes = align(dna(20, 3) + fly[slice(*outer)] + dna(20, 4)).codes[0]
    covered = np.flatnonzero(codes != MISSING)
    assert covered[0] == insert[0]
    assert insert[1] - 3 <= covered[-1] + 1 <= insert[1]


@given(start=st.integers(0, 500), length=st.integers(150, PROFILE_LENGTH), backwards=st.booleans())
def test_a_fragment_lands_where_it_was_cut(fly, start, length, backwards):
    fragment = fly[start : start + length]
    bases = bases_of(align(turned(fragment) if backwards else fragment).codes[0])
    assert len(bases.strip("-")) > len(fragment) - 90
    assert sum(base not in ("-", true) for base, true in zip(bases, fly, strict=True)) == 0


@given(at=st.integers(60, 600), change=st.sampled_from([-3, -2, -1, 1, 2]))
def test_an_indel_is_counted_and_its_neighbours_doubted(fly, at, change):
    alignment = align(fly[:at] + "C" * change + fly[at - min(change, 0) :])
    codes = alignment.codes[0]
    assert alignment.indel_rate[0] > 0
    assert (codes & DOUBT)[at - 20 : at + 20].any()
    assert ((codes < DOUBT) & (codes != encode(fly))).sum() <= 3


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.2])
def test_noisy_reads_are_aligned_and_their_error_estimated(fly, rate):
    reads = sequence_reads(batch_of([fly] * 200), Noise.even(200, rate), np.random.default_rng(0))
    alignment = default_classifier().align(reads)
    assert alignment.aligned.all()
    assert np.median(np.diff(alignment.profile_span)) > PROFILE_LENGTH * (1 - rate)
    assert np.median(alignment.error) == pytest.approx(rate, rel=0.35)


def test_both_sides_of_a_gap_of_unknown_length_are_aligned(fly):
    read = fly[:230] + "N" * 10 + fly[430:]
    for codes in align("", read, "N" * 12, turned(read), fly).codes[[1, 3]]:
        assert bases_of(codes)[5:-5] == (fly[:230] + "-" * 200 + fly[430:])[5:-5]


def test_a_concatemer_is_used_once(fly):
    alignment = align(fly + dna(80, 5) + turned(fly), fly + dna(80, 5) + fly)
    assert [bases_of(codes)[3:-3] for codes in alignment.codes] == [fly[3:-3]] * 2


def test_other_dna_is_not_aligned():
    others = [dna(length, length) for length in (0, 1, 9, 150, 700, 100_000)] + [
        "A" * 700,
        "AT" * 350,
        "ATT" * 230,
        "N" * 700,
    ]
    assert not align(*others).aligned.any()


@numba.njit
def best_score(bases, counts, diagonals, scores, starts, matrices):
    banded.fill(bases, counts, diagonals, scores, starts, matrices)
    return matrices[0, banded.BEST * banded.BAND :].max()


@given(seed=st.integers(0, 2**32 - 1), start=st.integers(-40, PROFILE_LENGTH))
def test_the_band_scores_as_the_plain_recurrence(fly, seed, start):
    rng, scores = np.random.default_rng(seed), default_classifier().model.profile.scores
    rows = np.delete(np.resize(np.roll(encode(fly), -start), 64), rng.integers(64, size=3))
    rows[rng.integers(len(rows), size=3)] = rng.choice([0, 1, 2, 3, MISSING], 3)
    moves = rng.choice([-banded.MOVE, 0, 0, 0, 0, banded.MOVE], len(rows) + 1)
    diagonals = (start - 16 + np.cumsum(moves)).astype(np.int32)
    costs = {1: 0, 2: banded.DELETION, 3: banded.DOUBLE_DELETION, 4: banded.CODON_DELETION}
    above, context, best = {}, 0, 0
    for base, left in zip(rows.tolist(), (diagonals[:-1] + np.arange(len(rows))).tolist(), strict=True):
        above = {position: score for position, score in above.items() if 0 <= position + 1 - left < banded.BAND}
        best = max([best, *above.values()])
        context, here = (context * 4 + base % 4) % banded.UNKNOWN_ROW, {}
        for position in range(left, left + banded.BAND):
            column = np.clip(position, -1, PROFILE_LENGTH) + banded.PAD
            match = int(scores[banded.UNKNOWN_ROW if base == MISSING else context, column])
            matches = [above.get(position - step, 0) - cost + match for step, cost in costs.items()]
            here[position] = max(0, above.get(position, 0) - banded.INSERTION, *matches)
        above = here
    bases, counts = np.pad([rows, rows], ((0, 0), (banded.LEAD, 0))), np.int32([len(rows), rng.integers(len(rows))])
    diagonals = np.pad([diagonals, diagonals], ((0, 0), (0, 1)))
    room = np.empty_like(diagonals), np.empty((2, (banded.BEST + 1) * banded.BAND), np.int16)
    assert best_score(bases, counts, diagonals, scores.ravel(), *room) == max(best, *above.values())


FUZZ = """
import numpy as np
from support.barcodes import *
from support.runs import turned
rng, fly = np.random.default_rng(0), barcode_of("Drosophila suzukii")
def piece():
    start = rng.integers(658)
    junk = "".join(rng.choice(list("ACGTN"), rng.integers(40)))
    return [fly[start:], fly[:start], turned(fly[start:]), fly[start:start + 30], "N" * 11, junk][rng.integers(6)]
reads = ["".join(piece() for _ in range(rng.integers(5))) for _ in range(4000)]
for qualities in ((), ["5" * len(read) for read in reads]):
    assert len(set(calls_of(batch_of(reads, qualities)).status)) >= 4
"""


@pytest.mark.slow
def test_kernels_stay_within_their_arrays(tmp_path):
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", FUZZ], env={**os.environ, **checked}, cwd=PROJECT / "tests", check=True)
