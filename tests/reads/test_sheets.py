import datetime

import openpyxl
import pytest

from support.runs import FORWARD, REVERSE, fastq, put, read
from taxastream.base.errors import SettingError
from taxastream.reads import sheets, spreadsheet
from taxastream.reads.samples import Sample
from taxastream.reads.sheets import read_sheets

CLEAN = """barcode,alias,type,site,latitude,date
barcode01,Étang 1,test_sample,Mare,51.5,2024-02-01
barcode02,7,negative_control,Lab,-3.25,2024-02-13
"""
TAGGED = f"a,ACGTACGT,TTGGCCAA,{FORWARD},{REVERSE}\nNEG01,GGATCCAT,TTGGCCAA,{FORWARD},{REVERSE}\n"
SAVED = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "a hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "a Markdown fence": lambda text: f"```csv\n{text}```\n",
    "a Markdown table": lambda text: "".join(
        f"| {line.replace(',', ' | ')} |\n|--|:-|\n" for line in text.splitlines()
    ),
    "a sum": lambda text: text + "Total,,,,48.25\n",
    "a title": lambda text: "Samples of 2024; pond survey\n\n" + text,
    "empty rows and columns": lambda text: "".join(f",{line},,\n,,,\n\n" for line in text.splitlines()),
    "quotes and spaces": lambda text: "".join('"' + line.replace(",", ' ", " ') + '"\r' for line in text.splitlines()),
    "capitals": lambda text: text.replace("alias,type", "ALIAS,Sample Type").replace("ACGTACGT", "acgtacgt"),
    "barcodes as numbers": lambda text: text.replace("barcode01", "1").replace("barcode02", "NB02"),
    "day first": lambda text: text.replace("2024-02-01", "01/02/2024").replace("2024-02-13", "13/02/2024"),
    "month first": lambda text: text.replace("2024-02-01", "2/1/24").replace("2024-02-13", "2/13/24"),
}


def sheet(tmp_path, content):
    return read_sheets([put(tmp_path / "sheet.csv", content)])


def test_a_sheet_gives_names_controls_places_and_dates(tmp_path):
    found = sheet(tmp_path, CLEAN)
    assert found.samples == {
        "Étang 1": Sample(place="Mare", latitude=51.5, date="2024-02-01"),
        "7": Sample(control=True, place="Lab", latitude=-3.25, date="2024-02-13"),
    }
    for barcode in ("barcode01", "barcode02", "barcode03"):
        put(tmp_path / barcode / "a.fastq", fastq([("r", "ACGT")]))
    assert read(tmp_path, sheet=found).samples == ["Étang 1", "7", "barcode03"]


def test_a_sheet_without_a_header_is_read_by_position(tmp_path):
    found = sheet(tmp_path, TAGGED)
    assert found.tags[0] == ("a", "", (FORWARD, "ACGTACGT"), (REVERSE, "TTGGCCAA"))
    assert found.controls == {"NEG01"}


@pytest.mark.parametrize("clean", [CLEAN, TAGGED])
@pytest.mark.parametrize("form", SAVED)
def test_a_sheet_as_people_save_it_is_the_same(tmp_path, clean, form):
    assert sheet(tmp_path, SAVED[form](clean)) == sheet(tmp_path, clean)


def test_utf8_is_never_taken_for_another_encoding(tmp_path):
    name = "骄春刚潮" * 5
    assert list(sheet(tmp_path, f"barcode,alias\n1,{name}").samples) == [name]


def test_a_workbook_is_the_same(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["How to fill this in"])
    page = book.create_sheet()
    for row in (["Ponds"], [], CLEAN.split()[0].split(",")):
        page.append(row)
    page.append([1, "Étang 1", "test_sample", "Mare", 51.5, datetime.datetime(2024, 2, 1)])
    page.append([2, 7, "Negative control", "Lab", -3.25, datetime.date(2024, 2, 13)])
    book.save(tmp_path / "sheet.xlsx")
    assert read_sheets([tmp_path / "sheet.xlsx"]) == sheet(tmp_path, CLEAN)


