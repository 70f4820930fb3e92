"""Exact sequences among close relatives."""

import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.barcodes import barcode_of, default_classifier, lineage_of
from support.runs import FORWARD, REVERSE, turned
from support.survey import (
    Surveyed,
    amplicon,
    bee,
    clean_reads_of,
    fly,
    mixed,
    reads_of,
    sequenced,
    stranger,
    survey,
    variant,
)
from taxastream.classify.classifier import Classifier
from taxastream.cluster.assign import MOST_HELD
from taxastream.references.build import add_sequences
from taxastream.references.simulate import ADAPTER
from taxastream.survey.watchlist import Watchlist

SISTER = (*lineage_of("Drosophila suzukii")[:-1], "Drosophila soror")
FAR_APART = (10, 45, 80, 115, 150, 185)  # codons


def about(counts, rel=0.15):
    return {sequence: pytest.approx(reads, rel=rel) for sequence, reads in counts.items()}


@pytest.fixture(scope="module")
def with_sister():
    """A classifier that also knows a species six bases from the fly."""
    known = default_classifier()
    added = [(lineage_of("Drosophila suzukii"), fly()), (SISTER, variant(fly(), *FAR_APART))]
    return Classifier(known.model, add_sequences(known.library, added, known.model))


@pytest.mark.parametrize(
    ("make", "codons", "counts"),
    [
        (clean_reads_of, (100,), (400, 20)),
        (clean_reads_of, (100,), (15, 14)),
        (clean_reads_of, (100, 101), (400, 40)),
        (reads_of, (100,), (400, 80)),
        (reads_of, (50, 100), (400, 20)),
        (lambda *given: reads_of(*given, error=0.06), (30, 100, 170), (400, 20)),
        (lambda *given: reads_of(*given, error=0.1), FAR_APART, (40, 39)),
    ],
)
def test_haplotypes_of_one_animal_are_one_row_and_two_sequences(make, codons, counts):
    truth = dict(zip((stranger(), variant(stranger(), *codons)), counts, strict=True))
    result = survey(mixed(*(make(*each) for each in truth.items())))
    assert result.haplotypes == about(truth)
    assert [taxon.otu.reads for taxon in result.taxa] == [pytest.approx(sum(counts), rel=0.03)]
    assert [alert.level for alert in result.alerts].count("confirmed") == 1


def test_a_rarer_sister_species_has_its_own_row_and_its_alert_before_the_run_ends(with_sister):
    watchlist = Watchlist(with_sister.taxonomy, set(with_sister.taxonomy.find(SISTER[-1])))
    run = Surveyed(with_sister, watchlist).add(mixed(reads_of(fly(), 1000), reads_of(variant(fly(), *FAR_APART), 100)))
    [live] = run.alerts
    assert (live.level, live.watched) == ("confirmed", [SISTER[-1]])
    rows = [(each.otu.barcode.lineage[-1], each.otu.reads) for each in run.finish().taxa]
    assert rows == [("Drosophila suzukii", pytest.approx(1000, abs=5)), (SISTER[-1], pytest.approx(100, abs=5))]
    assert [alert.id for alert in run.alerts] == [live.id]
    assert len({each.otu_id for each in run.taxa}) == 2


def test_rows_keep_their_ids_when_the_rarer_species_becomes_the_commoner(with_sister):
    run = Surveyed(with_sister).add(mixed(reads_of(fly(), 100), reads_of(variant(fly(), *FAR_APART), 30)))
    before = {each.otu.barcode.lineage[-1]: each.otu.taxon_id for each in run.taxa}
    run.add(reads_of(variant(fly(), *FAR_APART), 400, seed=1)).finish()
    assert [(each.otu.barcode.lineage[-1], each.otu.taxon_id) for each in run.taxa] == list(before.items())[::-1]


def test_a_sister_in_another_sample_is_no_source_of_cross_talk(with_sister):
    result = survey(
        mixed(clean_reads_of(fly(), 2000, sample="a"), clean_reads_of(variant(fly(), *FAR_APART), 20, sample="b")),
        with_sister,
    )
    assert result.statuses == ["known", "known"]


def test_a_tag_jump_of_one_haplotype_leaves_the_row_of_another():
    own, jumped = variant(fly(), 50, 100), fly()
    groups = (
        clean_reads_of(*each, sample=name) for *each, name in ((jumped, 3000, "a"), (jumped, 40, "b"), (own, 30, "b"))
    )
    _, row = survey(mixed(*groups)).taxa
    assert (row.status, [barcode.sequence for barcode, _ in row.haplotypes]) == ("known", [own])


