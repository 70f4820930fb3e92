"""The names and the order of a library's stored arrays, on which its version depends."""

import zipfile
from dataclasses import replace

from support.barcodes import default_classifier
from taxastream.library.library import Library


def test_the_default_library_has_the_version_that_was_stored_with_it():
    library = default_classifier().library
    assert replace(library).version == library.version  # a copy works its digest out again


def test_a_released_library_is_saved_again_as_it_was(released):
    Library.load(released / "built.lib", default_classifier().model.version).save(released / "again.lib")
    with zipfile.ZipFile(released / "built.lib") as before, zipfile.ZipFile(released / "again.lib") as after:
        assert after.namelist() == before.namelist()
        assert [name for name in before.namelist() if after.read(name) != before.read(name)] == []
