"""The tree of names in a library."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from taxastream.base.arrays import Ints

RANKS = ("phylum", "class", "order", "family", "genus", "species")
CLASS, ORDER, FAMILY, GENUS, SPECIES = 1, 2, 3, 4, 5
ROOT = 0

Lineage = tuple[str, ...]  # a name per rank, empty where that rank has none


def deepest_name(lineage: Iterable[str], default: str = "") -> str:
    return [default, *filter(None, lineage)][-1]


class Taxonomy:
    """Taxa by number. A taxon stands for a whole lineage, so one name on two branches is two taxa."""

    def __init__(self, names: Sequence[str], paths: Ints) -> None:
        self.names = names  # [taxon]; ROOT has the empty name
        self.paths = paths  # [taxon, rank], int32: its ancestor at that rank, itself at its own, else ROOT

    @classmethod
    def of(cls, lineages: Iterable[Lineage]) -> tuple[Self, dict[Lineage, int]]:
        """The tree that holds these lineages, and the taxon of each. Their order makes no difference."""
        names, paths = [""], [[ROOT] * len(RANKS)]
        taxon_at: dict[Lineage, int] = {}
        taxon_of = {}
        for lineage in sorted(set(lineages)):
            taxon = ROOT
            for rank, name in enumerate(lineage):
                if not name:
                    continue
                parent, taxon = taxon, taxon_at.setdefault(lineage[: rank + 1], len(names))
                if taxon == len(names):
                    names.append(name)
                    paths.append([*paths[parent][:rank], taxon, *[ROOT] * (SPECIES - rank)])
            taxon_of[lineage] = taxon
        return cls(names, np.array(paths, np.int32)), taxon_of

    def lineage(self, taxon: int) -> Lineage:
        return tuple(self.names[ancestor] for ancestor in self.paths[taxon].tolist())

    def find(self, name: str) -> list[int]:
        """The taxa of this name, in any letter case."""
        return self._by_name.get(name.casefold(), [])

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        taxa: dict[str, list[int]] = {}
        for taxon, name in enumerate(self.names[1:], 1):
            taxa.setdefault(name.casefold(), []).append(taxon)
        return taxa
