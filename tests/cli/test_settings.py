import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import pytest

from support.runs import put, taxastream
from taxastream.base.settings import as_json, setting
from taxastream.cli import main as cli


@dataclass(frozen=True, kw_only=True)
class Group:
    out: Path = setting("where", short="-o")
    threads: int = setting("how many", 4, minimum=1)
    device: Literal["cpu", "cuda"] = setting("which", "cpu")
    samples: tuple[Path, ...] = setting("sheets", ())
    calls_only: bool = setting("whether", False)
    token: str = setting("a secret", "", secret=True)


@pytest.fixture
def given(monkeypatch):
    """Runs a command that only keeps its settings, and gives those, or the exit status."""
    kept = []

    def main(group: Group) -> None:
        kept.append(group)

    monkeypatch.setattr(cli, "COMMANDS", {"train": ""})
    monkeypatch.setitem(sys.modules, "taxastream_training.cli", SimpleNamespace(main=main))
    return lambda *arguments: cli.main(["train", *map(str, arguments)]) or kept.pop()


def test_an_option_wins_over_a_variable_and_that_over_the_file(given, tmp_path, monkeypatch):
    config = put(tmp_path / "a.toml", 'out = "results"\nthreads = 1\ncalls-only = true\nsamples = ["a", "/b"]')
    samples = (tmp_path / "a", Path("/b"))
    assert given("--config", config) == Group(out=tmp_path / "results", threads=1, calls_only=True, samples=samples)
    monkeypatch.setenv("TAXASTREAM_CONFIG", str(config))
    monkeypatch.setenv("TAXASTREAM_THREADS", "2")
    monkeypatch.setenv("TAXASTREAM_DEVICE", "CUDA")
    assert (given().threads, given().device) == (2, "cuda")
    assert given("--threads", 3).threads == 3
    assert not given("--no-calls-only").calls_only


def test_a_secret_is_no_option_and_is_never_written(given, monkeypatch):
    monkeypatch.setenv("TAXASTREAM_TOKEN", "hush")
    group = given("-o", "x")
    assert group.token == "hush"
    assert "hush" not in repr(group) + str(as_json(group))
    with pytest.raises(SystemExit):
        given("-o", "x", "--token", "hush")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "-o is required"),
        ('out = "x"\nthread = 2', "there is no setting thread; did you mean threads?"),
        ('out = "x"\nthreads = 0', "threads must be at least 1, not 0"),
        ('out = "x"\nthreads = 1.5', "threads must be a whole number, not '1.5'"),
        ('out = "x"\ndevice = "gpu"', "device must be one of cpu, cuda, not 'gpu'"),
        ('out = "x"\ncalls_only = "perhaps"', "must be true or false"),
        ("[watch]\nthreads = 2", "remove the line [watch]"),
        ("threads: 2", "line 1"),
    ],
)
def test_a_bad_setting_is_named(given, tmp_path, caplog, text, message):
    assert given("--config", put(tmp_path / "a.toml", text)) == 2
    assert message in caplog.text


@pytest.mark.parametrize("command", ["", *cli.COMMANDS])
def test_help_imports_nothing_heavy(command):
    result = taxastream(*command.split(), "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (result.returncode, result.stdout[:17]) == (0, "usage: taxastream")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"numpy", "torch", "kafka"}


@pytest.mark.parametrize(
    "arguments", [[], ["nonsense"], ["classify", "-o", "x"], ["classify", "missing.fq", "-o", "x"]]
)
def test_a_wrong_call_exits_with_2(tmp_path, arguments):
    result = taxastream(*arguments, cwd=tmp_path)
    assert (result.returncode, "error: " in result.stderr, list(tmp_path.iterdir())) == (2, True, [])
