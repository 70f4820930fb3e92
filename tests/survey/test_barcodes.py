"""What is delivered as a barcode: its ends, its reading frame, its name, its OTU id; and nuclear copies."""

import random
import re
from itertools import permutations

import pytest
from Bio.Seq import translate

from support.barcodes import ANIMALS, barcode_of
from support.runs import dna, put, table, turned
from support.survey import (
    Surveyed,
    clean_reads_of,
    fastq_of,
    fly,
    mixed,
    reads_of,
    relative,
    sequenced,
    stranger,
    survey,
    variant,
)
from taxastream.cli.main import main

INSERT = slice(105, 292)  # at no listed primer
BARCODES = [barcode_of(name) for name in (*ANIMALS, "Gadus morhua", "Popillia japonica", "Halyomorpha halys")]
FORWARD_SITE, REVERSE_SITE = fly()[INSERT.start - 23 : INSERT.start], fly()[INSERT.stop : INSERT.stop + 21]


def amplicons(barcode, count, degenerate=False):
    """With unlisted primers and spacers. A degenerate primer has either of two bases at each third position."""
    rng = random.Random(barcode)

    def primer(site, first):
        return variant("NNN"[first:] + site, *(at for at in range(6) if degenerate and rng.random() < 0.5))[3 - first :]

    def spacer():
        return dna(rng.randrange(5), rng.random())

    return [
        spacer() + primer(FORWARD_SITE, 2) + barcode[INSERT] + primer(REVERSE_SITE, 2) + spacer() for _ in range(count)
    ]


@pytest.mark.parametrize("degenerate", [False, True])
@pytest.mark.parametrize("options", [{}, {"error": 0.003, "indel_share": 0}], ids=["nanopore", "Illumina"])
def test_primers_that_are_on_no_list_are_cut_off(degenerate, options):
    templates = [each for barcode in BARCODES for each in amplicons(barcode, 40, degenerate)]
    result = survey(mixed(sequenced(templates, **options)))
    assert result.haplotypes == {barcode[INSERT]: pytest.approx(40, abs=3) for barcode in BARCODES}


def test_reads_without_primers_lose_nothing():
    result = survey(mixed(*(clean_reads_of(barcode[INSERT], 30) for barcode in BARCODES)))
    assert result.haplotypes.keys() == {barcode[INSERT] for barcode in BARCODES}


@pytest.mark.parametrize("row", ["pond,{},{}", ",{},{}\npond"], ids=["of the sample", "of all"])
def test_the_sheets_primers_are_cut_off_even_a_lone_animal_and_its_reads(tmp_path, row):
    header = "sample,forward_primer,reverse_primer\n"
    sheet = put(tmp_path / "sheet.csv", header + row.format(FORWARD_SITE, turned(REVERSE_SITE)))
    for name, templates in {"raw": amplicons(BARCODES[1], 30), "trimmed": [BARCODES[1][INSERT]] * 30}.items():
        reads = put(tmp_path / name / "pond.fastq", fastq_of(sequenced(templates, error=1e-4, indel_share=0)))
        assert main(["classify", str(reads), "-o", str(tmp_path / name / "out"), f"--samples={sheet}"]) == 0
        assert [each["sequence"] for each in table(tmp_path / name / "out/haplotypes.tsv")] == [BARCODES[1][INSERT]]
    raw, trimmed = (
        [each["similarity"] for each in table(tmp_path / name / "out/reads.tsv")] for name in ("raw", "trimmed")
    )
    assert max(set(raw), key=raw.count) == max(set(trimmed), key=trimmed.count)


@pytest.mark.parametrize(
    "barcode",
    [dna(30, "gene start") + "CATAAAGATATTAG" + fly()[:614], dna(50, "odd start") + fly()[50:]],
    ids=["it starts before the Folmer region", "its start is unlike COI"],
)
def test_a_barcode_is_all_that_lies_between_the_primers(barcode):
    assert survey(reads_of(barcode, 40)).sequences == [barcode]


