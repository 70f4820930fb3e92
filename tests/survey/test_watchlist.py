import pytest

from support.barcodes import default_classifier
from support.runs import final_alerts, put, table
from support.survey import bee, fastq_of, fly, mixed, reads_of, relative, stranger, survey
from taxastream.base.errors import SettingError
from taxastream.classify.classifier import Classifier
from taxastream.cli.main import main
from taxastream.references.build import add_sequences
from taxastream.sequence.taxonomy import Taxonomy
from taxastream.survey.watchlist import Watchlist

FISH, FLY = ("Chordata", "Actinopterygii"), ("Arthropoda", "Insecta", "Diptera")
TAXONOMY, _ = Taxonomy.of(
    [
        (*FISH, "Gadiformes", "Gadidae", "Gadus", "Gadus morhua"),
        (*FISH, "Gadiformes", "Gadidae", "Gadus", "Gadus ogac"),
        (*FISH, "Argentiniformes", "Argentinidae", "Argentina", "Argentina silus"),
        (*FLY, "Culicidae", "Aedes", "Aedes albopictus"),
        (*FLY, "Culicidae", "Aedes", "Aedes communis"),
        (*FLY, "Culicidae", "Anopheles", "Anopheles communis"),
        (*FLY, "Tephritidae", "Ceratitis", "Ceratitis capitata"),
    ]
)
WATCHED = {"Gadus morhua", "Aedes albopictus", "Tephritidae"}


def read(tmp_path, text, taxonomy=TAXONOMY):
    watchlist = Watchlist.read(put(tmp_path / "list.csv", text), taxonomy)
    return watchlist, {taxonomy.names[taxon] for taxon in watchlist.taxa}


@pytest.mark.parametrize(
    "text",
    [
        "Gadus morhua\nAedes albopictus\nTephritidae\n",
        "\ufeff  GADUS   MORHUA \r\n\r\naedes_albopictus\r\ntephritidae",
        "Gadus Morhua\nAedes Albopictus\nFamily: Tephritidae",
        "Gadus morhua Linnaeus, 1758\nAedes (Stegomyia) albopictus (Skuse, 1894)\nTephritidae Newman, 1834",
        "# pests\n- *Gadus morhua morhua* - cod\n2. Ae. albopictus # tiger mosquito\n* Tephritidae spp.",
        "G. morhua (cod)\nAedes cf. albopictus\nTephritidae (all)",
        "Gadus morhua, Aedes albopictus, Tephritidae",
        "Gadus morhua, Aedes albopictus,\nTephritidae",
        "Gadus morhua, Aedes albopictus\nTephritidae, Aedes albopictus\nGadus morhua\nGadus morhua\nTephritidae",
        "Our list\n\nSpecies\nGadus morhua\nAedes albopictus\n\nFamilies\nTephritidae",
        "Gadus morhua\nAedes albopictus\nFamilies\nTephritidae",
        "Pests;;\nName;Scientific name;From\ncod;Gadus morhua;Argentina\ngnat;Aedes albopictus;\nfly;Tephritidae;",
        "Species,Remark\nGadus morhua,\nAedes albopictus,Argentina\nTephritidae,",
        "cod\tGadus morhua\tArgentina\nmosquito\tAedes albopictus\tItaly\nflies\tTephritidae\tPeru",
        "Family,Genus,Species\nGadidae,Gadus,morhua\nCulicidae,Aedes,Aedes albopictus\nTephritidae,,",
        "Gadidae,Gadus,morhua\nCulicidae,Aedes,albopictus\nTephritidae,,",
    ],
)
def test_lists_as_people_type_them_give_the_same_taxa(tmp_path, text):
    watchlist, names = read(tmp_path, text)
    assert (names, watchlist.problems) == (WATCHED, [])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            "Tephritidae\nGadus morua",
            'line 2: "Gadus morua" is not in the library, so it is not watched; did you mean "Gadus morhua"?',
        ),
        ("Tephritidae\nGadus novus", '"Gadus novus" is not in the library'),
        ("Tephritidae\nA. communis", "spell out its genus"),
        ("Family,Genus,Species\nTephritidae,,\nGadidae,Gadus,novus", '"Gadus novus" is not in the library'),
        ("Tephritidae,\nGadus,novus", '"Gadus novus" is not in the library'),
        ("Tephritidae,,\nGadidae,Gadus,Gadus novus", '"Gadus novus" is not in the library'),
    ],
)
def test_a_name_that_the_library_lacks_is_reported_and_never_widened(tmp_path, text, problem):
    watchlist, names = read(tmp_path, text)
    assert names == {"Tephritidae"}
    [reported] = watchlist.problems
    assert problem in reported


def test_an_empty_list_is_refused(tmp_path):
    with pytest.raises(SettingError, match="names no taxon"):
        read(tmp_path, "Species\n\n")


def test_watched_species_genera_and_families_raise_alerts(tmp_path, caplog):
    reads = put(
        tmp_path / "pond.fastq", fastq_of(mixed(reads_of(fly(), 30), reads_of(bee(), 12), reads_of(stranger(), 5)))
    )
    for number, text in enumerate(
        ["Drosophila suzukii\nApis\nNessiteras rhombopteryx", "Drosophilidae\nApis mellifera"]
    ):
        out, watchlist = tmp_path / str(number), put(tmp_path / "list.txt", text)
        assert main(["classify", str(reads), "-o", str(out), "--watchlist", str(watchlist)]) == 0
        assert {(*alert["watched"], alert["kind"], alert["level"]) for alert in final_alerts(out).values()} == {
            (name, "watchlist", level)
            for name, level in zip(text.split("\n"), ("confirmed", "provisional"), strict=False)
        }
        assert ["watched" in row["flags"] for row in table(out / "taxa.tsv")] == [True, True, False]
    assert "Nessiteras rhombopteryx" in caplog.text


def test_a_watched_species_with_the_barcode_of_its_sister_says_so(tmp_path):
    bugs, shipped = ("Arthropoda", "Insecta", "Hemiptera", "Pentatomidae", "Geminus"), default_classifier()
    barcodes = {"primus": stranger(), "secundus": stranger(), "tertius": relative(stranger(), 0.05, seed=9)}
    records = [((*bugs, f"Geminus {epithet}"), barcode) for epithet, barcode in barcodes.items()]
    twins = Classifier(shipped.model, add_sequences(shipped.library, records, shipped.model))
    reads = reads_of(stranger(), 30)

    [alert] = survey(reads, twins, watchlist=read(tmp_path, "Geminus secundus", twins.taxonomy)[0]).alerts
    assert (alert.level, alert.watched, alert.indistinguishable) == (
        "confirmed",
        ["Geminus secundus"],
        ["Geminus primus"],
    )
    assert "can't tell it from Geminus primus" in alert.summary
    assert alert.lineage["species"] == ""
    assert not survey(reads, twins, watchlist=read(tmp_path, "Geminus tertius", twins.taxonomy)[0]).events
