"""Kinds of reads that have broken other tools."""

import random
import re

import dnaio
import pytest
from Bio.Data import CodonTable

from support.barcodes import barcode_of
from support.runs import FORWARD, REVERSE, dna, turned
from support.survey import amplicon, bee, fly, mixed, reads_of, relative, sequenced, stranger, survey
from taxastream.references.simulate import ADAPTER
from taxastream.sequence import coi


def with_codon(barcode, number, codon):
    return barcode[: 1 + 3 * number] + codon + barcode[4 + 3 * number :]


def plain_place(barcode):
    """A position in the middle with no run of three bases near it."""
    return next(at for at in range(200, 600) if not re.search(r"(.)\1\1", barcode[at - 10 : at + 10]))


def test_reads_of_both_strands_are_one_taxon_on_the_forward_strand():
    result = survey(sequenced([fly()] * 40))
    assert result.sequences == [fly()]
    assert result.taxa[0].otu.reads == 40


@pytest.mark.parametrize("barcode", [slice(None), slice(30, 640)], ids=["whole", "shorter than the frame"])
def test_adapters_tags_and_primers_are_not_in_the_consensus(barcode):
    result = survey(reads_of(fly()[barcode], 40))
    assert result.sequences == [fly()[barcode]]
    assert result.taxa[0].otu.barcode.lineage[-1] == "Drosophila suzukii"


@pytest.mark.parametrize(
    ("forward", "reverse", "window"),
    [
        ("GGAACAGGTTGAACTGTTTATCCTCC", "TAAACTTCTGGATGTCCAAAAAATCA", slice(345, 658)),
        ("GGAACAGGTTGAACTGTTTATCCTCC", "GTAATTGCACCAGCTAAAACTGG", slice(345, 550)),
        ("AGATATTGGAACATTATATTTTATTTTTGG", "AACTAATCAATTTCCAAATCCTCC", slice(21, 178)),
    ],
    ids=["Leray", "fwh", "Zeale"],
)
def test_primers_inside_the_frame_are_cut_off_exactly(forward, reverse, window):
    reads = sequenced([forward + fly()[window] + turned(reverse)] * 30, error=0.002, indel_share=0)
    assert survey(reads).sequences == [fly()[window]]


def test_fragments_join_into_one_full_consensus():
    rng, whole = random.Random(0), FORWARD + stranger() + turned(REVERSE)
    cuts = [rng.randrange(250, 460) for _ in range(100)]
    result = survey(sequenced([ADAPTER + (whole[cut:] if cut % 2 else turned(whole[:cut])) for cut in cuts] * 2))
    assert result.sequences == [stranger()]
    assert [alert.level for alert in result.alerts].count("confirmed") == 1


@pytest.mark.parametrize("unread", [slice(225, 434), slice(275, 384), slice(275, 385)])
def test_mates_that_do_not_overlap_keep_their_gap_and_are_no_pseudogene(unread):
    left, right = stranger()[: unread.start], stranger()[unread.stop :]
    result = survey(
        [("pond", FORWARD + relative(left, 0.004, seed) + "N" * 10 + right + turned(REVERSE), "") for seed in range(30)]
    )
    assert result.sequences == [left + "N" * 10 + right]
    assert [(taxon.status, taxon.flags) for taxon in result.taxa] == [("novel", [])]


def test_concatemers_and_fold_backs_count_once_and_are_no_novel_taxon():
    one, other = amplicon(fly()), amplicon(bee())
    odd = [one + one, one + turned(one), one + other, one[:500] + turned(one[:500])] * 30
    result = survey(mixed(reads_of(fly(), 200), reads_of(bee(), 100), sequenced(odd)))
    assert result.sequences == [fly(), bee()]
    assert 400 <= sum(taxon.otu.reads for taxon in result.taxa) <= 420
    assert not result.events


@pytest.mark.parametrize("error", [0.06, 0.14, 0.2])
def test_an_abundant_noisy_species_is_one_taxon(error):
    result = survey(reads_of(fly(), 1500, error=error))
    assert result.statuses == ["known"]
    assert not result.events


@pytest.mark.parametrize(
    ("error", "counts"), [(0.02, (60, 60)), (0.02, (2000, 30)), (0.06, (400, 40)), (0.1, (150, 150))]
)
def test_two_species_three_percent_apart_are_two_taxa(error, counts):
    pair = [stranger(), relative(stranger(), 0.031, seed=5)]
    groups = [
        reads_of(barcode, count, error=error, seed=count + at)
        for at, (barcode, count) in enumerate(zip(pair, counts, strict=True))
    ]
    result = survey(mixed(*groups))
    found = {taxon.otu.barcode.sequence: taxon.otu.reads for taxon in result.taxa}
    assert found == {barcode: pytest.approx(count, rel=0.25) for barcode, count in zip(pair, counts, strict=True)}


def test_a_sister_that_comes_late_is_found():
    sister = relative(stranger(), 0.031, seed=5)
    assert survey(reads_of(stranger(), 500, error=0.06) + reads_of(sister, 60, error=0.06)).sequences == [
        stranger(),
        sister,
    ]


