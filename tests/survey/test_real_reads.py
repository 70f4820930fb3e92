import statistics
from collections import Counter, defaultdict
from itertools import combinations

import dnaio
import edlib
import pytest
from Bio.Seq import translate

import taxastream
from support.references import read_sintax
from support.runs import final_alerts, put, table
from support.survey import mixed, reads_of, survey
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
    assert [sum(apart(sequence, barcode) <= 7 for sequence in sequences) for barcode in abundant] == [1] * 35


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
    assert {row["sequence"] for row in table(tmp_path / "haplotypes.tsv")} >= set(species) - {""}
    alerted = {species.get(alert["consensus"]) for alert in final_alerts(tmp_path).values()}
    assert alerted <= {None, "Phoxinus phoxinus"}  # this minnow is 3.4% from any reference


def apart(first, second):
    """Differences, where an N fits any base."""
    short, long = sorted((first, second), key=len)
    return edlib.align(short, long, "HW", additionalEqualities=[("N", base) for base in "ACGT"])["editDistance"]


def test_flongle_specimens_translate_and_have_one_haplotype(flongle):
    reads, truth = flongle
    taxa = [taxon for taxon in survey(reads).taxa if taxon.otu.sample in truth]
    haplotypes = Counter(taxon.otu.sample for taxon in taxa for _ in taxon.haplotypes)
    assert sum(count > 1 for count in haplotypes.values()) <= 2
    assert len(haplotypes) >= 45
    [lost_a_base] = [taxon for taxon in taxa if taxon.otu.sample == "O89392_MOD01"]
    assert (apart(lost_a_base.otu.barcode.sequence, truth["O89392_MOD01"]), lost_a_base.flags) == (0, [])
    for taxon in taxa:
        assert translates(taxon.otu.barcode.sequence) or {"untranslatable", "pseudogene"} & set(taxon.flags)


def translates(sequence):
    return any("*" not in translate(sequence[at:][: (len(sequence) - at) // 3 * 3], 5) for at in range(3))


@pytest.mark.parametrize("arrange", [mixed, list])
def test_flongle_specimens_a_few_bases_apart_both_come_out_of_a_pool(flongle, arrange):
    reads, truth = flongle
    both = []
    for pair in (pair for pair in combinations(truth, 2) if 3 <= apart(*map(truth.get, pair)) <= 7):
        found = survey(arrange([("pool", bases, "") for name, bases, _ in reads if name in pair])).haplotypes
        nearest = {min(pair, key=lambda name: apart(each, truth[name])) for each in found}
        both.append(len(nearest) == len(found) == 2)
    assert len(both) > 10
    assert statistics.mean(both) >= 0.8


def test_a_barcode_has_one_name_in_all_wells_of_the_bip_plate_and_translates(data, tmp_path):
    folder = data / "reads/r10_bip_specimens"
    assert (
        main(
            ["classify", str(folder / "BAI109_demo.fastq.gz"), "-o", str(tmp_path), f"--samples={folder / 'tags.tsv'}"]
        )
        == 0
    )
    taxa = taxastream.read_run(tmp_path).taxa
    assert len(taxa) <= 160
    assert len({(taxon.consensus, taxon.name) for taxon in taxa}) == len({taxon.consensus for taxon in taxa}) < 140
    broken = [taxon for taxon in taxa if not translates(taxon.consensus) and taxon.status != "off_target"]
    assert len(broken) <= 3
    assert all({"untranslatable", "pseudogene"} & set(taxon.flags) for taxon in broken)


def test_a_bactrocera_has_one_name_from_a_quarter_of_its_reads_and_from_all(data, tmp_path):
    names = defaultdict(set)
    for part, rows in enumerate([slice(None), *(slice(1250 * at, 1250 * (at + 1)) for at in range(4))]):
        for path in (data / "reads/freyr_fwh").glob("*Trap1*"):
            put(tmp_path / str(part) / path.stem, b"".join(each.fastq_bytes() for each in list(records(path))[rows]))
        assert main(["classify", str(tmp_path / str(part)), "-o", str(tmp_path / f"out{part}")]) == 0
        for taxon in taxastream.read_run(tmp_path / f"out{part}").taxa:
            names[taxon.consensus].add((taxon.name, taxon.similarity, part))
    assert max(map(len, names.values())) == 5
    assert all(len({each[:2] for each in named}) == 1 for named in names.values())


def test_urophora_affinis_is_not_hidden_behind_urophora_cardui(data, library):
    barcodes = defaultdict(Counter)
    for record in read_sintax(data / "reference/coi.fasta.gz"):
        if record.lineage[-1] in ("Urophora cardui", "Urophora affinis") and len(record.sequence) == 658:
            barcodes[record.lineage[-1]][record.sequence] += 1
    counts = {"Urophora cardui": 1000, "Urophora affinis": 100}
    reads = mixed(*(reads_of(barcodes[name].most_common(1)[0][0], count) for name, count in counts.items()))
    for classifier in (Classifier.open(library, device="cpu"), None):
        found = {taxon.otu.barcode.lineage[-1]: taxon.otu.reads for taxon in survey(reads, classifier).taxa}
        assert found == pytest.approx(counts, abs=5)


def test_a_record_that_starts_before_the_folmer_region_comes_out_whole(data):
    every = (each for name in ("coi", "world") for each in read_sintax(data / f"reference/{name}.fasta.gz"))
    barcode = next(each.sequence for each in every if each.name.startswith("KY235570"))
    assert survey(reads_of(barcode, 40)).sequences == [barcode]


@pytest.mark.parametrize("sheet", [[], ["--samples", "primers.csv"]], ids=["no sheet", "a sheet"])
def test_reads_with_unlisted_primers_give_what_trimmed_ones_do(data, tmp_path, monkeypatch, sheet):
    monkeypatch.chdir(data / "cases/unlisted_primers")
    found = []
    for name, options in {"trimmed": [], "raw": sheet}.items():
        assert main(["classify", name, "-o", str(tmp_path / name), *options]) == 0
        run = taxastream.read_run(tmp_path / name)
        found.append(({(each.sample, each.sequence, each.species, each.reads) for each in run.haplotypes}, run.alerts))
    assert found[0] == found[1]
    assert len(found[0][0]) == 20
