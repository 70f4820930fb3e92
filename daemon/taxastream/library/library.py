"""A library in memory, and as a file: NumPy's .npz, with no pickled objects."""

import zipfile
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np

from taxastream.base.arrays import Bytes, Floats, Ints, Words
from taxastream.base.digests import digest
from taxastream.base.errors import InputError, SettingError
from taxastream.base.files import replacing
from taxastream.library.index import Index
from taxastream.sequence.taxonomy import FAMILY, GENUS, RANKS, SPECIES, Taxonomy

FORMAT = 1
NEUTRAL_ODDS = np.ones(len(RANKS) + 1, np.float32)
_ARRAYS = ("taxa", "records", "neighbour_gaps", "sizes", "sequences", "copies", "odds")
_INDEXES, _INDEX_ARRAYS = ("index", "decoys"), ("means", "centres", "starts")


@dataclass(frozen=True)
class Library:
    """Arrays by group stand in the order of the index. See references.Groups."""

    model_version: str
    taxonomy: Taxonomy
    index: Index
    decoys: Index
    taxa: Ints  # [group]
    records: Ints  # [group]
    neighbour_gaps: Bytes  # [group, 4]: see traits.neighbour_gaps
    sizes: Ints  # [group]; all 0 in a library without sequences
    sequences: Words  # [sequence, plane, word]
    copies: Ints  # [sequence]
    odds: Floats  # factors on the calibrator's odds for each rank and for novelty: see calibration.py

    @property
    def has_sequences(self) -> bool:
        return len(self.sequences) > 0

    @cached_property
    def first_sequences(self) -> Ints:
        """[group + 1]"""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @cached_property
    def version(self) -> str:
        return digest(*self._arrays().values())

    def describe(self) -> str:
        paths = self.taxonomy.paths[self.taxa]
        families, genera, species = (np.count_nonzero(np.unique(paths[:, rank])) for rank in (FAMILY, GENUS, SPECIES))
        return f"{self.records.sum():,} records of {species:,} species, {genera:,} genera and {families:,} families"

    def save(self, path: Path) -> None:
        """A library without sequences is compressed; one with them opens faster as it is."""
        save = np.savez if self.has_sequences else np.savez_compressed
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            save(file, allow_pickle=False, version=np.array(self.version), **self._arrays())

    def _arrays(self) -> dict[str, np.ndarray]:
        return {
            "format": np.array(FORMAT),
            "model_version": np.array(self.model_version),
            "names": np.frombuffer("\n".join(self.taxonomy.names).encode(), np.uint8),
            "paths": np.asfortranarray(self.taxonomy.paths),  # by rank, which compresses well
            **{name: getattr(self, name) for name in _ARRAYS},
            **{f"{index}_{name}": getattr(getattr(self, index), name) for index in _INDEXES for name in _INDEX_ARRAYS},
        }

    @classmethod
    def load(cls, path: Path, model_version: str) -> Self:
        if not path.is_file():
            raise SettingError(f"there is no library at {path}; `taxastream library build` makes one")
        try:
            with zipfile.ZipFile(path) as archive:
                read = partial(_read, archive)
                _check(path, int(read("format")), str(read("model_version")), model_version)
                index, decoys = (Index(*(read(f"{each}_{name}") for name in _INDEX_ARRAYS)) for each in _INDEXES)
                taxonomy = Taxonomy(read("names").tobytes().decode().split("\n"), np.ascontiguousarray(read("paths")))
                library = cls(model_version, taxonomy, index, decoys, *map(read, _ARRAYS))
                vars(library)["version"] = str(read("version"))  # spares hashing it all again
        except (SettingError, PermissionError):
            raise
        except Exception as error:  # zipfile and NumPy have a dozen kinds for a damaged file
            raise InputError(
                f"{path} is not a taxastream library, or is damaged. `taxastream library build` makes one."
            ) from error
        return library


def _read(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """np.load stops where a damaged shape says, and only the end of a part has its checksum tested."""
    with archive.open(f"{name}.npy") as file:
        array = np.lib.format.read_array(file)
        if file.read(1):
            raise ValueError(f"{name} is longer than its shape")
    return array


def _check(path: Path, format_version: int, built_with: str, model_version: str) -> None:
    if format_version != FORMAT:
        raise SettingError(
            f"{path} has library format {format_version}, and this release reads {FORMAT}. Upgrade taxastream."
        )
    if built_with != model_version:
        raise SettingError(
            f"{path} was built with model {built_with}, but this is model {model_version}. Build it again with "
            "`taxastream library build`, or give the model that built it with --model."
        )


def check_replaceable(path: Path) -> None:
    """A library may take the place of a library, but of nothing else, such as the references that it is made of."""
    if path.is_file() and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if "model_version.npy" in archive.namelist():
                return
    if path.exists() and (path.is_dir() or path.stat().st_size):
        raise SettingError(f"{path} exists and is not a library. A library is one file: give another name with -o.")
