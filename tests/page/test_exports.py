"""Each export, loaded by a tool that users have."""

import json
import subprocess
import sys
from collections import Counter

import biom
import dnaio
import pytest
from dwca.read import DwCAReader
from hypothesis import given, settings
from hypothesis import strategies as st

from support.page import export, lineage, synthetic_out
from support.runs import table
from taxastream.output.exports import counts

DWC = "http://rs.tdwg.org/dwc/terms/"
COD = ("Chordata", "Actinopteri", "Gadiformes", "Gadidae", "Gadus", "Gadus morhua")
ROWS = [
    ("pond", COD, 100),
    ("pond", ("Arthropoda", "", "Diptera", "", "", ""), 30, "novel", ""),
    ("pond", lineage(1), 12, "artefact", "chimera"),
    ("pond", ("",) * 6, 50, "off_target", ""),
    ("pond", lineage(2), 20, "known", "in_control"),
    ("=sea", COD, 40),
    ("blank", lineage(2), 25),
]
METADATA = {"pond": {"latitude": -33.5, "longitude": 18.25, "date": "2024-05-06", "place": '"Le Lac" & <co>'}}


def exported(out, rows=ROWS):
    export(synthetic_out(out, rows, METADATA | {"blank": {"control": True}, "mock": {"positive_control": True}}))
    return out / "exports"


def animals(out):
    return [row for row in table(out / "taxa.tsv") if row["status"] in ("known", "ambiguous", "novel")]


def test_multiqc_reads_the_kraken_reports(cod_out, tmp_path):
    folders = [exported(tmp_path / "out") / "kraken", cod_out / "exports/kraken"]
    options = ["--module", "kraken", "--no-report", "--no-version-check", "--no-ai"]
    subprocess.run([sys.executable, "-m", "multiqc", *options, *folders], cwd=tmp_path, check=True, capture_output=True)
    found = json.loads((tmp_path / "multiqc_data/multiqc_data.json").read_text())
    found = found["report_saved_raw_data"]["multiqc_kraken"]
    assert len(found) == 6
    assert found["pond"]["U"] == {"unclassified": 12 + 50 + 7}
    assert found["pond"]["O"] == {"Gadiformes": 100, "Diptera": 30, "Order2": 20}
    assert found["Ærø w1"]["P"]["Chordata"] == sum(
        int(row["reads"]) for row in animals(cod_out) if (row["sample"], row["phylum"]) == ("Ærø w1", "Chordata")
    )


def test_biom_and_the_table_of_counts_agree(tmp_path):
    folder = exported(tmp_path)
    loaded, rows = biom.load_table(folder / "counts.biom"), table(folder / "counts.tsv")
    assert [(row["status"], row["pond"], row["'=sea"], row["blank"]) for row in rows] == [
        ("known", "100", "40", "0"),
        ("known", "20", "0", "25"),
        ("novel", "30", "0", "0"),
    ]
    assert [loaded.get_value_by_ids(rows[0]["taxon_id"], sample) for sample in ("pond", "=sea")] == [100, 40]
    assert loaded.metadata(rows[0]["taxon_id"], "observation")["taxonomy"][-1] == "s__Gadus morhua"
    assert loaded.metadata("blank")["control"] == "true"


def test_the_exports_of_a_real_run_hold_its_reads_and_sequences(cod_out):
    validate = [sys.executable, "-c", "from biom.cli import cli; cli()", "validate-table", "-i"]
    subprocess.run([*validate, cod_out / "exports/counts.biom"], check=True)
    assert biom.load_table(cod_out / "exports/counts.biom").sum() == sum(int(row["reads"]) for row in animals(cod_out))
    consensus = {record.id: record.sequence for record in dnaio.open(cod_out / "consensus.fasta")}
    with DwCAReader(str(cod_out / "exports/darwin-core.zip")) as archive:
        found = {row.id: row.extensions[0].data["http://rs.gbif.org/terms/dna_sequence"] for row in archive}
    assert found == {row["taxon_id"]: consensus[row["taxon_id"]] for row in animals(cod_out)}
    assert len(found) >= 3


def test_an_occurrence_is_an_animal_at_a_place(tmp_path):
    with DwCAReader(str(exported(tmp_path, [*ROWS, ("mock", COD, 50)]) / "darwin-core.zip")) as archive:
        rows = [{term.removeprefix(DWC): value for term, value in row.data.items()} for row in archive]
        assert "taxastream 1" in archive.metadata.findtext("dataset/abstract/para")
    assert [(row["eventID"], row["scientificName"], row["taxonRank"], row["organismQuantity"]) for row in rows] == [
        ("'=sea", "Gadus morhua", "species", "40"),
        ("pond", "Gadus morhua", "species", "100"),
        ("pond", "Diptera", "order", "30"),
    ]
    place = [rows[1][term] for term in ("decimalLatitude", "eventDate", "locality", "sampleSizeValue")]
    assert place == ["-33.5", "2024-05-06", METADATA["pond"]["place"], "219"]


names = st.text("aA=+@'\"/\\. <é\t", min_size=1, max_size=4)


@settings(max_examples=30)
@given(st.dictionaries(names.filter(lambda name: "\t" not in name and name[0] != "'"), names, max_size=4))
def test_any_name_stays_one_cell_one_file_and_no_formula(tmp_path_factory, species):
    rows = [(sample, (*COD[:5], name), 10 + at) for at, (sample, name) in enumerate(species.items())]
    folder = exported(tmp_path_factory.mktemp("names"), rows)
    loaded = json.loads((folder / "counts.biom").read_text())
    reads = Counter({loaded["columns"][column]["id"]: reads for _, column, reads in loaded["data"]})
    assert reads == {sample: reads for sample, _, reads in rows}
    assert len({path.name.casefold() for path in (folder / "kraken").glob("[!.]*")}) == len(rows)
    for path in (folder / "counts.tsv", *(folder / "kraken").iterdir()):
        lines = [line.split("\t") for line in path.read_text().splitlines()]
        assert len({len(line) for line in lines}) == 1
        assert not any(cell.lstrip().startswith(("=", "+", "@")) for line in lines for cell in line)


@pytest.mark.parametrize("rows", [[], ROWS[3:4]])
def test_a_run_without_animals_has_empty_exports(tmp_path, rows):
    exported(tmp_path)
    folder = exported(tmp_path, rows)
    assert biom.load_table(folder / "counts.biom").is_empty()
    assert len(list((folder / "kraken").iterdir())) == len(rows)
    with DwCAReader(str(folder / "darwin-core.zip")) as archive:
        assert not archive.rows


def test_a_table_past_the_limit_is_left_out_with_a_word(tmp_path, monkeypatch, caplog):
    exported(tmp_path)
    monkeypatch.setattr(counts, "MOST_CELLS", 8)
    assert not (exported(tmp_path) / "counts.tsv").exists()
    assert "counts.biom has them" in caplog.text
