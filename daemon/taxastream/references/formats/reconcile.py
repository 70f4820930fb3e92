"""One tree from lineages that have gaps, or that come from sources that disagree.

The result depends on the set of lineages alone, never on their order.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from taxastream.references.formats.ranks import PHYLUM, Ranks
from taxastream.references.formats.records import Label
from taxastream.sequence.taxonomy import CLASS, GENUS, ORDER, RANKS, SPECIES, Lineage, Taxonomy

MOST_ANCESTRIES = 50  # a name under more is a placeholder, and comparing them all would take quadratic time
# NCBI's class of the ray-finned fishes, and everyone else's. Only the orders that two sources share would be joined.
NCBI_FISH, FISH = "Actinopteri", "Actinopterygii"

Ancestry = tuple[str, ...]  # the part of a lineage above one rank
Uses = Mapping[Ancestry, set[str]]  # where one name stands, and the species under it there


def reconcile(labels: Collection[Label], known: Taxonomy) -> dict[Label, Lineage]:
    names = {name for label in labels for name in (*label.lineage, *label.unranked)}
    backbone = {known.lineage(taxon) for name in names for taxon in known.find(name)}
    ranks = Ranks([*backbone, *(label.lineage for label in labels)])
    stated = {label: ranks.lineage(label) if label.unranked else label.lineage for label in labels}
    known_uses = [_uses(backbone, rank) for rank in range(len(RANKS))]

    filled = _unify(set(stated.values()), known_uses, fill=True)
    if any(lineage[CLASS] == FISH for lineage in filled.values()):
        filled = {old: tuple(FISH if name == NCBI_FISH else name for name in new) for old, new in filled.items()}
    # What was filled in may disagree with what another record states.
    final = _unify(set(filled.values()), known_uses, fill=False)
    return {label: final[filled[lineage]] for label, lineage in stated.items()}


def _uses(lineages: Iterable[Lineage], rank: int) -> Mapping[str, Uses]:
    uses: dict[str, dict[Ancestry, set[str]]] = defaultdict(dict)
    for lineage in lineages:
        if lineage[rank]:
            uses[lineage[rank]].setdefault(lineage[:rank], set()).add(lineage[SPECIES])
    return uses


def _unify(lineages: set[Lineage], known: list[Mapping[str, Uses]], fill: bool) -> dict[Lineage, Lineage]:
    """From the top down, give each taxon one ancestry."""
    now = {lineage: lineage for lineage in lineages}
    for rank in range(CLASS, len(RANKS)):
        moves: dict[Ancestry, Ancestry] = {}
        for name, stated in _uses(now.values(), rank).items():
            theirs = known[rank].get(name, {})
            if 1 < len(stated.keys() | theirs.keys()) <= MOST_ANCESTRIES:
                for taxon in _taxa(stated, theirs):
                    if ours := [ancestry for ancestry in taxon if ancestry in stated]:
                        best = _best(ours, stated, [ancestry for ancestry in taxon if ancestry in theirs], fill)
                        moves |= {(*ancestry, name): best for ancestry in ours if ancestry != best}
        if moves:
            now = {old: moves.get(new[: rank + 1], new[:rank]) + new[rank:] for old, new in now.items()}
    return now


def _taxa(stated: Uses, known: Uses) -> list[list[Ancestry]]:
    """The ancestries of one name, by the taxon that they mean. One that fits two homonyms joins neither."""
    species = {each: stated.get(each, set()) | known.get(each, set()) for each in (*stated, *known)}
    taxa: list[list[Ancestry]] = []
    for one in sorted(species, key=lambda ancestry: (ancestry.count(""), ancestry not in known, ancestry)):
        fitting = [taxon for taxon in taxa if any(agree(one, other) for other in taxon)] or [
            taxon for taxon in taxa if any(_revised(one, other, any(species[one] & species[other])) for other in taxon)
        ]
        if len(fitting) == 1:
            fitting[0].append(one)
        else:
            taxa.append([one])
    return taxa


def agree(one: Ancestry, other: Ancestry) -> bool:
    """Whether they have the same name at each rank where both have one."""
    return all(a == b or not a or not b for a, b in zip(one, other, strict=True))


def _revised(one: Ancestry, other: Ancestry, share_species: bool) -> bool:
    """Whether these are two opinions on one taxon. Homonyms are rare within a phylum, but for those of genera."""
    least = ORDER if len(one) == GENUS and not share_species else PHYLUM
    return any(a and a == b for a, b in zip(one[least:GENUS], other[least:GENUS], strict=True))


def _best(ours: list[Ancestry], stated: Uses, known: list[Ancestry], fill: bool) -> Ancestry:
    """The ancestry to keep: the fullest, then the nearest to the default library's, then that of most species."""

    def merit(ancestry: Ancestry) -> tuple[int, int, int, Ancestry]:
        alike = max((len(set(ancestry) & set(other)) for other in known), default=0)
        return -ancestry.count(""), alike, len(stated[ancestry]), ancestry

    best = max(ours, key=merit)
    fitting = [other for other in known if agree(best, other)]
    if fill and len(fitting) == 1:
        return tuple(name or theirs for name, theirs in zip(best, fitting[0], strict=True))
    return best