def test_an_ambiguous_date_is_not_guessed(tmp_path):
    found = sheet(tmp_path, "sample,date\na,01/02/2024\n")
    assert found.samples["a"].date == "01/02/2024"
    assert "line 2: '01/02/2024' is not clearly one day" in found.warnings[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "lists no samples"),
        ("colour,size\nred,1\n", "lists no samples"),
        (b"PK\3\4broken", "can't be read as a workbook"),
        (CLEAN.replace("barcode02", "barcode01"), "line 3: barcode01 is given to 7, and before that to Étang 1"),
        (CLEAN.replace("site", "Alias"), "two columns are named alias"),
        (CLEAN.replace("Étang", '"Étang'), "quote"),
        (CLEAN.replace("negative_control", "control"), "line 3: 'control' doesn't say which"),
        (CLEAN.replace("barcode,", "code,"), "'code' is unknown; name it barcode"),
        (TAGGED.replace("GGATCCAT", "ACGTACGT"), "line 2: NEG01 has the same tags as a"),
        (TAGGED.replace("ACGTACGT", "ACGTXCGT"), "line 1: the forward tag 'ACGTXCGT' is not a sequence"),
        (TAGGED.replace("GGATCCAT", ""), "line 2: the forward tag is missing"),
        ("sample,tag_f,back\na,ACGTACGT,TTGGCCAA\n", "'back' is unknown"),
        ("sample,type\n" + "x" * 201, "limit of 200 characters"),
    ],
)
def test_a_bad_sheet_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(SettingError, match=message):
        sheet(tmp_path, content)


@pytest.mark.slow
def test_sheets_past_the_limits_are_refused(tmp_path):
    with pytest.raises(SettingError, match="limit of 20 MB"):
        sheet(tmp_path, b"a" * (spreadsheet.MAX_BYTES + 1))
    for rows, message in ((sheets.MAX_SAMPLES + 1, "limit of 50,000"), (spreadsheet.MAX_ROWS, "limit of 100,000 rows")):
        with pytest.raises(SettingError, match=message):
            sheet(tmp_path, "sample\n" + "".join(f"s{number}\n" for number in range(rows)))


@pytest.mark.parametrize(
    ("path", "samples", "tags", "controls", "names"),
    [
        ("sequencer_formats/sample_sheets/minknow_sample_sheet.csv", 8, 0, 0, {"barcode01": "sample_5"}),
        ("sequencer_formats/sample_sheets/wf_amplicon_sample_sheet.csv", 4, 0, 0, {"barcode03": "sample3"}),
        ("sequencer_formats/illumina/SampleSheet.csv", 4, 0, 0, {"mock1": "Mock1"}),
        ("reads/r9_msi_leray/sample_sheet.tsv", 1, 0, 0, {"barcode01": "ITD2-A"}),
        ("reads/r10_rapid_drosophila/sample_sheet.csv", 1, 0, 0, {"barcode01": "barcode01_VE24-1279_COI"}),
        ("reads/r10_bip_specimens/tags.tsv", 192, 192, 2, {}),
        ("reads/vtam_mfzr/sample_sheet.csv", 4, 4, 1, {}),
        ("reads/mjolnir_leray/ngsfilter_ULO1.tsv", 30, 30, 0, {}),
        ("reads/minibarcoder_tagged_raw/demultiplexing.csv", 4567, 4567, 48, {}),
    ],
)
def test_real_sheets(data, path, samples, tags, controls, names):
    found = read_sheets([data / path])
    assert (len(found.samples), len(found.tags), len(found.controls)) == (samples, tags, controls)
    assert names.items() <= found.names.items()
    assert not found.warnings + found.unknown_columns


def test_the_sheet_that_minknow_writes_after_a_run(tmp_path):
    rows = ["protocol_run_id,flow_cell_id,sample_id,barcode,alias,type"]
    rows += [f"x,FAX1,run,barcode0{at},{row}" for at, row in enumerate(["a,na", "NTC,na", "b,positive_control_1"], 1)]
    found = sheet(tmp_path, "\n".join(rows))
    assert found.samples == {"a": Sample(), "NTC": Sample(control=True), "b": Sample(positive_control=True)}
    assert not found.unknown_columns


def test_primers_without_tags_are_kept_by_sample_and_one_that_is_unknown_is_said_once(tmp_path):
    rows = ["a,5'-acgtacgtacgtiacg-3',HCO2198", "b,our own,HCO2198", "c,our own,HCO2198", "d,,"]
    warnings = []
    sheet = read_sheets(
        [put(tmp_path / "s.csv", "\n".join(["sample,forward_primer,reverse_primer", *rows]))], warnings.append
    )
    assert sheet.primers == {"a": {("ACGTACGTACGTNACG", "TAAACTTCAGGGTGACCAAAAAATCA")}}
    assert ["'our own'" in each for each in warnings] == [True]
