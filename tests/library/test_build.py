import random
from collections import Counter

import numpy as np
import pytest

from support.barcodes import ANIMALS, barcode_of, batch_of, calls_of, lineage_of, said, sintax
from support.runs import dna, put, table, taxastream, turned
from taxastream.base.errors import InputError, SettingError
from taxastream.classify.classifier import Classifier
from taxastream.references.build import build_library
from taxastream.references.formats.labels import label_of_list
from taxastream.references.report import write_report
from taxastream.references.synthetic import relative_of
from taxastream.sequence.taxonomy import SPECIES, Taxonomy

FLY, BEE = ANIMALS[:2]
SISTER = (*lineage_of(FLY)[:5], "Drosophila altera")


@pytest.fixture
def records():
    rng = np.random.default_rng(0)
    return [
        (lineage_of(name), relative_of(barcode_of(name), 0.002 * copy, rng)) for name in ANIMALS for copy in range(4)
    ]


@pytest.fixture
def build(tmp_path):
    def build(records, decoys=(), name="references.fasta"):
        text = records if isinstance(records, str | bytes) else sintax(records)
        build.built = build_library([put(tmp_path / name, text)], decoys, None, tmp_path / "my.lib")
        build.left_out = Counter(build.built.log.left_out.values())
        return Classifier.open(tmp_path / "my.lib", device="cpu")

    return build


def test_a_small_library_names_its_members_and_no_stranger(build, records):
    classifier = build(records)
    assert [said(barcode_of(name), classifier) for name in ANIMALS] == [("known", name) for name in ANIMALS]
    assert calls_of(batch_of([barcode_of(FLY)]), classifier).identity[0] == 100
    for stranger in ("Drosophila melanogaster", "Popillia japonica", "Salmo trutta"):
        status, name = said(barcode_of(stranger), classifier)
        assert status == "novel"
        assert name in ("", *lineage_of(stranger)[:5])


def test_the_same_records_in_any_order_or_dress_give_the_same_library(build, records):
    clean = build(records).library.version
    assert build(random.Random(0).sample(records, len(records))).library.version == clean
    dressed = [
        (lineage, "--" + turned(sequence).lower()[:300] + "\n" + turned(sequence)[300:] + "..")
        for lineage, sequence in records
    ]
    assert build("\ufeff" + sintax(dressed).replace("\n", "\r\n"), name="saved.fasta.gz").library.version == clean


def test_one_sequence_under_two_species_is_their_common_ancestor(build, records):
    sharing = [(lineage_of(FLY), barcode_of(FLY)), (SISTER, barcode_of(FLY))]
    assert said(barcode_of(FLY), build(sharing + records[4:])) == ("ambiguous", "Drosophila")


def test_one_mislabelled_record_among_right_ones_does_not_win_and_is_listed(build, records, tmp_path):
    wrong = [(lineage_of(FLY), barcode_of(FLY))] * 8 + [(lineage_of(BEE), barcode_of(FLY))]
    assert said(barcode_of(FLY), build(records + wrong)) == ("known", FLY)
    write_report(build.built, tmp_path / "my.lib")
    [row] = table(tmp_path / "my.lib.report/mislabelled.tsv")
    assert (row["record"], row["name"], row["barcode_of"]) == ("r28", BEE, FLY)


def test_an_open_name_keeps_the_ranks_that_are_known(build, records):
    unnamed = [((*SISTER[:5], "Drosophila sp. BOLD:AAA1234"), barcode_of(FLY))] * 3
    assert said(barcode_of(FLY), build(unnamed + records[4:])) == ("ambiguous", "Drosophila")


def test_the_barcode_is_cut_out_and_the_rest_counted(build, records):
    others = [dna(16_000, 1) + barcode_of(FLY) + dna(900, 2), dna(650, 3), "N" * 658, barcode_of(BEE)[360:440]]
    classifier = build(records[4:] + [(lineage_of(FLY), sequence) for sequence in others])
    assert build.left_out == {"not the COI barcode": 2, "too little of the barcode": 1}
    assert said(barcode_of(FLY), classifier) == ("known", FLY)


