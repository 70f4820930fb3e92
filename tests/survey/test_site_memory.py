import pytest

from support.runs import final_alerts, put, table
from support.survey import fastq_of, fly, mixed, reads_of, stranger
from taxastream.cli.main import main
from taxastream.sequence.taxonomy import RANKS


def classify(folder, *options, seed=0):
    chimera = fly()[:300] + stranger()[300:]
    groups = [reads_of(barcode, count, seed=seed) for barcode, count in ((fly(), 80), (stranger(), 60), (chimera, 15))]
    reads = put(folder / "pond.fastq", fastq_of(mixed(*groups)))
    assert main(["classify", str(reads), "-o", str(folder / "out"), *map(str, options)]) == 0
    return folder / "out"


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return classify(tmp_path_factory.mktemp("first"))


def add(*arguments):
    return main(["library", "add", *map(str, arguments)])


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        (None, [" sp. {}"]),
        ("halyomorpha_nova", ["Pentatomidae", "Halyomorpha", "Halyomorpha nova"]),
        ("Pentatomidae", ["Pentatomidae", "", "Pentatomidae sp. {}"]),
        ("Novus cimex", ["Novus", "Novus cimex"]),
        ("pond bug 1", ["pond bug 1"]),
        ("Arthropoda;Insecta;Hemiptera;Novidae;Novus;Novus cimex", ["Novidae", "Novus", "Novus cimex"]),
    ],
)
@pytest.mark.slow
def test_the_next_run_knows_an_added_finding(first, tmp_path, name, ending):
    [alert] = [alert for alert in final_alerts(first).values() if alert["level"] == "confirmed"]
    assert add(first, alert["id"], "-o", tmp_path / "site.lib", *(["--name", name] if name else [])) == 0
    second = classify(tmp_path, "--library", tmp_path / "site.lib", seed=1)
    rows = table(second / "taxa.tsv")
    assert [row["status"] for row in rows] == ["known", "known", "artefact"]
    assert ";".join(rows[1][rank] for rank in RANKS).endswith(";".join(ending).format(alert["taxon_id"]))
    assert not [alert for alert in final_alerts(second).values() if alert["level"] != "withdrawn"]


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        (2, [], "would mislead later runs"),
        (0, [], "already knows"),
        (None, [], "has no finding"),
        (1, ["--name", "Gadus novus"], "but the barcode is of"),
        (1, ["--name", "Insecta;Novus cimex"], "a lineage has 6 names"),
    ],
)
def test_what_would_spoil_a_library_is_refused(first, tmp_path, capsys, caplog, row, options, message):
    finding = "t0" if row is None else table(first / "taxa.tsv")[row]["taxon_id"]
    assert add(first, finding, "-o", tmp_path / "site.lib", *options) == 2
    assert message in capsys.readouterr().err + caplog.text
    assert not (tmp_path / "site.lib").exists()
