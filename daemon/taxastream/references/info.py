"""What a library holds, in words."""

import difflib
from collections.abc import Iterator, Sequence

import numpy as np

from taxastream.library.library import Library
from taxastream.references.formats.names import typed_name
from taxastream.references.lookalikes import lookalikes
from taxastream.sequence.coi import WINDOWS
from taxastream.sequence.taxonomy import RANKS, ROOT, SPECIES

MOST_NAMED = 8


def describe(library: Library, words: Sequence[str]) -> Iterator[str]:
    """A line on the library, and lines on each name. A binomial may come as one word or as two."""
    holds = "with" if library.has_sequences else "without"
    yield f"{library.describe()}, {holds} sequences. Version {library.version}, for model {library.model_version}"
    names: list[str] = []
    for word in map(typed_name, words):
        is_epithet = names and " " not in names[-1] + word and word.islower()
        if is_epithet and (library.taxonomy.find(f"{names[-1]} {word}") or not library.taxonomy.find(word)):
            word = f"{names.pop()} {word}"
        names.append(word.capitalize())
    for name in names:
        yield from _name_lines(library, name)


def _name_lines(library: Library, name: str) -> Iterator[str]:
    for taxon in (taxa := library.taxonomy.find(name)):
        yield from _taxon_lines(library, taxon)
    if not taxa:
        yield f"{name}: not in the library"
        names = [each for each in library.taxonomy.names if each[:2] == name[:2] or each[-5:] == name[-5:]]
        if close := difflib.get_close_matches(name, names, 3, 0.85):
            yield f"  Names like it: {', '.join(close)}"
        if library.taxonomy.find(genus := name.partition(" ")[0]):
            yield f"  The library has other {genus}"


def _taxon_lines(library: Library, taxon: int) -> Iterator[str]:
    """A taxon's lineage and records, and in each primer window whether its species can be told apart."""
    taxonomy, paths = library.taxonomy, library.taxonomy.paths[library.taxa]
    groups = np.flatnonzero((paths == taxon).any(axis=1))
    species = set(paths[groups, SPECIES].tolist()) - {ROOT}
    rank = RANKS[taxonomy.paths[taxon].tolist().index(taxon)]
    yield f"{taxonomy.names[taxon]} ({rank}): {' > '.join(filter(None, taxonomy.lineage(taxon)))}"
    yield f"  Records: {library.records[groups].sum():,}" + f", of {len(species):,} species" * (taxon not in species)
    for name, window in WINDOWS.items() if species else ():
        alike = lookalikes(library, groups, window)
        shared = {each for each in species if alike.get(each)}
        if not (covered := species.intersection(alike)):
            verdict = "no record covers it"
        elif taxon in species:
            verdict = f"shares a barcode with {_names(library, alike[taxon])}" if shared else "told apart"
        else:
            verdict = f"{len(covered - shared):,} species told apart" + f"; not {_names(library, shared)}" * bool(
                shared
            )
        yield f"  {name + ':':<9}{verdict}"


def _names(library: Library, taxa: set[int]) -> str:
    names = sorted(library.taxonomy.names[taxon] for taxon in taxa)
    return ", ".join(names[:MOST_NAMED]) + f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
