"""Libraries that a release stored open whole."""

import pytest

import taxastream
from support.released import RELEASES, release_environment, unpack
from support.runs import summary
from support.runs import taxastream as command
from taxastream.cli.main import main


def novel_and_known(out):
    taxa = taxastream.read_run(out).taxa
    return (next(taxon for taxon in taxa if taxon.status == status) for status in ("novel", "known"))


def test_a_built_library_opens_and_takes_a_finding(released):
    library, (novel, known) = taxastream.open_library("built.lib"), novel_and_known("finished")
    assert library.version == summary(released / "finished")["versions"]["library"]
    calls = library.classify([novel.consensus, known.consensus])
    assert [(call.status, call.name) for call in calls] == [("novel", novel.name), ("known", known.name)]
    assert calls[1].identity == 100
    assert main(["library", "add", "finished", novel.id, "--name=Novus cimex", "--library=built.lib", "-o=more"]) == 0
    assert taxastream.open_library("more").classify([novel.consensus])[0].name == "Novus cimex"


@pytest.mark.parametrize("version", RELEASES)
@pytest.mark.slow
def test_a_default_library_with_an_added_finding_opens(version, tmp_path):
    """It has 11 MB, so the released commit makes it here."""
    out, path = unpack(version, tmp_path) / "finished", tmp_path / "site.lib"
    (novel, known), release = novel_and_known(out), release_environment(version, tmp_path / "release")
    added = command("library", "add", out, novel.id, "--name", "Novus cimex", "-o", path, env=release)
    assert added.returncode == 0, added.stderr
    calls = taxastream.open_library(path).classify([novel.consensus, known.consensus])
    assert [(call.status, call.name) for call in calls] == [("known", "Novus cimex"), ("known", known.name)]
