"""Taxa to alert on, from a list as people type or save it."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

from taxastream.base.errors import SettingError
from taxastream.classify.calls import Status
from taxastream.reads.spreadsheet import Row, Table, key, read_tables
from taxastream.sequence.taxonomy import GENUS, Taxonomy
from taxastream.survey.barcodes import Barcode

COLUMNS = {
    "name": ("scientific name", "latin name", "species name", "taxon name", "binomial", "taxon", "taxa", "latin"),
    "species": ("species", "specific epithet", "epithet"),
    "genus": ("genus", "genera"),
    "family": ("family", "families"),
}
HEADINGS = {key(word) for words in (*COLUMNS.values(), ("name", "names", "watchlist", "organism")) for word in words}
BULLET = re.compile(r"^(\W*\d+[.)]|\W*(family|genus|species|order)\b:?)?\W*", re.IGNORECASE)
NO_EPITHET = {"sp", "spp", "spec", "species", "all", "indet"}
QUALIFIERS = {"cf", "aff", "nr"}
MOST_SUGGESTIONS = 50


class Hit(NamedTuple):
    """A barcode's match to the watchlist."""

    names: tuple[str, ...]  # of the watched taxa
    sure: bool
    rivals: tuple[str, ...]  # taxa that are not watched and fit as well


