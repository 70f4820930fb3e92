"""Ranks for names that come without, as in GenBank's lineages."""

from collections import defaultdict
from collections.abc import Iterable

from taxastream.references.formats.labels import ANIMAL_PHYLA
from taxastream.references.formats.names import FAMILY_ENDINGS, first_word
from taxastream.references.formats.records import Label
from taxastream.sequence.taxonomy import CLASS, FAMILY, GENUS, ORDER, RANKS, SPECIES, Lineage

PHYLUM = RANKS.index("phylum")
ABOVE_GENUS = (*FAMILY_ENDINGS, "oidea", "ini")


class Ranks:
    """Knows a name's rank from lineages that hold it, and otherwise from its ending."""

    def __init__(self, lineages: Iterable[Lineage]) -> None:
        self._uses: dict[str, set[tuple[int, str]]] = defaultdict(set)  # name -> (rank, phylum)
        for lineage in {lineage[:SPECIES] for lineage in lineages}:
            for rank, name in enumerate(lineage):
                self._uses[name].add((rank, lineage[PHYLUM]))

    def lineage(self, label: Label) -> Lineage:
        lineage, names = list(label.lineage), list(label.unranked)
        if len(names) == 1 and not any(lineage) and len(self._ranks(names[0], "")) > 1:
            return label.lineage  # Plecoptera alone may be the stoneflies or the moth
        if phylum := next((name for name in names if name in ANIMAL_PHYLA and not any(lineage[:GENUS])), ""):
            lineage[PHYLUM], names = phylum, names[names.index(phylum) + 1 :]
        phylum = lineage[PHYLUM]
        family = next((at for at in reversed(range(len(names))) if names[at].endswith("idae")), len(names))
        above, below = names[:family], names[family + 1 :]
        lineage[FAMILY] = lineage[FAMILY] or "".join(names[family : family + 1])
        if label.lineage[FAMILY]:
            above, below = [], names
        for rank in (CLASS, ORDER):  # of two that sources give one rank, such as Hexanauplia and Copepoda, the narrower
            fitting = [name for name in above if rank in self._ranks(name, phylum)]
            if rank == ORDER and not fitting:
                fitting = [name for name in above if name.endswith("iformes") and phylum == "Chordata"][:1]
            lineage[rank] = lineage[rank] or "".join(fitting[-1:])
        if names and not lineage[GENUS] and first_word(last := names[-1]) == last:
            known = GENUS in self._ranks(last, phylum)
            if (known and (below or last not in lineage)) or (below and not last.endswith(ABOVE_GENUS)):
                lineage[GENUS] = last
        return tuple(lineage)

    def _ranks(self, name: str, phylum: str) -> set[int]:
        return {rank for rank, within in self._uses.get(name, ()) if not phylum or within in ("", phylum)}
