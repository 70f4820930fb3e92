"""Examples for the calibrator: reads whose truth is known, called against libraries that were built without them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Bools, Floats, Ints
from taxastream.classify.calibrator import INPUTS
from taxastream.classify.decision import comparable
from taxastream.classify.evidence import Weigher
from taxastream.classify.model import Model
from taxastream.library.index import Index
from taxastream.references.assembly import assemble
from taxastream.references.build import animal_references
from taxastream.references.groups import References
from taxastream.references.holdout import Plan, outcomes, split, truth_of
from taxastream.references.kmeans import index_of, nearest_lists
from taxastream.sequence.taxonomy import FAMILY, ORDER, SPECIES
from taxastream_training.examples import Examples

DECOY_SHARE = 0.08  # of the reads
UNNAMED_SHARE = 0.1  # of the records of a thinned library, as users' references have them
CHUNK = 2048


def plans(records: int, rounds: int) -> list[Plan]:
    """Libraries from the whole reference down to a dozen species."""
    shares = [(1, 0.25), (0.25, 0.05), (0.03, 0.03), *[(0.003, 0.008), (0.0003, 0.004)] * 2]  # of species, of records
    thinned = [Plan(species, 100 + round(records * reads)) for species, reads in shares]
    return [*thinned, *[Plan(0.7, 100 + records // 150, rank) for rank in (ORDER, FAMILY)] * 2] * rounds


class Labelled(NamedTuple):
    inputs: Floats  # [read, INPUTS]
    labels: Bools  # [read, output]


class Folds:
    def __init__(self, animals: Examples, decoys: Examples, model: Model) -> None:
        self.animals, self.decoys, self.model = animals, decoys, model
        self.decoy_references = References.of(((r.lineage, r.sequence) for r in decoys.records), model, {})
        self.all_decoys, _ = index_of(self.decoy_references.groups().means)
        named = ((record.lineage, record.sequence) for record in animals.records)
        self.references = animal_references(named, self.all_decoys, model, {})
        self.paths = animals.paths[self.references.numbers]

    def label(self, plan: Plan, rng: np.random.Generator) -> dict[bool, Labelled]:
        """Examples for a library with sequences, and for one without."""
        kept, queries = split(self.paths, plan, rng)
        decoy_index, decoy_queries = self._split_decoys(round(plan.reads * DECOY_SHARE), rng)
        references = self.references.only(kept)
        if plan.species_share < 1:
            unnamed = rng.random(len(references.lineages)) < UNNAMED_SHARE * rng.integers(2)
            lineages = [
                (*each[:SPECIES], "") if cut else each for each, cut in zip(references.lineages, unnamed, strict=True)
            ]
            references = replace(references, lineages=lineages)
        library = assemble(references.groups(), decoy_index, self.model.version)
        weighers = {
            True: Weigher(library, self.model),
            False: Weigher(replace(library, sequences=library.sequences[:0]), self.model),
        }

        parts: dict[bool, list[Labelled]] = {True: [], False: []}
        for examples, numbers in ((self.animals, self.references.numbers[queries]), (self.decoys, decoy_queries)):
            for records in np.array_split(numbers, len(numbers) // CHUNK + 1):
                reads, _ = examples.reads(records, rng)
                usable = comparable(reads)
                reads, records = reads.only(usable), records[usable]
                animal = np.full(len(records), examples is self.animals)
                truth = truth_of(library.taxonomy, [examples.records[record].lineage for record in records.tolist()])
                identity = weighers[True].weigh(examples.clean.only(records)).identity
                for with_sequences, weigher in weighers.items():
                    evidence = weigher.weigh(reads)
                    labels = np.column_stack([outcomes(evidence, truth, identity) & animal[:, None], ~animal])
                    parts[with_sequences].append(Labelled(evidence.inputs.pick(*INPUTS), labels))
        return {with_sequences: joined(part) for with_sequences, part in parts.items()}

    def _split_decoys(self, reads: int, rng: np.random.Generator) -> tuple[Index, Ints]:
        """An index of the decoys that are kept, and reads' records from the rest: single ones and whole index lists."""
        lists = nearest_lists(self.decoy_references.features, self.all_decoys.centres)
        lists_out = rng.random(len(self.all_decoys.centres)) < rng.uniform(0.05, 0.5)
        out = lists_out[lists] | (rng.random(len(lists)) < 0.12)
        out[rng.choice(len(out), 2, replace=False)] = True, False
        index, _ = index_of(self.decoy_references.only(~out).groups().means)
        weights = 1 / np.bincount(lists)[lists[out]] ** 0.5
        return index, rng.choice(self.decoy_references.numbers[out], reads, p=weights / weights.sum())


def joined(parts: Sequence[Labelled]) -> Labelled:
    return Labelled(np.concatenate([part.inputs for part in parts]), np.concatenate([part.labels for part in parts]))