def stops(sequence):
    return translate(sequence[1:][: (len(sequence) - 1) // 3 * 3], 5).count("*")


def test_a_lost_base_that_no_read_has_is_an_n():
    at = next(at for at in range(200, 500) if not re.search(r"(.)\1", stranger()[at - 2 : at + 3]))
    lost = stranger()[:at] + stranger()[at + 1 :]
    disputed = lost[: at + 1] + lost[at + 1].translate(str.maketrans("ACGT", "CATG")) + lost[at + 2 :]
    [row] = survey(mixed(reads_of(lost, 7, error=0.04), reads_of(disputed, 6, error=0.04, seed=1))).taxa
    assert stops(lost) > 0
    assert (len(row.otu.barcode.sequence), stops(row.otu.barcode.sequence), row.flags) == (658, 0, [])
    assert "N" in row.otu.barcode.sequence


@pytest.mark.parametrize("seed", range(4))
def test_what_is_delivered_of_few_noisy_reads_translates_or_is_flagged(seed):
    groups = (reads_of(stranger(at), 3 + at % 3, error=0.12, seed=seed, sample=f"well {at}") for at in range(20))
    rows = [each for each in survey(mixed(*groups)).taxa if each.otu.barcode.status.is_animal]
    broken = [each for each in rows if min(stops("NN"[:shift] + each.otu.barcode.sequence) for shift in range(3))]
    assert len(rows) > 5
    assert all({"untranslatable", "pseudogene"} & set(each.flags) for each in broken)


def test_one_sequence_has_one_name_whatever_its_reads():
    for barcode in (relative(fly(), distance, seed=3) for distance in (0.02, 0.03, 0.05, 0.08)):
        groups = (reads_of(barcode, 3 + at % 4 + 60 * (at == 0), seed=at, sample=f"well {at}") for at in range(12))
        same = [each.otu.barcode for each in survey(mixed(*groups)).taxa if each.otu.barcode.sequence == barcode]
        assert len({each.aligned for each in same}) > 1  # the reads left different bases in doubt
        assert len({(each.status, each.lineage, each.novelty, each.nearest, each.surprise) for each in same}) == 1


def test_otu_ids_part_a_chain_of_barcodes_into_the_same_groups_in_any_order():
    chain = {"a": stranger(), "b": variant(stranger(), *range(5, 200, 22))}
    chain["c"] = variant(chain["b"], *range(16, 210, 22))
    reads = {name: clean_reads_of(barcode, 30, sample=name) for name, barcode in chain.items()}
    parts = set()
    for order in permutations(chain):
        taxa = survey([read for name in order for read in reads[name]]).taxa
        ids = {each.otu.taxon_id: each.otu_id for each in taxa}
        assert all(ids[otu_id] == otu_id for otu_id in ids.values())
        parts.add(frozenset(frozenset(each.otu.sample for each in taxa if each.otu_id == one) for one in ids.values()))
    assert len(parts) == 1


def run_of(copy, counts):
    samples = {f"trap {at}": pair for at, pair in enumerate(counts)}
    pairs = (
        (name, barcode, reads)
        for name, pair in samples.items()
        for barcode, reads in zip((fly(), copy), pair, strict=True)
    )
    return [read for name, barcode, reads in pairs if reads for read in clean_reads_of(barcode, reads, sample=name)]


@pytest.fixture(scope="module")
def copy():
    """As sound as a barcode, and novel."""
    return variant(fly(), *range(4, 215, 7))


@pytest.mark.parametrize("arrange", [mixed, list])
def test_a_rare_sequence_that_keeps_to_one_taxon_is_a_likely_nuclear_copy(copy, arrange):
    result = survey(arrange(run_of(copy, [(1500, 30), (2500, 50), (2000, 40)])))
    assert [each.flags for each in result.taxa if each.otu.barcode.sequence == copy] == [["nuclear_copy"]] * 3
    assert {event.level for event in result.events} == {"provisional"}
    assert all("may be a nuclear copy" in alert.summary for alert in result.alerts)


@pytest.mark.parametrize(
    "counts", [[(1500, 30)], [(1500, 30), (2500, 50), (2000, 0)], [(1500, 30), (0, 50)], [(2500, 30), (600, 55)]]
)
def test_a_rare_relative_that_goes_its_own_way_is_confirmed(copy, counts):
    result = survey(mixed(run_of(copy, counts)))
    assert {alert.level for alert in result.alerts} == {"confirmed"}


def test_a_rare_relative_waits_for_other_samples_or_the_end(copy):
    run = Surveyed().add(mixed(run_of(copy, [(1500, 30)])))
    assert [alert.level for alert in run.alerts] == ["provisional"]
    assert [alert.level for alert in run.finish().alerts] == ["confirmed"]