def test_a_record_that_is_mostly_n_attracts_no_reads(build, records):
    masked = barcode_of(FLY)[:160] + "N" * 498
    assert said(barcode_of(FLY), build([*records[1:], (SISTER, masked)])) == ("known", FLY)


def test_given_decoys_are_screened_out_of_the_references(build, records, tmp_path):
    build(records, [put(tmp_path / "decoys.fasta", f">bee\n{barcode_of(BEE)}\n")])
    assert build.left_out == {"nearly a decoy": 4}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no references"),
        (f">a;tax=p:Chordata;\n{dna(650, 0)}\n", "references.fasta is of another gene"),
        (">a;tax=p:Chordata;\nFLY\n", "no record is a named animal's COI barcode .too little of the barcode: 1"),
    ],
)
def test_bad_references_are_explained_and_the_old_library_stays(build, records, tmp_path, text, message):
    version = build(records).library.version
    with pytest.raises(InputError, match=message):
        build(text.replace("FLY", barcode_of(FLY)[360:440]))
    assert Classifier.open(tmp_path / "my.lib").library.version == version


def test_only_a_library_is_overwritten_or_opened(records, tmp_path):
    references = put(tmp_path / "references.fasta", sintax(records))
    with pytest.raises(SettingError, match="is not a library"):
        build_library([references], [], None, references)
    with pytest.raises(InputError, match="is not a taxastream library"):
        Classifier.open(references)
    with pytest.raises(SettingError, match="there is no library"):
        Classifier.open(tmp_path / "absent")


def test_a_damaged_or_newer_library_is_refused(build, records, tmp_path):
    build(records)
    with np.load(tmp_path / "my.lib") as arrays:
        np.savez(tmp_path / "newer.npz", **{**arrays, "format": 2})
    with pytest.raises(SettingError, match="Upgrade taxastream"):
        Classifier.open(tmp_path / "newer.npz")
    with pytest.raises(InputError, match="damaged"):
        Classifier.open(put(tmp_path / "cut.lib", (tmp_path / "my.lib").read_bytes()[:-100]))


def test_the_command_builds_without_torch(records, tmp_path):
    put(tmp_path / "blocked/torch.py", "raise ImportError('torch is not installed')")
    references = put(tmp_path / "references.fasta", sintax(records))
    result = taxastream(
        "library", "build", references, "-o", tmp_path / "my.lib", env={"PYTHONPATH": str(tmp_path / "blocked")}
    )
    assert result.returncode == 0
    assert "20 records of 5 species, 5 genera and 5 families" in result.stdout


@pytest.mark.parametrize(
    ("written", "species"),
    [
        ("Gadus_morhua", "Gadus morhua"),
        ("GADUS MORHUA", "Gadus morhua"),
        ("morhua", "Gadus morhua"),
        ("Gadus_(Gadus)_morhua_callarias_Linnaeus", "Gadus morhua"),
        *[(name, "") for name in ("Gadus_sp.", "Gadus_cf._morhua", "Gadus", "BOLD:AAA1234", "unknown", "NA", "")],
        ("Gadus_morhua_x_Gadus_ogac", ""),
    ],
)
def test_only_a_binomial_is_a_species(written, species):
    lineage = label_of_list(f"k:Animalia,p:Chordata,g:Gadus,s:{written}").lineage
    assert lineage == ("Chordata", "", "", "", "Gadus", species)


def test_one_name_on_two_branches_is_two_taxa():
    lineages = [("Arthropoda", "", "", "", "Ammophila", ""), ("Annelida", "", "Ammophila", "", "Ammophila", "")]
    taxonomy, taxon_of = Taxonomy.of(lineages)
    assert [taxonomy.lineage(taxon_of[lineage]) for lineage in lineages] == lineages
    assert len(taxonomy.find("ammophila")) == 3


