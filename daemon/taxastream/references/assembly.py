"""From groups of references to a library: their taxonomy, their index and their neighbours."""

from dataclasses import replace

import numpy as np

from taxastream.library.index import Index
from taxastream.library.library import NEUTRAL_ODDS, Library
from taxastream.library.traits import neighbour_gaps, neighbours_of
from taxastream.references.groups import Groups
from taxastream.references.kmeans import index_of
from taxastream.sequence.taxonomy import Taxonomy


def assemble(groups: Groups, decoys: Index, model_version: str, old: Library | None = None) -> Library:
    """A library of these groups. With `old`, the first are that library's, and what stays the same is reused."""
    taxonomy, taxon_of = Taxonomy.of(groups.lineages)
    index, order = index_of(groups.means, old.index.centres if old else None)
    taxa = np.array([taxon_of[lineage] for lineage in groups.lineages], np.int32)[order]
    gaps, stale = np.zeros((len(order), 4), np.uint8), np.arange(len(order))
    if old:
        is_old = order < len(old.taxa)
        gaps[is_old], stale = old.neighbour_gaps[order[is_old]], neighbours_of(index, np.flatnonzero(~is_old))
    gaps[stale] = neighbour_gaps(index, taxonomy.paths[taxa], stale)
    sequence_order = np.argsort(np.repeat(np.argsort(order), groups.sizes), kind="stable")
    return Library(
        model_version=model_version,
        taxonomy=taxonomy,
        index=index,
        decoys=decoys,
        taxa=taxa,
        records=groups.records[order].astype(np.int32),
        neighbour_gaps=gaps,
        sizes=groups.sizes[order].astype(np.int32),
        sequences=groups.sequences[sequence_order],
        copies=groups.copies[sequence_order].astype(np.int32),
        odds=old.odds if old else NEUTRAL_ODDS,
    )


def extended(library: Library, new: Groups) -> Library:
    """The library with these groups beside its own."""
    new = new if library.has_sequences else without_sequences(new)
    both = Groups(
        lineages=[*map(library.taxonomy.lineage, library.taxa.tolist()), *new.lineages],
        means=np.concatenate([library.index.means, new.means]),
        records=np.concatenate([library.records, new.records]),
        sizes=np.concatenate([library.sizes, new.sizes]),
        sequences=np.concatenate([library.sequences, new.sequences]),
        copies=np.concatenate([library.copies, new.copies]),
    )
    return assemble(both, library.decoys, library.model_version, library)


def without_sequences(groups: Groups) -> Groups:
    return replace(groups, sizes=np.zeros_like(groups.sizes), sequences=groups.sequences[:0], copies=groups.copies[:0])
