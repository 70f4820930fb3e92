import gzip
from collections import Counter

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.barcodes import default_classifier
from support.references import FISH, genbank
from support.runs import dna, put
from taxastream.base.errors import InputError
from taxastream.references.formats import read_references
from taxastream.references.formats.labels import label_of_list
from taxastream.references.formats.reconcile import reconcile
from taxastream.references.formats.records import Label
from taxastream.sequence.taxonomy import RANKS, SPECIES, Taxonomy

COD = ("Chordata", "Actinopterygii", "Gadiformes", "Gadidae", "Gadus", "Gadus morhua")
WASP = ("Arthropoda", "Insecta", "Hymenoptera", "Sphecidae", "Ammophila", "Ammophila sabulosa")
SNAIL = ("Mollusca", "Gastropoda", "Seguenziida", "Chilodontidae", "Ammophila", "Ammophila lenta")
STONEFLY = ("Arthropoda", "Insecta", "Plecoptera", "Perlidae", "Perla", "Perla marginata")
MOTH = ("Arthropoda", "Insecta", "Lepidoptera", "Erebidae", "Plecoptera", "Plecoptera reflexa")
KNOWN = Taxonomy.of([COD, WASP, STONEFLY, MOTH])[0]
NOTHING = Taxonomy.of([])[0]
DNA = dna(130, 0)

V4 = "processid\tphylum_name\tclass_name\torder_name\tfamily_name\tgenus_name\tspecies_name\tnotes\tmarkercode\tnucleotides\n"  # noqa: E501
V5 = "processid\tkingdom\tphylum\tclass\torder\tfamily\tgenus\tspecies\tnuc\tmarker_code\n"
QIIME = "k__Animalia; p__Chordata; c__Actinopterygii; o__Gadiformes; f__Gadidae; g__Gadus; s__morhua"
MIDORI = (
    "root_1;Eukaryota_2759;Chordata_7711;Actinopterygii_7898;Gadiformes_8043;Gadidae_8045;Gadus_8048;Gadus_morhua_8049"
)


def bold_row(notes="", marker="COI-5P", sequence=DNA, lineage=COD):
    return "\t".join(("COD1-20", *lineage, notes, marker, sequence)) + "\n"


def fasta(*headers):
    return "".join(f">{header}\n{DNA[:70]}\n{DNA[70:]}\n" for header in headers)


def tagged(lineage):
    return "id;tax=" + ",".join(f"{rank[0]}:{name}" for rank, name in zip(RANKS, lineage, strict=True) if name)


def down_to(lineage, count):
    return (*lineage[:count], *[""] * (len(RANKS) - count))


FILES = {
    "SINTAX": [fasta(tagged(COD).replace(" ", "_") + ";size=3;")],
    "BOLD FASTA": [fasta("COD1-20|Gadus morhua callarias|COI-5P|AB000001")],
    "BOLD's data package": [
        fasta("COD1-20|COI-5P|Norway|Animalia," + ",".join(COD[:4]) + ",None,None,Gadus,Gadus morhua,None")
    ],
    "BOLD v4": [V4 + bold_row('"on a 2 m net', sequence=f"--{DNA}-")],
    "BOLD v5": [V5 + "\t".join(("COD1-20", "Animalia", *COD, DNA, "COI-5P")) + "\n"],
    "GenBank": [genbank("AB000001", DNA)],
    "NCBI FASTA": [fasta("AB000001.1 Gadus morhua voucher X; clone 2 (COI) gene, partial cds; mitochondrial")],
    "MIDORI": [fasta(f"AB000001.1.<1.>130;{MIDORI}")],
    "MIDORI raw": [fasta(f"AB000001.1.<1.>130###{MIDORI}")],
    "MIDORI for RDP": [fasta(f"AB000001.1.<1.>130\t{MIDORI}")],
    "MIDORI for DADA2": [fasta(MIDORI.removeprefix("root_1;"))],
    "MIDORI for SINTAX": [fasta("A1;tax=k:Eukaryota_2759,p:Chordata_7711,g:Gadus_8048,s:Gadus morhua_8049;")],
    "MIDORI with ranks": [
        fasta("A1\troot_1;domain_Eukaryota_2759;clade_Bilateria_1;genus_Gadus_8048;species_Gadus morhua_8049")
    ],
    "DADA2": [fasta(";".join(COD) + ";")],
    "DADA2 with an epithet": [fasta("Animalia;" + ";".join(COD[:5]) + ";morhua;")],
    "DADA2 with a subfamily": [fasta(";".join((*COD[:4], "Gadinae", *COD[4:])) + ";")],
    "DADA2 species": [fasta("7208675 Gadus morhua")],
    "QIIME 2": [fasta("a1"), f"a1\t{QIIME}\n"],
    "QIIME 2 with a header": [
        f"Feature ID\tTaxon\tConfidence\n#q2:types\tx\tx\na1\t{QIIME}\t0.9\n",
        fasta("a1 Some words"),
    ],
    "RDP": [fasta("AB000001|S001\tRoot;Eukaryota;Metazoa;" + ";".join(f'"{name}"' for name in COD))],
}
SAVED = {
    "clean": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "Windows": lambda text: ("\ufeff" + text.replace("\n", "\r\n\r\n")).encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "accents": lambda text: text.replace("morhua", "mörhua").encode(),
    "Latin-1": lambda text: text.replace("morhua", "mörhua").encode("latin-1"),
}


