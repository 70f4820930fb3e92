"""A library calibrates itself: it is built without some of its records and taxa, and called with reads of those."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from taxastream.align.profile import align_reads
from taxastream.base.arrays import Bools, Floats, Ints
from taxastream.classify.calibrator import NOVEL
from taxastream.classify.decision import adjusted, comparable, safe_ranks
from taxastream.classify.evidence import Weigher
from taxastream.classify.model import Model
from taxastream.classify.vote import RANK_COUNT
from taxastream.library.index import Index
from taxastream.library.library import NEUTRAL_ODDS
from taxastream.references.assembly import assemble
from taxastream.references.groups import References
from taxastream.references.holdout import Plan, outcomes, split, truth_of
from taxastream.references.simulate import field_reads, with_transitions
from taxastream.sequence.alphabet import MISSING, letters
from taxastream.sequence.batch import batch_of
from taxastream.sequence.coi import WINDOWS
from taxastream.sequence.planes import unpack
from taxastream.sequence.taxonomy import FAMILY, GENUS, ROOT, SPECIES, Taxonomy

LEAST_READS, MOST_READS, READS_A_RECORD = 2_000, 24_000, 10
FEW_SPECIES, MOST_FOLDS = 2_000, 16  # with fewer, a fifth of the species is left out, several times over
# The model's calibrator was fitted on libraries of every size, so few records should move it little.
PRIOR_SPREAD = 0.5  # in log odds
SHIFTS = np.linspace(-3, 0.5, 71)
ENOUGH_KIN, KIN_DISTANCES = 30, (0.015, 0.1)
USUAL_ERROR = 0.07  # reads with more count for the calibration, but not for the accuracy to expect


class Trials(NamedTuple):
    """Simulated reads with their truth and their calls: an array per field, a row per read."""

    records: Ints
    withheld: Bools  # it is of a real record that is not in the library
    windows: Ints
    errors: Floats
    truth: Ints  # [read, rank]
    lineages: Ints
    shares: Floats
    probabilities: Floats  # [read, output]
    outcomes: Bools


class Accuracy(NamedTuple):
    window: str
    case: str
    records: int
    right: float  # percent of the reads
    wrong: float


def calibrate(references: References, decoys: Index, model: Model) -> tuple[Floats, list[Accuracy]]:
    """The factor for the odds of each rank and of novelty, and the accuracy with those."""
    taxonomy, taxon_of = Taxonomy.of(references.lineages)
    paths = taxonomy.paths[[taxon_of[lineage] for lineage in references.lineages]]
    species = len(set(paths[:, SPECIES].tolist()) - {ROOT})
    if species < 2:
        return NEUTRAL_ODDS, []
    folds = min(-(-FEW_SPECIES // species), MOST_FOLDS)
    reads = min(max(READS_A_RECORD * len(paths), LEAST_READS), MOST_READS)
    plan, rng = Plan(1 if folds == 1 else 0.8, reads // folds), np.random.default_rng(0)
    parts = [_fold(references, paths, plan, decoys, model, rng) for _ in range(folds)]
    trials = Trials(**{field: np.concatenate([getattr(part, field) for part in parts]) for field in Trials._fields})
    odds = _best_odds(trials)
    return odds, _accuracy(trials, odds)


def _fold(references: References, paths: Ints, plan: Plan, decoys: Index, model: Model, rng: Generator) -> Trials:
    """Build a library without some of the records, and call simulated reads against it."""
    kept, queries = split(paths, plan, rng)
    library = assemble(references.only(kept).groups(), decoys, model.version)
    truth = truth_of(library.taxonomy, [references.lineages[record] for record in queries.tolist()])
    codes, withheld = unpack(references.sequences[queries]), ~kept[queries]

    # A library with one species a genus can't show how near a stranger may come, so relatives are made up for it.
    kin = len(np.unique(queries[(truth[:, GENUS] != ROOT) & (truth[:, SPECIES] == ROOT)]))
    members = np.flatnonzero(truth[:, SPECIES] != ROOT)
    copied = rng.choice(members, round(len(members) * 0.5 * max(0, 1 - kin / ENOUGH_KIN)))
    relatives = with_transitions(codes[copied], rng.uniform(*KIN_DISTANCES, len(copied)), rng)
    codes, queries = np.concatenate([codes, relatives]), np.concatenate([queries, queries[copied]])
    truth = np.concatenate([truth, truth[copied] * (np.arange(RANK_COUNT) != SPECIES)])
    withheld = np.concatenate([withheld, np.full(len(copied), False)])

    weigher = Weigher(library, model)
    barcodes = [letters(row[row != MISSING]) for row in codes]
    reads, errors, windows = field_reads(barcodes, -(codes != MISSING).argmax(axis=1), model.profile, rng)
    usable = comparable(reads)
    evidence = weigher.weigh(reads.only(usable))
    clean = weigher.weigh(align_reads(batch_of(barcodes), model.profile).only(usable))
    return Trials(
        records=queries[usable],
        withheld=withheld[usable],
        windows=windows[usable],
        errors=errors[usable],
        truth=truth[usable],
        lineages=evidence.lineages,
        shares=evidence.shares,
        probabilities=model.calibrator(with_sequences=True)(evidence.inputs),
        outcomes=outcomes(evidence, truth[usable], clean.identity),
    )


def _best_odds(trials: Trials) -> Floats:
    """The odds factors of least log loss. All reads together weigh as much as their records: copies add nothing."""
    weight = len(np.unique(trials.records)) / max(len(trials.records), 1)
    counted = np.column_stack([trials.lineages != ROOT, np.full(len(trials.records), True)])
    losses = []
    for shift in SHIFTS:
        stated = adjusted(trials.probabilities, np.exp(shift) * NEUTRAL_ODDS)[:, : NOVEL + 1]
        misses = -np.log(np.where(trials.outcomes, stated, 1 - stated).clip(1e-4))
        losses.append(weight * misses.sum(axis=0, where=counted) + (shift / PRIOR_SPREAD) ** 2 / 2)
    return np.asarray(np.exp(SHIFTS[np.argmin(losses, axis=0)]), np.float32)


def _accuracy(trials: Trials, odds: Floats) -> list[Accuracy]:
    named = safe_ranks(trials.lineages, trials.shares, adjusted(trials.probabilities, odds))
    right, has = trials.outcomes[:, :RANK_COUNT], trials.truth != ROOT
    cases = {
        "species of the library: its species": (has[:, SPECIES], SPECIES),
        "missing species: any species": (~has[:, SPECIES] & has[:, GENUS], SPECIES),
        "missing species: its genus": (~has[:, SPECIES] & has[:, GENUS], GENUS),
        "missing genus: its family": (~has[:, GENUS] & has[:, FAMILY], FAMILY),
        "missing family: any family": (~has[:, GENUS] & ~has[:, FAMILY], FAMILY),
    }
    figures = []
    for number, window in enumerate(WINDOWS):
        for case, (reads, rank) in cases.items():
            if (reads := reads & trials.withheld & (trials.windows == number) & (trials.errors <= USUAL_ERROR)).any():
                hits, misses = (100 * float((named & each)[reads, rank].mean()) for each in (right, ~right))
                figures.append(Accuracy(window, case, len(np.unique(trials.records[reads])), right=hits, wrong=misses))
    return figures
