import gzip
import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from support.barcodes import batch_of, default_classifier
from support.runs import dna, table, turned
from support.survey import bee, fly
from taxastream.cli.main import main
from taxastream.forecast.model import Forecaster
from taxastream.forecast.series import SERIES
from taxastream.forecast.surprise import surprises
from taxastream.output import forecast as files
from taxastream_models import FORECASTER


@pytest.fixture
def forecast(tmp_path):
    def run(content, *options, status=0):
        (tmp_path / "in.fasta").write_bytes(content.encode() if isinstance(content, str) else content)
        assert main(["forecast", str(tmp_path / "in.fasta"), "-o", str(tmp_path / "out"), *options]) == status
        return {path.stem: table(path) for path in (tmp_path / "out").glob("*.tsv")}

    return run


def test_a_frameshift_is_found_where_it_is_on_either_strand(forecast):
    shifted = fly()[:500] + fly()[501:]
    sound, forward, reverse = forecast(f">a\n{fly()}\n>b\n{shifted}\n>c\n{turned(shifted)}\n")["sequences"]
    assert float(sound["surprise"]) < 0 < float(forward["surprise"]) == float(reverse["surprise"])
    assert int(forward["surprise_end"]) > 500
    assert int(reverse["surprise_start"]) == len(shifted) + 1 - int(forward["surprise_end"])
    assert (forward["strand"], reverse["strand"]) == ("forward", "reverse")


def test_the_surprise_is_that_of_a_run(forecast):
    [row] = forecast(f">bee\n{bee()}\n")["sequences"]
    assert (
        float(row["surprise"])
        == surprises(Forecaster(), [bee()], default_classifier().align(batch_of([bee()])))[0].bits
    )


def test_each_row_is_the_base_at_its_position_and_residuals_are_small_on_coi(forecast, caplog):
    sequences = [fly(), dna(3000, 0)]
    tables = forecast("".join(f">s\n{sequence}\n" for sequence in sequences))
    errors = []
    for number, sequence in enumerate(sequences, 1):
        rows = [row for row in tables["residuals"] if row["sequence"] == str(number)]
        assert "".join(row["base"] for row in rows) == sequence[int(rows[0]["position"]) - 1 :]
        assert len(rows) >= len(sequence) - 50
        errors.append(np.mean([float(row["z_purine_residual"]) ** 2 for row in rows]))
    assert errors[0] < errors[1] / 2 < 5
    assert [row["surprise"] == "" for row in tables["sequences"]] == [False, True]
    assert "1 of 2 sequences are not COI" in caplog.text


def test_the_forecast_past_the_end_of_a_part_is_near_the_rest(forecast):
    whole = {int(row["position"]): row for row in forecast(f">whole\n{fly()}\n")["residuals"]}
    ends = range(300, 600, 19)
    rows = forecast("".join(f">part\n{fly()[:end]}\n" for end in ends))["forecasts"]
    made = np.array([[float(row[name]) for name in SERIES] for row in rows]).reshape(len(ends), 10, -1)
    true = np.array([[[float(whole[end + at][name]) for name in SERIES] for at in range(11)] for end in ends])
    assert np.mean((made - true[:, 1:]) ** 2) < 0.6 * np.mean((true[:, :1] - true[:, 1:]) ** 2)


def test_files_as_users_save_them_give_the_same(forecast):
    clean = forecast(f">fly é\n{fly()}\n")
    wrapped = "\r\n".join(fly()[at : at + 60].lower() for at in range(0, 658, 60))
    for content in (
        f"\ufeff>fly é\r\n{wrapped}\r\n\r\n",
        f">fly é\n--{fly().replace('T', 'U')}--".encode("utf-16"),
        gzip.compress(f">fly é\n{fly()}\n".encode("cp1252")),
    ):
        assert forecast(content) == clean


def test_names_stay_text(forecast, tmp_path):
    names = ["=1+1", r"$\frac{$ 50%", "<b>&amp;</b>", "蚊\x01a\tb"]
    rows = forecast("".join(f">{name}\n{fly()}\n" for name in names))["sequences"]
    assert [row["name"] for row in rows] == ["'=1+1", *names[1:3], "蚊 a b"]
    texts = {
        text.partition(": surprise")[0]
        for text in ElementTree.parse(tmp_path / "out/forecast.svg").getroot().itertext()
    }
    assert texts >= {*names[:3], "蚊 a b"}


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_short_and_unknown_sequences_have_a_forecast_and_no_score(forecast):
    tables = forecast(f">one\nA\n>unknown\n{'N' * 70}\n")
    assert [(row["bits"], row["surprise"]) for row in tables["sequences"]] == [("", "")] * 2
    assert [row["bits"] for row in tables["residuals"]] == [""] * 20
    assert len(tables["forecasts"]) == 20


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no FASTA records"),
        (">a\nACGT\n>protein\nMKLV\n", "record 2 ('protein') has 'L' as base 3"),
        (">a\n>b\nACGT\n", "record 1 ('a') has no bases"),
        (">long\n" + "A" * 101, "has 101 bases, and the limit is 100"),
        (f">a\n{'A' * 100}\n" * 3, "250 bases: split it"),
    ],
    ids=["empty", "protein", "no bases", "too long", "too much"],
)
def test_bad_input_is_named_and_nothing_is_written(forecast, content, message, caplog, monkeypatch):
    monkeypatch.setattr(files, "LONGEST", 100)
    monkeypatch.setattr(files, "MOST_BASES", 250)
    assert forecast(content, status=1) == {}
    assert message in caplog.text


def test_a_forecaster_of_an_unknown_format_is_refused(forecast, tmp_path, caplog):
    shutil.copytree(FORECASTER, tmp_path / "later")
    (tmp_path / "later/forecaster.json").write_text(json.dumps({"format": 2}))
    forecast(">a\nACGT\n", f"--forecaster={tmp_path / 'later'}", status=2)
    assert "has format 2" in caplog.text


def test_it_needs_no_torch(tmp_path):
    (tmp_path / "in.fasta").write_text(f">fly\n{fly()}\n")
    code = "import sys; sys.modules['torch'] = None; from taxastream.cli.main import main; sys.exit(main())"
    subprocess.run([sys.executable, "-c", code, "forecast", "in.fasta", "-o", "out"], cwd=tmp_path, check=True)
    assert (tmp_path / "out/forecast.svg").exists()
