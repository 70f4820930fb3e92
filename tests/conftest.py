import pytest
from hypothesis import settings

from support.needs import SHARED, require
from support.released import RELEASES, unpack
from taxastream.references.build import build_library
from taxastream.references.formats import read_fasta

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real references and reads."""
    require((SHARED / "data").is_dir(), "../shared/data is missing")
    return SHARED / "data"


@pytest.fixture(scope="session")
def library(data, tmp_path_factory):
    """Built from the whole reference."""
    path = tmp_path_factory.mktemp("library") / "whole.lib"
    build_library([data / "reference/coi.fasta.gz"], [data / "reference/decoys.fasta.gz"], None, path)
    return path


@pytest.fixture(scope="session")
def library_without_gadidae(data, tmp_path_factory):
    """Built from the whole reference, less the cods."""
    folder = tmp_path_factory.mktemp("library")
    with (folder / "references.fasta").open("w") as references:
        for header, sequence in read_fasta(data / "reference/coi.fasta.gz"):
            if ",f:Gadidae," not in header:
                references.write(f">{header}\n{sequence}\n")
    build_library([folder / "references.fasta"], [], None, folder / "no-cod.lib")
    return folder / "no-cod.lib"


@pytest.fixture(params=RELEASES, ids="format {}".format)
def released(request, tmp_path, monkeypatch):
    """The working folder, with all that a release stored."""
    monkeypatch.chdir(unpack(request.param, tmp_path / "released"))
    return tmp_path / "released"