@pytest.fixture
def read(tmp_path):
    def read(*contents, known=KNOWN):
        return list(read_references([put(tmp_path / f"file{at}", each) for at, each in enumerate(contents)], known))

    return read


@pytest.fixture
def lineages(read):
    return lambda *headers, **options: [record.lineage for record in read(fasta(*headers), **options)]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("kind", FILES)
def test_each_format_gives_the_same_record_however_it_is_saved(read, kind, saved):
    (record,) = read(*map(SAVED[saved], FILES[kind]))
    assert (record.lineage, record.sequence, record.left_out) == (COD, DNA, "")


def test_a_record_has_its_accession_and_its_file(read):
    records = read(*FILES["GenBank"], *FILES["BOLD v4"], *FILES["MIDORI raw"], *FILES["QIIME 2"])
    assert [(record.source, record.name) for record in records] == [
        ("file0", "AB000001.1"),
        ("file1", "COD1-20"),
        ("file2", "AB000001.1.<1.>130"),
        ("file3", "a1"),
    ]


def test_a_table_may_be_saved_from_a_spreadsheet(read, tmp_path):
    rows = [["My references"], [], V4.upper().split(), bold_row("a, b\nc").removesuffix("\n").split("\t")]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    texts = ["".join(each.join(f'"{cell}"' for cell in row) + "\n" for row in rows) for each in ",;\t"]
    records = read(*texts, (tmp_path / "book.xlsx").read_bytes(), known=NOTHING)
    assert [(record.lineage, record.sequence, record.left_out) for record in records] == [(COD, DNA, "")] * 4


def test_tables_may_be_joined_end_to_end(read):
    assert [record.lineage for record in read(FILES["BOLD v4"][0] * 2 + FILES["BOLD v5"][0])] == [COD] * 3


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (V4 + bold_row(marker="COII"), "marked as another gene"),
        (V4 + bold_row(marker="COXIII"), "marked as another gene"),
        (V4 + bold_row(marker="COI-3P"), ""),
        (V4 + bold_row(marker="COI-LIKE"), "marked as a pseudogene"),
        (V4 + bold_row(marker="", sequence=" "), "no sequence"),
        (V4 + bold_row(notes="a\tb"), "more cells than the header"),
        (fasta("COD1-20|Gadus morhua|16S"), "marked as another gene"),
        (
            genbank("A1", DNA, features=[("1..130", '/product="cytochrome c oxidase subunit II"')]),
            "marked as another gene",
        ),
        (genbank("A1", DNA, features=[("1..130", '/product="cytochrome oxidase subunit 1"')]), ""),
        (genbank("A1", DNA, features=[("1..130", '/gene="cox1"', "/pseudo")]), "marked as a pseudogene"),
        (genbank("A1", DNA, title="UNVERIFIED: Gadus morhua COI-like gene."), "marked as unverified"),
        (genbank("A1", DNA, "Ammophila arenaria", "Eukaryota; Viridiplantae; Poaceae; Ammophila"), "not an animal"),
        (genbank("A1", DNA, "Pythium ultimum", "Eukaryota; Sar; Stramenopiles; Pythium"), "not an animal"),
        (fasta("A1;root_1;Eukaryota_2759;Discosea_5;Flabellinia_1;order_Vannellidae_9;Vannellidae_9"), "not an animal"),
        (fasta("A1\tRoot;Bacteria;Firmicutes"), "not an animal"),
        (fasta("A1;tax=k:Fungi,g:Gadus"), "not an animal"),
        (fasta("A1;tax=p:Rhodophyta,g:Gelidium"), "not an animal"),
        (fasta("A1;tax=p:Arthropoda,g:Bacteria"), ""),
        (fasta("Arthropoda;Insecta;Phasmatodea;Diapheromeridae;Bacteria;"), ""),
        (fasta("A1;size=2;", tagged(COD)), "no taxonomy for its id"),
    ],
)
def test_a_record_that_its_file_shows_unfit_carries_the_reason(read, content, reason):
    assert read(content)[0].left_out == reason


