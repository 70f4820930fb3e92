import os

import pytest
from filelock import FileLock
from hypothesis import settings

from support.needs import PROJECT, SHARED, require
from support.released import RELEASES, unpack
from support.runs import put
from taxastream.references.build import build_library
from taxastream.references.formats import read_fasta

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

HEAVY_FIXTURES = {"data", "kafka", "browser"}
HEAVY_IMPORTS = [PROJECT / "tests" / name for name in ("training", "page/test_browser.py", "stream/test_page.py")]


def pytest_ignore_collect(collection_path, config):
    """The quick tier does not even import torch or Playwright."""
    return (config.option.markexpr == "quick" and collection_path in HEAVY_IMPORTS) or None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the quick tests, and keep in one process those that share a broker or a file's fixtures."""
    for item in items:
        heavy = HEAVY_FIXTURES.intersection(item.fixturenames) or any(map(item.path.is_relative_to, HEAVY_IMPORTS))
        if not (heavy or item.get_closest_marker("slow")):
            item.add_marker("quick")
        item.add_marker(pytest.mark.xdist_group("broker" if "kafka" in item.fixturenames else item.path.stem))


@pytest.fixture(scope="session")
def data():
    """The folder of real references and reads."""
    require((SHARED / "data").is_dir(), "../shared/data is missing")
    return SHARED / "data"


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """Builds a library for whichever of the test processes asks for it first."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder

    def built_once(name, references, decoys):
        with FileLock(folder / f"{name}.lock"):
            if not (folder / name).exists():
                build_library([references(folder)], decoys, None, folder / name)
        return folder / name

    return built_once


@pytest.fixture(scope="session")
def library(data, built_once):
    """Built from the whole reference."""
    return built_once("whole.lib", lambda _: data / "reference/coi.fasta.gz", [data / "reference/decoys.fasta.gz"])


@pytest.fixture(scope="session")
def library_without_gadidae(data, built_once):
    """Built from the whole reference, less the cods."""

    def references(folder):
        records = read_fasta(data / "reference/coi.fasta.gz")
        kept = (f">{header}\n{sequence}\n" for header, sequence in records if ",f:Gadidae," not in header)
        return put(folder / "no-cod.fasta", "".join(kept))

    return built_once("no-cod.lib", references, [])


@pytest.fixture(params=RELEASES, ids="format {}".format)
def released(request, tmp_path, monkeypatch):
    """The working folder, with all that a release stored."""
    monkeypatch.chdir(unpack(request.param, tmp_path / "released"))
    return tmp_path / "released"
