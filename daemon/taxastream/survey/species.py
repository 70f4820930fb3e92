"""A cluster's haplotypes as OTUs: one for each species among them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from taxastream.align.alignment import END, START
from taxastream.align.pairwise import EDITS, Texts, align_pairs
from taxastream.classify.calls import Status
from taxastream.cluster.clusters import new_taxon_id
from taxastream.cluster.consensus import SAME_TAXON
from taxastream.sequence.alphabet import MISSING, encode
from taxastream.survey.barcodes import Barcode, Otu


def otus_of(
    sample: str, cluster_id: str, barcodes: Sequence[Barcode], counts: Sequence[int], last: Sequence[Otu]
) -> list[Otu]:
    """The haplotypes come with the commonest first. An OTU keeps the id of the nearest among the cluster's `last`."""
    groups: list[list[int]] = []
    for number, barcode in enumerate(barcodes):
        fitting = [group for group in groups if _one_species(barcodes[group[0]], barcode)]
        if fitting:
            min(fitting, key=lambda group: _distance(barcodes[group[0]], barcode)).append(number)
        else:
            groups.append([number])
    leads = [barcodes[group[0]] for group in groups]
    ids = _ids(cluster_id, leads, last)
    return [
        Otu(name, sample, cluster_id, tuple(barcodes[at] for at in group), tuple(counts[at] for at in group))
        for name, group in zip(ids, groups, strict=True)
    ]


def with_earlier_ids(otus: list[Otu], last: Sequence[Otu], earlier: dict[str, str]) -> list[Otu]:
    """Each new OTU under the id of the same animal among these barcodes, so that its alert and its mark go on.

    The ids that are taken leave `earlier`.
    """
    for number, otu in enumerate(otus if earlier else ()):
        if earlier.pop(otu.taxon_id, None) is None and all(each.taxon_id != otu.taxon_id for each in last) and earlier:
            ids, zeros = list(earlier), np.zeros(len(earlier), np.int64)
            barcode = Texts.repeated(otu.barcode.sequence, len(ids))
            found, _ = align_pairs(Texts.of(list(earlier.values())), zeros, barcode, clip=False)
            apart = (found[:, EDITS] + 0.1) / (found[:, END] - found[:, START] + 0.1)
            if apart.min() <= SAME_TAXON:
                otus[number] = replace(otu, taxon_id=ids[apart.argmin()])
                del earlier[otus[number].taxon_id]
    return otus


def _one_species(commoner: Barcode, rarer: Barcode) -> bool:
    """Without two species names to go by, they are one if they are close and nearest to the same reference."""
    if commoner.is_pseudogene != rarer.is_pseudogene or commoner.status.is_animal != rarer.status.is_animal:
        return False
    if commoner.species and rarer.species:
        return commoner.species == rarer.species
    in_doubt = not (rarer.exact or rarer.species)  # such as chimeras with an unseen parent
    if _distance(commoner, rarer) > SAME_TAXON * (1 + in_doubt) or (commoner.status == Status.NOVEL and rarer.species):
        return False
    far_from_all = commoner.status == rarer.status and commoner.status != Status.AMBIGUOUS
    return in_doubt or far_from_all or not _best_fits(commoner).isdisjoint(_best_fits(rarer))


def _best_fits(barcode: Barcode) -> set[int]:
    if barcode.species:
        return {barcode.species}
    scores = [near.similarity if near.identity is None else near.identity for near in barcode.nearest]
    return {near.taxon for near, score in zip(barcode.nearest, scores, strict=True) if score == scores[0]}


def _distance(one: Barcode, other: Barcode) -> float:
    first, second = encode(one.aligned), encode(other.aligned)
    shared = (first != MISSING) & (second != MISSING)
    return float((first != second)[shared].mean()) if shared.any() else 0.0


def _ids(cluster_id: str, leads: Sequence[Barcode], last: Sequence[Otu]) -> list[str]:
    if len(leads) == len(last) == 1:
        return [last[0].taxon_id]
    ids = [""] * len(leads)
    pairs = (
        (lead.taxon != otu.barcode.taxon, _distance(lead, otu.barcode), number, otu.taxon_id)
        for number, lead in enumerate(leads)
        for otu in last
    )
    for *_, number, taxon_id in sorted(pairs):
        if not ids[number] and taxon_id not in ids:
            ids[number] = taxon_id
    for number, lead in enumerate(leads):
        taxon_id = cluster_id
        while not ids[number] and taxon_id in ids:
            taxon_id = new_taxon_id(taxon_id + lead.sequence)
        ids[number] = ids[number] or taxon_id
    return ids