def test_the_report_lists_what_was_left_out_and_what_looks_alike_in_which_window(build, records, tmp_path):
    fly = barcode_of(FLY)
    same_from_340 = relative_of(fly, 0.06, np.random.default_rng(0))[:340] + fly[340:]
    build([*records, (SISTER, same_from_340), (SISTER, dna(600, 0))])
    summary, folder = write_report(build.built, tmp_path / "my.lib"), tmp_path / "my.lib.report"
    assert "Kept from references.fasta: 21 of 22 records" in summary
    assert table(folder / "left_out.tsv") == [
        {"file": "references.fasta", "record": "r21", "reason": "not the COI barcode"}
    ]
    rows = [tuple(row.values()) for row in table(folder / "lookalikes.tsv") if row["species"] == FLY]
    assert rows == [(FLY, "Leray", SISTER[SPECIES]), (FLY, "fwh", SISTER[SPECIES])]
    assert {row["window"] for row in table(folder / "accuracy.tsv")} >= {"Folmer", "Leray"}


def test_info_says_whether_a_species_is_there_and_can_be_told_apart(build, records, tmp_path):
    build([*records, (SISTER, barcode_of(FLY)[:330])])
    words = ("drosophila", "altera", "Apis_mellifera", "Drosophila", "Vanessa cardu")
    lines = taxastream("library", "info", "--library", tmp_path / "my.lib", *words).stdout.splitlines()
    assert lines[1].startswith("Drosophila altera (species): Arthropoda > Insecta")
    assert lines[5] == "  Leray:   no record covers it"
    assert lines[7] == f"  Zeale:   shares a barcode with {FLY}"
    assert lines[10] == "  Folmer:  told apart"
    assert lines[16] == "  Records: 5, of 2 species"
    assert lines[-3:-1] == ["Vanessa cardu: not in the library", "  Names like it: Vanessa cardui"]


def test_records_are_added_without_a_rebuild(build, records, tmp_path):
    assert said(barcode_of(FLY), build(records[4:]))[0] == "novel"
    more, library = put(tmp_path / "more.fasta", sintax(records[:4])), tmp_path / "my.lib"
    result = taxastream("library", "add", more, "--library", library, "-o", library)
    assert "20 records of 5 species" in result.stdout
    assert [said(barcode_of(name), Classifier.open(library)) for name in ANIMALS] == [
        ("known", each) for each in ANIMALS
    ]


def test_an_interrupted_save_leaves_the_old_library_whole(build, records, tmp_path, monkeypatch):
    version = build(records).library.version

    def cut_short(file, **_):
        file.write(b"PK")
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "savez", cut_short)
    with pytest.raises(KeyboardInterrupt):
        build(records[4:])
    assert Classifier.open(tmp_path / "my.lib").library.version == version
    assert {path.name for path in tmp_path.iterdir()} == {"my.lib", "references.fasta"}


def test_a_library_whose_names_are_unreliable_learns_to_trust_them_less(build):
    rng = np.random.default_rng(0)
    barcodes = [relative_of(barcode_of(FLY), 0.06, rng) for _ in range(150)]
    names = [(*SISTER[:5], f"Drosophila {first}{second}a") for first in "abcdefghij" for second in "klmnopqrstuvwxy"]
    pairs = [relative_of(barcode, 0.003, rng) for barcode in barcodes for _ in range(2)]
    tidy = build(list(zip(np.repeat(names, 2, axis=0).tolist(), pairs, strict=True))).library.odds[SPECIES]
    mixed = rng.permutation(np.repeat(names, 2, axis=0))
    shuffled = build(list(zip(mixed.tolist(), pairs, strict=True))).library.odds[SPECIES]
    assert shuffled < tidy / 3


def test_a_taxon_with_thousands_of_records_keeps_a_bounded_number(build, records):
    rng = np.random.default_rng(0)
    many = [(lineage_of(FLY), relative_of(barcode_of(FLY), 0.005, rng)) for _ in range(2000)]
    library = build(records + many).library
    assert library.records.sum() == 2020
    assert len(library.sequences) < 100


def test_every_format_builds_together_but_another_gene_is_refused_by_name(data, tmp_path):
    *paths, other_gene = sorted((data / "reference_formats").iterdir(), key=lambda path: "16S" in path.name)
    built = build_library(paths, [], None, tmp_path / "all.lib")
    kept = {built.log.sources[number] for number in built.references.numbers}
    assert kept == {path.name for path in paths} - {"qiime2_taxonomy.tsv"}
    with pytest.raises(InputError, match=r"rdp_16S\.fasta is of another gene"):
        build_library([*paths, other_gene], [], None, tmp_path / "all.lib")
