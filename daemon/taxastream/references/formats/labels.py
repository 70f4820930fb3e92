"""Parsing a taxon, in each of the ways that reference files write one, into a label."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import dropwhile

from taxastream.references.formats.names import binomial, first_word, lineage_of, name_in
from taxastream.references.formats.records import NO_LINEAGE, Label
from taxastream.sequence.taxonomy import FAMILY, GENUS, RANKS, SPECIES

ANIMAL_PHYLA = frozenset(
    """Acanthocephala Annelida Arthropoda Brachiopoda Bryozoa Chaetognatha Chordata Cnidaria Ctenophora Cycliophora
    Dicyemida Echinodermata Echiura Ectoprocta Entoprocta Gastrotricha Gnathostomulida Hemichordata Kinorhyncha
    Loricifera Micrognathozoa Mollusca Myxozoa Nematoda Nematomorpha Nemertea Onychophora Orthonectida Phoronida
    Placozoa Platyhelminthes Porifera Priapulida Rhombozoa Rotifera Sipuncula Tardigrada Xenacoelomorpha
    Xenoturbellida""".split()  # noqa: SIM905
)
ANIMALS = frozenset(("Animalia", "Metazoa", "Animals", "Animal"))
OTHER_KINGDOMS = frozenset(
    ("Bacteria", "Archaea", "Viruses", "Fungi", "Plantae", "Viridiplantae", "Chromista", "Protista", "Protozoa")
)
ABOVE_PHYLUM = {"Root", "Cellular organisms", "Eukaryota", "Eukarya", "Opisthokonta", *ANIMALS, *OTHER_KINGDOMS}
NOT_ZOOLOGICAL = ("phyta", "mycota", "bacteria", "phyceae", "mycetes", "aceae")  # endings of phyla to families

# p:Chordata (SINTAX), p__Chordata (QIIME 2), phylum_Chordata (MIDORI from release 273)
SHORT_RANK = re.compile(r'[\s"]*([a-z])\s*(?::|__)(.*)', re.IGNORECASE)
LONG_RANK = re.compile(r"\s*(?=domain|kingdom|phylum|class|order|family|genus|species)([a-z])[a-z]+_(.*)")
TAXON_ID = re.compile(r"[_ ]\d+\s*$")
NUMBERED = re.compile(r"(?:root|Eukaryota|Metazoa|Bacteria|Archaea|" + "|".join(sorted(ANIMAL_PHYLA)) + r")_\d")

cached = lru_cache(maxsize=1 << 16)  # the records of a species mostly stand together


@cached
def label_of_list(text: str) -> Label:
    """The label of names from the top down, between semicolons or commas, with or without their ranks."""
    text = text.strip().rstrip(";")
    fields = text.split(";" if ";" in text else ",")
    if NUMBERED.search(text):  # MIDORI ends each name in NCBI's number for it
        fields = [TAXON_ID.sub("", field) for field in fields]
    rank = LONG_RANK if ";species_" in text and ";domain_" in text else SHORT_RANK
    if by_rank := {found[1].lower(): found[2] for found in map(rank.match, fields) if found}:
        return label_of_ranks(by_rank.get("k") or by_rank.get("d", ""), *(by_rank.get(each[0], "") for each in RANKS))
    below = list(dropwhile(lambda field: name_in(field) in ABOVE_PHYLUM, fields))
    above = [name_in(field) for field in fields[: len(fields) - len(below)]]
    names = [name_in(field) for field in below]
    if _one_per_rank(names, bool(above)):
        return label_of_ranks(above[-1] if above else "", *below, *NO_LINEAGE[len(below) :])
    last = next((at for at, name in enumerate(names) if binomial(name) and " incertae" not in name), len(names) - 1)
    return label_of_organism(names[last] if names else "", (*above, *names[:last]))


def _one_per_rank(names: Sequence[str], under_kingdom: bool) -> bool:
    if not 0 < len(names) <= len(RANKS) or not (under_kingdom or names[0] in ANIMAL_PHYLA):
        return False
    return not ANIMAL_PHYLA.intersection(names[1:FAMILY]) - {names[0]} and all(
        name.endswith("idae") == (rank == FAMILY)
        and not name.endswith("inae")
        and (rank != GENUS or not binomial(name))
        for rank, name in enumerate(names[:SPECIES])
        if name
    )


@cached
def label_of_ranks(kingdom: str, *texts: str) -> Label:
    """The label of a text for the kingdom and one for each rank."""
    lineage = lineage_of(texts)
    open_name = "" if lineage[GENUS] or " " not in name_in(texts[SPECIES]) else first_word(name_in(texts[SPECIES]))
    unranked = (open_name,) if open_name and open_name not in lineage else ()
    return Label(lineage, unranked, _is_animal((name_in(kingdom), *lineage[:GENUS])))


@cached
def label_of_organism(organism: str, above: tuple[str, ...] = ()) -> Label:
    """The label of a species or any higher taxon, with the names above it, whose ranks are not given."""
    names, name = [name for name in map(name_in, above) if name], name_in(organism)
    lineage = lineage_of((*NO_LINEAGE[:SPECIES], name))
    if not lineage[SPECIES] and (word := first_word(name)) and word not in names[-1:]:
        names.append(word)
    return Label(lineage, tuple(names), not above or _is_animal(names))


def _is_animal(names: Sequence[str]) -> bool:
    """True unless the names say otherwise. Only the top ones may be a kingdom: Bacteria is also a stick insect."""
    top = [name for name in names if name in ABOVE_PHYLUM and name in names[:3]]
    if OTHER_KINGDOMS.intersection(top):
        return False
    if not ANIMALS.isdisjoint(names) or not ANIMAL_PHYLA.isdisjoint(names[: len(top) + 1]):
        return True
    below = names[len(top) :]
    return not (("Eukaryota" in top and any(below[:1])) or any(name.endswith(NOT_ZOOLOGICAL) for name in below))