def test_the_gene_is_joined_over_the_origin_of_a_mitogenome(read):
    genes = [("100..700", '/gene="COX2"'), ("join(3061..3130,1..60)", '/gene="COX1"')]
    assert read(genbank("A1", DNA[70:] + dna(3000, 1) + DNA[:70], features=genes))[0].sequence == DNA


@pytest.mark.parametrize(
    "name",
    [
        *(
            "Gadus",
            "Gadus sp.",
            "Gadus sp",
            "Gadus cf. morhua",
            "Gadus nr morhua",
            "Gadus n. sp.",
            "Gadus BOLD:AAA1234",
        ),
        *("Gadus morhuaDHJ02", "Gadus ABC", "Gadus morhua complex", "Gadus morhua-group", "Gadus morhua x Gadus ogac"),
        *("Gadus morhua?", "Gadus Linnaeus 1758", "Gadus environmental sample", "Gadus unknown"),
    ],
)
def test_an_open_name_is_only_its_genus(read, name):
    files = fasta(f"COD1-20|{name}|COI-5P"), genbank("A1", DNA, name), V4 + bold_row(lineage=(*COD[:5], name))
    assert [record.lineage for record in read(*files)] == [down_to(COD, 5)] * 3


def test_a_higher_name_is_never_a_genus(read, lineages):
    bold = [f"COD1-20|{name}|COI-5P" for name in ("Gadidae", "Gadidae larva", "Gadiformes sp. 3", "Chordata", "Novum")]
    assert lineages(*bold) == [down_to(COD, count) for count in (4, 4, 3, 1, 0)]
    assert read(genbank("A1", DNA, "Gadidae sp. X", FISH + "; unclassified Gadidae"))[0].lineage == down_to(COD, 4)
    assert read(genbank("A1", DNA, "Gadinae sp. X", FISH + "; Gadinae"))[0].lineage == down_to(COD, 4)


def test_midoris_placeholders_are_gaps(lineages):
    header = "A1;root_1;Eukaryota_2759;Mollusca_6;Gastropoda_7;order_Lymnaeidae_8;Lymnaeidae_8;Radix_9;Radix_ovata_1"
    assert lineages(header) == [("Mollusca", "Gastropoda", "", "Lymnaeidae", "Radix", "Radix ovata")]


def test_ranks_come_from_the_other_inputs_too(read):
    assert read(genbank("A1", DNA), known=NOTHING)[0].lineage == (COD[0], "", *COD[2:])
    files = genbank("A1", DNA), fasta("1 Gadus morhua"), fasta(tagged((*COD[:3], "Lotidae", "Lota", "")))
    assert [record.lineage for record in read(*files, known=NOTHING)[:2]] == [COD, COD]


def test_homonyms_stay_apart_and_are_never_guessed(lineages):
    bare = "1 Ammophila lenta", "2 Ammophila sabulosa", "3 Ammophila nova", "A1-20|Plecoptera|COI-5P"
    genus_only = ("", "", "", "", "Ammophila", "Ammophila nova")
    assert lineages(tagged(SNAIL), *bare) == [SNAIL, SNAIL, WASP, genus_only, down_to(WASP, 0)]
    fly = (*WASP[:2], "Diptera", "Muscidae", "Ammophila", "Ammophila volans")
    namesake = (*SNAIL[:5], WASP[5])
    assert lineages(*map(tagged, (WASP, fly, namesake))) == [WASP, fly, namesake]


def test_a_plant_lends_no_lineage_to_an_animal(lineages):
    grass = "id;tax=k:Plantae,f:Poaceae,g:Ammophila,s:Ammophila_arenaria"
    assert lineages(grass, "1 Ammophila nova")[1] == (*WASP[:5], "Ammophila nova")


def test_one_source_keeps_its_own_names(lineages):
    revised = ("Chordata", "Actinopteri", "Gadales", *COD[3:])
    assert lineages(tagged(revised)) == [revised]


@pytest.mark.parametrize("known", [KNOWN, NOTHING])
def test_sources_that_disagree_give_one_taxon(lineages, known):
    revised = ("Chordata", "Teleostei", "Gadales", "Lotidae", *COD[4:])
    first, second, relative = lineages(*map(tagged, (COD, revised, (*revised[:5], "Gadus ogac"))), known=known)
    assert first == second == (COD if known is KNOWN else revised)
    assert relative[:5] == first[:5]