def test_many_haplotypes_of_one_animal():
    truth = {fly(): 600} | {variant(fly(), *range(20 + 9 * at, 210, 60)[: 1 + at % 3]): 50 for at in range(10)}
    groups = (clean_reads_of(*each, seed=seed) for seed, each in enumerate(truth.items()))
    assert survey(mixed(*groups)).haplotypes == about(truth)


@pytest.mark.parametrize("options", [{}, {"error": 0.003, "indel_share": 0}], ids=["nanopore", "Illumina"])
def test_a_chimera_of_two_haplotypes_is_none(options):
    one, other = fly(), variant(fly(), *FAR_APART)
    templates = [one] * 300 + [other] * 250 + [one[:300] + other[300:]] * 40
    assert survey(mixed(sequenced(list(map(amplicon, templates)), **options))).haplotypes.keys() == {one, other}


def test_a_chimera_that_has_only_the_last_bases_of_another_animal_is_no_haplotype():
    chimera = fly()[:640] + bee()[640:]
    assert chimera != fly()
    result = survey(mixed(clean_reads_of(fly(), 500), clean_reads_of(bee(), 400), clean_reads_of(chimera, 30)))
    assert result.haplotypes.keys() == {fly(), bee()}


def test_errors_that_half_of_one_strand_shares_are_no_haplotype():
    rng, wrong = random.Random(0), variant(fly(), *FAR_APART)
    forward = ("".join(map(rng.choice, zip(fly(), wrong, strict=True))) for _ in range(500))
    templates = [*map(amplicon, forward), *[turned(amplicon(fly()))] * 500]
    assert survey(mixed(sequenced(templates, either_strand=False))).haplotypes.keys() == {fly()}


def test_reads_that_are_given_six_times_show_no_haplotype():
    assert survey(mixed(reads_of(fly(), 60) * 6)).haplotypes == about({fly(): 360})


def test_a_base_that_the_reads_leave_in_doubt_is_an_n():
    reads = mixed(
        *(
            reads_of(each, 7, error=0.05, either_strand=False, seed=seed)
            for seed, each in enumerate((fly(), variant(fly(), 100)))
        )
    )
    assert survey(reads).sequences == [fly()[:303] + "N" + fly()[304:]]


def test_a_pseudogene_within_two_percent_has_its_own_row_and_is_no_haplotype():
    copy = variant(fly(), 30, 170)[:301] + "TAA" + fly()[304:]
    result = survey(mixed(clean_reads_of(fly(), 400), clean_reads_of(copy, 40)))
    assert (result.statuses, list(result.haplotypes)) == (["known", "artefact"], [fly()])


def test_a_haplotype_has_its_own_indel():
    shorter = variant(fly(), 30, 170)[:301] + variant(fly(), 30, 170)[304:]
    truth = {fly(): 400, shorter: 40}
    assert survey(mixed(*(clean_reads_of(*each) for each in truth.items()))).haplotypes == about(truth)


def test_fragments_show_haplotypes_in_their_proportion():
    rng, truth = random.Random(0), {fly(): 600, variant(fly(), 20, 40, 60): 300}
    wholes = [FORWARD + barcode + turned(REVERSE) for barcode, reads in truth.items() for _ in range(reads)]
    cuts = ((whole, rng.randrange(120, 580)) for whole in wholes)
    reads = sequenced([ADAPTER + (whole[cut:] if cut % 2 else turned(whole[:cut])) for whole, cut in cuts])
    assert survey(mixed(reads)).haplotypes == about(truth)


@pytest.mark.parametrize("order", ["mixed", "late", "early"])
def test_all_reads_count_though_few_are_held(order):
    barcode = barcode_of("Vanessa cardui")[345:]
    truth = {barcode: 3 * MOST_HELD, variant(barcode, 10, 30, 50, 70): 40}
    common, rare = (clean_reads_of(*each) for each in truth.items())
    run = Surveyed().add({"mixed": mixed(common, rare), "late": common + rare, "early": rare + common}[order])
    assert run.clusters.clusters("pond")[0]["held"].sum() < MOST_HELD
    assert run.finish().haplotypes == about(truth, rel=0.05)


@pytest.fixture(scope="module")
def deep():
    reads = mixed(clean_reads_of(fly()[345:], MOST_HELD + 300), clean_reads_of(variant(fly(), 150)[345:], 300))
    return reads, survey(reads)


@settings(max_examples=3)
@given(st.integers(100, 2000), st.integers(1, MOST_HELD))
def test_haplotypes_depend_on_neither_batches_nor_restarts(deep, size, stop):
    reads, whole = deep
    run = Surveyed().add(reads[:stop], size).finish()
    run.reopen()
    run.add(reads[stop:], size).finish()
    assert [replace(each, links=()) for each in run.taxa] == whole.taxa
    assert len(whole.haplotypes) == 2
