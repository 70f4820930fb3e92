"""A library in memory, and as a file: NumPy's .npz, with no pickled objects."""

import zipfile
from collections.abc import Callable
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


@dataclass(frozen=True)
class Library:
    """Reference barcodes in groups (see references.groups). Arrays by group are in the order of the index."""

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
    odds: Floats  # factors on the calibrator's odds for each rank and for novelty: see references.calibration

    @property
    def has_sequences(self) -> bool:
        return len(self.sequences) > 0

    @cached_property
    def first_sequences(self) -> Ints:
        """[group + 1]: the row of each group's first sequence."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @cached_property
    def version(self) -> str:
        return digest(*self._arrays().values())

    def describe(self) -> str:
        paths = self.taxonomy.paths[self.taxa]
        families, genera, species = (np.count_nonzero(np.unique(paths[:, rank])) for rank in (FAMILY, GENUS, SPECIES))
        return f"{self.records.sum():,} records of {species:,} species, {genera:,} genera and {families:,} families"

    def save(self, path: Path) -> None:
        """Write the file, compressed only if it has no sequences: one with them opens faster as it is."""
        save = np.savez if self.has_sequences else np.savez_compressed
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            save(file, allow_pickle=False, version=np.array(self.version), **self._arrays())

    def _arrays(self) -> dict[str, np.ndarray]:
        """The file format: each array under its stored name. `version` is their digest, so this order is fixed."""
        return {
            "format": np.array(FORMAT),
            "model_version": np.array(self.model_version),
            "names": np.frombuffer("\n".join(self.taxonomy.names).encode(), np.uint8),
            "paths": np.asfortranarray(self.taxonomy.paths),  # by rank, which compresses well
            "taxa": self.taxa,
            "records": self.records,
            "neighbour_gaps": self.neighbour_gaps,
            "sizes": self.sizes,
            "sequences": self.sequences,
            "copies": self.copies,
            "odds": self.odds,
            "index_means": self.index.means,
            "index_centres": self.index.centres,
            "index_starts": self.index.starts,
            "decoys_means": self.decoys.means,
            "decoys_centres": self.decoys.centres,
            "decoys_starts": self.decoys.starts,
        }

    @classmethod
    def _from_arrays(cls, read: Callable[[str], np.ndarray]) -> Self:
        names, paths = read("names").tobytes().decode().split("\n"), np.ascontiguousarray(read("paths"))
        return cls(
            model_version=str(read("model_version")),
            taxonomy=Taxonomy(names=names, paths=paths),
            taxa=read("taxa"),
            records=read("records"),
            neighbour_gaps=read("neighbour_gaps"),
            sizes=read("sizes"),
            sequences=read("sequences"),
            copies=read("copies"),
            odds=read("odds"),
            index=Index(means=read("index_means"), centres=read("index_centres"), starts=read("index_starts")),
            decoys=Index(means=read("decoys_means"), centres=read("decoys_centres"), starts=read("decoys_starts")),
        )

    @classmethod
    def load(cls, path: Path, model_version: str) -> Self:
        if not path.is_file():
            raise SettingError(f"there is no library at {path}; `taxastream library build` makes one")
        try:
            with zipfile.ZipFile(path) as archive:
                read = partial(_read, archive)
                _check(path, int(read("format")), str(read("model_version")), model_version)
                library = cls._from_arrays(read)
                vars(library)["version"] = str(read("version"))  # spares hashing it all again
        except (SettingError, PermissionError):
            raise
        except Exception as error:  # zipfile and NumPy have a dozen kinds for a damaged file
            raise InputError(
                f"{path} is not a taxastream library, or is damaged. `taxastream library build` makes one."
            ) from error
        return library


def _read(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """An array of the file, read to its end, where its checksum is tested. np.load stops where a bad shape says."""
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
    """Refuse to write a library over anything but a library, such as the references that it is made of."""
    if path.is_file() and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if "model_version.npy" in archive.namelist():
                return
    if path.exists() and (path.is_dir() or path.stat().st_size):
        raise SettingError(f"{path} exists and is not a library. A library is one file: give another name with -o.")
