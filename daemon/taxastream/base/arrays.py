"""The array types that pass between modules."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Words = NDArray[np.unsignedinteger[Any]]
Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Names = tuple[str, ...]


@dataclass(frozen=True)
class NamedColumns:
    """A float32 matrix whose columns are picked by name."""

    names: Names
    values: Floats  # [row, column]

    @classmethod
    def of(cls, parts: Mapping[str | Names, np.ndarray]) -> Self:
        """Each part is a column under its name, or a matrix under the names of its columns."""
        blocks = {((key,) if isinstance(key, str) else key): part for key, part in parts.items()}
        matrices = [part.reshape(len(part), len(names)) for names, part in blocks.items()]
        return cls(sum(blocks, ()), np.concatenate(matrices, axis=1, dtype=np.float32))

    def pick(self, *names: str) -> Floats:
        return self.values.take(_positions(self.names, names), axis=1)


@cache
def _positions(names: Names, wanted: Names) -> Ints:
    return np.array([names.index(name) for name in wanted])