def test_what_is_filled_in_does_not_split_a_family_or_the_fishes(lineages):
    whiting = ("Chordata", "Actinopteri", *COD[2:4], "Merlangius", "Merlangius merlangus")
    eel = ("Chordata", "Actinopteri", "Anguilliformes", "Congridae", "Conger", "Conger conger")
    assert lineages("1 Gadus morhua", tagged(whiting), tagged(eel)) == [
        COD,
        (*COD[:2], *whiting[2:]),
        (*COD[:2], *eel[2:]),
    ]


def lineages_in(phyla):
    names = [st.sampled_from(phyla), *(st.sampled_from(["", rank + "1", rank + "2"]) for rank in "COF")]
    species = st.tuples(st.sampled_from(["Aus", "Bus"]), st.sampled_from(["", "a", "b"]))
    return st.tuples(*names, species).map(lambda each: (*each[:4], each[4][0], each[4][1] and " ".join(each[4])))


@given(st.lists(lineages_in(["P1"]), max_size=12), st.lists(lineages_in(["P1"]), max_size=4), st.randoms())
def test_within_a_phylum_a_species_has_one_lineage_in_any_order(stated, known, random):
    labels, known = [Label(lineage) for lineage in stated], Taxonomy.of(known)[0]
    result = reconcile(labels, known)
    assert reconcile(random.sample(labels, len(labels)), known) == result
    assert all(lineage[4:] == label.lineage[4:] for label, lineage in result.items())
    assert set(Counter(lineage[SPECIES] for lineage in set(result.values()) if lineage[SPECIES]).values()) <= {1}


@given(st.lists(lineages_in(["P1", "P2"]), max_size=12))
def test_no_name_crosses_between_phyla_that_share_only_genera(stated):
    stated = [(each[0], *(name and each[0] + name for name in each[1:4]), *each[4:]) for each in stated]
    for label, lineage in reconcile(list(map(Label, stated)), NOTHING).items():
        assert all(name.startswith(label.lineage[0]) for name in lineage[:4] if name)


@given(st.text('Gadus morh_;:,ks1 \t"é(', max_size=40))
def test_any_text_gives_a_lineage_with_a_binomial_or_no_species(text):
    lineage = label_of_list(text).lineage
    assert len(lineage) == len(RANKS)
    assert len(lineage[SPECIES].split()) in (0, 2)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ([""], "file0 holds no references"),
        ([V4], "file0 holds no references"),
        ([bytes(range(256))], "file0 holds no references"),
        (["@read\nACGT\n+\nIIII\n"], "file0 is FASTQ"),
        ([fasta(tagged(COD)), fasta("a1", "a2")], "file1: no header, such as 'a2', has a taxonomy"),
        ([f"a1\t{QIIME}\n"], "file0 has taxonomy but no sequences"),
        ([fasta("a1"), f"a1\t{QIIME}\n", "a1\tk__Animalia;p__Mollusca\n"], "file2 gives 'a1' another taxonomy.*file1"),
        ([gzip.compress(fasta(*[tagged(COD)] * 9).encode())[:-20]], "file0 can't be read"),
        ([f"My barcodes\n{DNA}\n" + fasta(tagged(COD))], "file0, line 2: these bases have no header"),
        ([genbank("A1", DNA) + genbank("A2", DNA)[:-30]], "file0, line 17: this GenBank record is cut short"),
        ([genbank("A1", DNA)[:-3] + genbank("A2", DNA)], "file0, line 1: this GenBank record is cut short"),
        (["LOCUS       is not what this is\n//\n"], "file0, line 1: this GenBank record can't be read"),
        ([(V4 + bold_row('"open') + bold_row() * 2).replace("\t", ",")], "file0, line 2: a quote is opened"),
    ],
)
def test_bad_input_is_named(read, contents, message):
    with pytest.raises(InputError, match=message):
        read(*contents)


def test_the_real_exports_together(data):
    paths, known = sorted((data / "reference_formats").iterdir()), default_classifier().taxonomy
    records = list(read_references(paths, known))
    assert len(records) == 750
    assert Counter((record.source, record.left_out) for record in records if record.left_out) == {
        ("bold.fasta", "marked as another gene"): 9,
        ("bold_v4.tsv", "marked as another gene"): 39,
        ("bold_v5_bcdm.tsv", "marked as another gene"): 30,
        ("midori_raw.fasta", "not an animal"): 4,
        ("rdp_16S.fasta", "not an animal"): 50,
    }
    kept = [record for record in records if not record.left_out]
    assert all(all(record.lineage) for record in kept if record.lineage[SPECIES])
    mayflies = [record for record in kept if record.lineage[SPECIES] == "Cloeon dipterum"]
    assert (len({record.source for record in mayflies}), len({record.lineage for record in mayflies})) == (3, 1)
    assert sorted(read_references(paths[::-1], known)) == sorted(records)
