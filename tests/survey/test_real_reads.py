import statistics
from collections import Counter

import dnaio
import edlib
import pytest

from support.runs import final_alerts, table
from support.survey import survey
from taxastream.classify.classifier import Classifier
from taxastream.cli.main import main

FISH = ["Gadus morhua", "Melanogrammus aeglefinus", "Merlangius merlangus"]


def identity(first, second):
    short, long = sorted((first, second), key=len)
    return 100 - 100 * edlib.align(short, long, "HW")["editDistance"] / len(short)


def records(*paths):
    for path in paths:
        with dnaio.open(path) as file:
            yield from file


def pooled(*paths):
    return [("pool", record.sequence, record.qualities) for record in records(*paths)]


@pytest.fixture
def fish(data):
    return sorted((data / "reads/r9_fish_3species_trimmed").glob("*.fastq.gz"))


@pytest.fixture
def flongle(data):
    """The reads of each specimen, and the barcodes that are known."""
    folder = data / "reads/flongle_ontbarcoder_diptera"
    specimen = {row["read_id"]: row["specimen"] for row in table(folder / "truth_reads.tsv")}
    reads = [(specimen[record.id], record.sequence, "") for record in records(folder / "reads.fasta.gz")]
    return reads, {record.id: record.sequence.upper() for record in records(folder / "truth_sanger.fasta")}


def test_noisy_reads_of_known_fish_raise_no_alert(fish, library, tmp_path):
    assert main(["classify", *map(str, fish), "-o", str(tmp_path), "--library", str(library)]) == 0
    assert [row["species"] for row in table(tmp_path / "taxa.tsv")] == FISH
    assert (tmp_path / "alerts.jsonl").read_text() == ""


def test_each_sample_raises_one_alert_where_the_library_lacks_its_family(fish, library_without_gadidae, tmp_path):
    assert main(["classify", *map(str, fish), "-o", str(tmp_path), "--library", str(library_without_gadidae)]) == 0
    alerts = final_alerts(tmp_path).values()
    assert sorted((alert["sample"], alert["level"]) for alert in alerts) == [
        (f"sample_{tag}", "confirmed") for tag in ("c1", "h1", "w1")
    ]
    consensus = {record.id: record.sequence for record in records(tmp_path / "consensus.fasta")}
    assert consensus == {alert["taxon_id"]: alert["consensus"] for alert in alerts}


@pytest.mark.parametrize("shuffled", [False, True])
def test_pooled_fish_are_three_taxa_and_no_alert(fish, library, shuffled):
    reads = pooled(*fish)
    reads = sorted(reads, key=lambda read: read[2][50:]) if shuffled else reads
    for classifier in (Classifier.open(library, device="cpu"), None):
        result = survey(reads, classifier)
        assert sorted(taxon.otu.barcode.lineage[-1] for taxon in result.taxa) == FISH
        assert not result.events


def test_reads_that_are_not_coi_raise_no_alert(data, tmp_path):
    assert main(["classify", str(data / "reads/offtarget"), "-o", str(tmp_path)]) == 0
    assert table(tmp_path / "taxa.tsv") == []
    assert (tmp_path / "alerts.jsonl").read_text() == ""


def test_protists_and_fungi_of_a_water_sample_raise_no_alert(data):
    result = survey(pooled(data / "reads/r9_msi_leray/s1.fastq.gz"))
    assert result.statuses.count("off_target") > 10
    assert not [alert for alert in result.alerts if alert.level == "confirmed"]


def test_flongle_specimens_match_their_reference_barcodes(flongle):
    reads, truth = flongle
    commonest = {taxon.otu.sample: taxon.otu.barcode.sequence for taxon in reversed(survey(reads).taxa)}
    assert statistics.median(identity(commonest[name], barcode) for name, barcode in truth.items()) >= 99.8


def test_each_barcode_of_pooled_flongle_reads_comes_out_once(flongle):
    reads, truth = flongle
    counts = Counter(specimen for specimen, _, _ in reads)
    sequences = survey([("pool", bases, "") for _, bases, _ in reads]).sequences
    abundant = [barcode for name, barcode in truth.items() if counts[name] >= 25]
    assert [sum(identity(sequence, barcode) >= 99 for sequence in sequences) for barcode in abundant] == [1] * 35


def test_rapid_kit_fragments_join_into_one_full_barcode(data):
    folder = data / "reads/r10_rapid_drosophila"
    [genome] = records(folder / "truth_reference.fasta")
    result = survey(pooled(folder / "barcode01.fastq.gz"))
    flies = [sequence for sequence in result.sequences if identity(sequence, genome.sequence) > 90]
    assert [(len(sequence), identity(sequence, genome.sequence)) for sequence in flies] == [(658, 100)]
    assert not result.events


def test_no_mock_species_that_the_reference_has_raises_an_alert(data, tmp_path):
    folder = data / "reads/vtam_mfzr"
    reads = map(str, sorted(folder.glob("*.gz")))
    assert main(["classify", *reads, "-o", str(tmp_path), f"--samples={folder / 'sample_sheet.csv'}"]) == 0
    species = {row["expected_asv"]: row["expected_species"] for row in table(folder / "truth.tsv")}
    assert {record.sequence for record in records(tmp_path / "consensus.fasta")} >= set(species) - {""}
    alerted = {species.get(alert["consensus"]) for alert in final_alerts(tmp_path).values()}
    assert alerted <= {None, "Phoxinus phoxinus"}  # this minnow is 3.4% from any reference