def test_haplotypes_of_one_species_are_one_taxon_with_the_commoner_sequence():
    rarer = relative(stranger(), 0.015, seed=5)
    options = {"error": 0.002, "indel_share": 0}
    result = survey(mixed(reads_of(stranger(), 600, **options), reads_of(rarer, 200, **options)))
    assert result.sequences == [stranger()]
    assert result.taxa[0].otu.reads == 800
    assert len(result.alerts) == 1


def test_tag_jumps_are_flagged_and_raise_no_alert():
    result = survey(
        mixed(
            reads_of(stranger(), 1200, sample="a"),
            reads_of(stranger(), 31, sample="b"),
            reads_of(bee(), 500, sample="b"),
        )
    )
    assert [(taxon.status, taxon.flags) for taxon in result.taxa] == [
        ("novel", []),
        ("known", []),
        ("artefact", ["cross_talk"]),
    ]
    assert {event.sample for event in result.events} == {"a"}


def test_coi_of_other_kingdoms_is_off_target(data):
    with dnaio.open(data / "reference/decoys.fasta.gz") as decoys:
        sequences = [decoy.sequence for decoy in decoys if set(decoy.sequence) <= set("ACGT")]
    chosen = random.Random(0).sample(sequences, 12)
    result = survey(mixed(*(sequenced([relative(each, 0.02)] * 30, error=0.05) for each in chosen)))
    assert set(result.statuses) == {"off_target"}
    assert not result.events


@pytest.mark.parametrize("number", range(10, 210, 18))
def test_a_copy_with_a_stop_codon_is_a_pseudogene(number):
    result = survey(reads_of(with_codon(stranger(), number, "TAA"), 40))
    assert [(taxon.status, taxon.flags) for taxon in result.taxa] == [("artefact", ["pseudogene", "stop_codon"])]
    assert not result.events


def test_aga_is_a_stop_in_a_vertebrate_and_serine_in_an_insect():
    fish = relative(barcode_of("Gadus morhua"), 0.05)
    result = survey(mixed(reads_of(with_codon(fish, 100, "AGA"), 60), reads_of(with_codon(stranger(), 100, "AGA"), 40)))
    assert result.statuses == ["artefact", "novel"]
    assert "genetic code 2" in result.taxa[0].failed[0].detail


def test_the_stop_codons_are_those_of_ncbi_codes():
    for code in {*coi.CODES.values(), coi.VERTEBRATE}:
        assert set(coi.STOPS.get(code, coi.USUAL_STOPS)) == set(CodonTable.unambiguous_dna_by_id[code].stop_codons)


@pytest.mark.parametrize(
    ("names", "code"),
    [("Chordata Mammalia", 2), ("Chordata Ascidiacea", 13), ("Chordata", 5), ("Echinodermata", 9), ("", 5)],
)
def test_a_lineage_has_its_own_genetic_code(names, code):
    assert coi.genetic_code((*names.split(), *[""] * 6)[:6]) == code


@pytest.mark.parametrize("change", ["deletion", "insertion"])
def test_a_copy_with_a_frameshift_is_a_pseudogene(change):
    at = plain_place(stranger())
    copy = stranger()[:at] + (stranger()[at + 1 :] if change == "deletion" else "C" + stranger()[at:])
    result = survey(reads_of(copy, 120))
    assert [(taxon.status, taxon.flags[:2]) for taxon in result.taxa] == [("artefact", ["pseudogene", "frameshift"])]
    assert result.sequences == [copy]
    assert all(alert.level == "withdrawn" for alert in result.alerts)


@pytest.mark.parametrize("share", [0.6, 1.0])
def test_a_homopolymer_slip_is_mended(share):
    at = re.compile(r"(.)\1{4}").search(stranger(), 100).start()
    slipped = stranger()[:at] + stranger()[at + 1 :]
    result = survey(mixed(reads_of(slipped, round(50 * share)), reads_of(stranger(), 50)[round(50 * share) :]))
    assert result.sequences == [stranger()]
    assert [alert.level for alert in result.alerts] == ["confirmed"]


def test_a_chimera_of_two_abundant_taxa_is_flagged():
    result = survey(mixed(reads_of(fly(), 300), reads_of(bee(), 200), reads_of(fly()[:300] + bee()[300:], 40)))
    assert result.statuses == ["known", "known", "artefact"]
    assert "chimera" in result.taxa[2].flags
    assert not result.events


def test_a_chimera_whose_second_parent_is_unseen_is_flagged():
    result = survey(mixed(reads_of(fly(), 300), reads_of(fly()[:400] + bee()[400:], 40)))
    assert result.statuses == ["known", "artefact"]
    assert not result.events


def test_other_dna_and_very_long_reads_make_no_taxon():
    result = survey(sequenced([dna(1500, "16S")] * 40 + [dna(100_000, seed) for seed in range(3)]))
    assert (result.taxa, result.events) == ([], [])


def test_copies_of_a_noisy_read_are_no_taxon():
    result = survey(mixed(reads_of(fly(), 40, error=0.15) * 30))
    assert result.statuses == ["known"]
    assert not result.events