@dataclass
class Watchlist:
    taxonomy: Taxonomy
    taxa: set[int] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)  # one for each name that the library lacks

    @classmethod
    def read(cls, path: Path, taxonomy: Taxonomy) -> Self:
        watchlist = cls(taxonomy)
        for table in read_tables(path):
            for row, text in watchlist._entries(table):
                watchlist.taxa.update(taxa := watchlist._find(text))
                if not taxa:
                    watchlist.problems.append(f"{table.where(row)}: {watchlist._lack(text)}")
        if not watchlist.taxa and not watchlist.problems:
            raise SettingError(f"{path} names no taxon; give one scientific name a line")
        return watchlist

    def hit(self, barcode: Barcode) -> Hit | None:
        if names := self._watched(barcode.taxon):
            return Hit(names, True, ())
        tied = [near for near in barcode.nearest if near.tied and barcode.status == Status.AMBIGUOUS]
        if names := tuple(dict.fromkeys(name for near in tied for name in self._watched(near.taxon))):
            return Hit(names, False, tuple(near.name for near in tied if not self._watched(near.taxon)))
        return None

    def _watched(self, taxon: int) -> tuple[str, ...]:
        """The name of the deepest watched taxon that holds this one, if any."""
        return tuple(self.taxonomy.names[each] for each in self.taxonomy.paths[taxon].tolist() if each in self.taxa)[
            -1:
        ]

    def _entries(self, table: Table) -> Iterator[tuple[Row, str]]:
        """The cells that are meant as names: by the header where it says, and otherwise by where known names stand."""
        table = replace(table, rows=[row for row in table.rows if not row.cells[0].startswith("#")])
        columns, below = table.below_header(COLUMNS)
        named = [(row, _deepest(row, columns)) for row in below]
        if any(len(row.cells) > 1 and self._find(text) for row, text in named):
            yield from ((row, text) for row, text in named if _is_name(text))
            return
        header = table.header(COLUMNS)
        rows = [
            (row, [(at, text) for at, text in enumerate(self._joined(row.cells)) if _is_name(text)])
            for row in table.rows
        ]
        filled = Counter(at for _, cells in rows for at, _ in cells)
        known = Counter(at for _, cells in rows for at, text in cells if self._find(text))
        most = max(known.values(), default=0)
        for row, cells in rows:
            if len(rows) == 1:  # names one after another
                yield from ((row, text) for _, text in cells)
                continue
            meant = [
                text for at, text in cells if known[at] == most or 2 * known[at] >= filled[at] or self._genus_of(text)
            ]
            # A row may be a whole lineage, of which only the end is meant.
            above = {each for text in meant for each in self._above(text)}
            for text in meant:
                taxa = self._find(text)
                is_title = header and row.line <= header.line and not taxa
                if not is_title and not above.intersection(taxa):
                    yield row, text

    def _genus_of(self, text: str) -> list[int]:
        """The genera of the library that a binomial may belong to."""
        words = _words(text)
        return [taxon for taxon in self.taxonomy.find(words[0]) if self._is_genus(taxon)] if len(words) == 2 else []

    def _is_genus(self, taxon: int) -> bool:
        return bool(self.taxonomy.paths[taxon, GENUS] == taxon)

    def _above(self, text: str) -> set[int]:
        taxa = self._find(text)
        return set(self.taxonomy.paths[taxa or self._genus_of(text)].ravel().tolist()).difference(taxa)

    def _joined(self, cells: list[str]) -> list[str]:
        """A genus and its epithet may stand in two columns."""
        joined = list(cells)
        for at, (genus, epithet) in enumerate(pairwise(cells)):
            name = f"{genus} {epithet}"
            unknown_epithet = epithet.islower() and not self._find(epithet) and self._genus_of(name)
            if genus.isalpha() and epithet.isalpha() and (self.taxonomy.find(name) or unknown_epithet):
                joined[at : at + 2] = "", name
        return joined

    def _find(self, text: str) -> list[int]:
        words, names = _words(text), self.taxonomy.names
        if taxa := self.taxonomy.find(text) or self.taxonomy.find(" ".join(words)):
            return taxa
        if len(words) < 2:
            return []
        if len(words[0]) <= 2:  # G. morhua, Ae. aegypti
            taxa = [taxon for taxon in self._by_epithet[words[1]] if names[taxon].casefold().startswith(words[0])]
            return taxa if len({names[taxon] for taxon in taxa}) == 1 else []
        return [taxon for taxon in self.taxonomy.find(words[0]) if not self._is_genus(taxon)]  # a family and its author

    @cached_property
    def _by_epithet(self) -> dict[str, list[int]]:
        taxa = defaultdict(list)
        for taxon, name in enumerate(self.taxonomy.names):
            taxa[name.partition(" ")[2]].append(taxon)
        return taxa

    def _lack(self, text: str) -> str:
        words, names = _words(text) or [text], self.taxonomy.names
        if len(words) == 2 and len(words[0]) <= 2:
            return f'"{text}" fits no one species of the library, so it is not watched; spell out its genus'
        lack = f'"{text}" is not in the library, so it is not watched'
        if len(self.problems) < MOST_SUGGESTIONS:
            wanted = " ".join(words).capitalize()
            alike = [name for name in names if name.startswith(wanted[:2]) or name.endswith(wanted[-5:])]
            if close := difflib.get_close_matches(wanted, alike, 1, 0.88):
                return f'{lack}; did you mean "{close[0]}"?'
        return lack


def _deepest(row: Row, columns: dict[str, int]) -> str:
    name, species, genus, family = (row.cells[columns[each]] if each in columns else "" for each in COLUMNS)
    if species and genus and not species.casefold().startswith((genus.casefold() + " ", genus.casefold() + "_")):
        species = species if "." in species.split()[0][:3] else f"{genus} {species}"
    return name or species or genus or family


def _is_name(text: str) -> bool:
    return bool(_words(text)) and key(text) not in HEADINGS


def _words(text: str) -> list[str]:
    """A genus or a higher taxon and any epithet, without subgenus, subspecies, author, remarks or markup."""
    text = re.sub(r"\(.*?\)|\[.*?\]|#.*|\s[-\u2013:].*", " ", BULLET.sub("", text.replace("_", " ")))
    words = [word for word in re.findall(r"[^\W\d]+(?:-[^\W\d]+)?", text) if word.casefold() not in QUALIFIERS][:2]
    is_author = len(words) == 2 and words[1].istitle() and re.search(r"\d{4}|\b[A-Z]\.$", text)
    if len(words) == 2 and (words[1].casefold() in NO_EPITHET or is_author):
        del words[1]
    return [word.casefold() for word in words]
