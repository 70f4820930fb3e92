"""Which texts are names of taxa, and which of those are species."""

import re
import sys
from collections.abc import Sequence
from functools import lru_cache

from taxastream.references.formats.text import plain
from taxastream.sequence.taxonomy import GENUS, SPECIES, Lineage

NO_NAME = re.compile(
    r"(n/?a|#n/a|nan|none|null|\W*|incertae sedis|environmental samples?|not assigned|undet\.?"
    r"|(unknown|unclassified|unidentified|uncultured|unassigned|undetermined).*|.* unclassified)$",
    re.IGNORECASE,
)
# MIDORI fills a missing rank from the one below: order_Lymnaeidae
PLACEHOLDER = re.compile(r"(kingdom|phylum|class|order|family|genus)_")
WORD = re.compile(r"[a-z]+(-[a-z]+)*", re.IGNORECASE)
# Words that stand for an epithet in an open name (Aus sp., Aus cf. bus), and that open one after it (Aus bus group)
NO_EPITHET = {"sp", "spp", "spec", "cf", "aff", "nr", "near", "gen", "genus", "indet", "nov", "hybrid", "environmental"}
LOOSE = {"x", "\N{MULTIPLICATION SIGN}", "complex", "group", "grp", "gr", "agg", "s.l", "species", "?"}
FAMILY_ENDINGS = ("idae", "inae")  # of families and subfamilies


@lru_cache(maxsize=1 << 16)
def name_in(text: str) -> str:
    """The text as a tidy name, or nothing where it only says that there is no name."""
    name = plain(text.replace("_", " "))
    if NO_NAME.match(name) or PLACEHOLDER.match(text.strip()):
        return ""
    return sys.intern(name.capitalize() if name.isupper() else name[0].upper() + name[1:])


def typed_name(text: str) -> str:
    """A name from the command line, where underscores may stand for spaces."""
    return " ".join(text.replace("_", " ").split())


def lineage_of(texts: Sequence[str]) -> Lineage:
    """A lineage from a text for each rank. A species implies its genus."""
    *higher, genus, species = map(name_in, texts)
    words = _words(genus)
    genus = sys.intern(words[0]) if len(words) == 1 and _is_word(words[0]) else ""
    if genus and species != genus and texts[SPECIES].strip(' "')[:1].islower() and len(_words(species)) == 1:
        species = f"{genus} {species.lower()}"  # the epithet alone
    species = binomial(species)
    return (*higher[:GENUS], genus or sys.intern(species.partition(" ")[0]), species)


def binomial(name: str) -> str:
    """Genus and epithet, without subgenus, subspecies or author; empty for an open or interim name."""
    words = _words(name)
    if len(words) < 2 or not all(map(_is_word, words[:2])) or words[0].endswith(FAMILY_ENDINGS):
        return ""
    genus, epithet, *rest = words
    after = [*epithet.split("-")[1:], *rest[:2]]
    code_or_author = not epithet.islower() and (bool(rest) or not epithet.istitle())
    if code_or_author or NO_NAME.match(epithet) or LOOSE.intersection(word.rstrip(".") for word in after):
        return ""
    return f"{genus} {epithet}".capitalize()


def first_word(name: str) -> str:
    """The certain part of an open name: Aus in Aus sp., and nothing in cf. Aus."""
    word = name.partition(" ")[0]
    return word if _is_word(word) else ""


def _words(name: str) -> list[str]:
    return [word for word in name.split() if not word.startswith("(")]


def _is_word(word: str) -> bool:
    return len(word) > 1 and bool(WORD.fullmatch(word)) and word.lower() not in NO_EPITHET and word.lower() not in LOOSE
