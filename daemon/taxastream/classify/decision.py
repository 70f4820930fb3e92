"""From the calibrator's probabilities to calls."""

import numpy as np

from taxastream.align.alignment import ProfileAlignment
from taxastream.base.arrays import Bools, Bytes, Floats, Ints
from taxastream.classify.calibrator import NOT_ANIMAL, NOVEL
from taxastream.classify.calls import Calls, Reason, Status
from taxastream.classify.evidence import Evidence
from taxastream.classify.vote import RANK_COUNT
from taxastream.networks.features import covered_blocks
from taxastream.sequence.batch import NO_SAMPLE, ReadBatch
from taxastream.sequence.taxonomy import ROOT, SPECIES

# The probability that a name must have, from phylum to species. The calibrator takes an animal to be as likely
# missing from the library as in it, so one half weighs a missed species the same as a wrongly named one.
LEAST_CONFIDENCE = np.array([0.9, 0.9, 0.9, 0.8, 0.8, 0.5], np.float32)
CLEAR_SPECIES = 0.55  # also passes the ranks above, or one stray record of another genus would cost a species its name
LEAST_SHARE = 0.58  # of the vote: a tie goes to the common ancestor
LEAST_NOVELTY = 0.8
NOVELTY_OF_KNOWN = 0.15  # at most: naming a novel animal after its relative would hide it

MAX_READ_LENGTH = 2_000_000
LEAST_READ_LENGTH = 100
LEAST_BLOCKS = 3
MOST_ERROR = 0.25

STATUS_OF_REASON = np.full(len(Reason), Status.UNUSABLE, np.uint8)
STATUS_OF_REASON[[Reason.NOT_COI, Reason.NOT_ANIMAL]] = Status.OFF_TARGET


def comparable(alignment: ProfileAlignment) -> Bools:
    """Which reads hold enough of the barcode to be compared with a library."""
    return np.asarray(alignment.aligned & (covered_blocks(alignment.codes).sum(axis=1) >= LEAST_BLOCKS))


def adjusted(probabilities: Floats, odds: Floats) -> Floats:
    """The calibrator's probabilities with a library's own factors on their odds."""
    raised = probabilities * np.append(odds, np.float32(1))
    result = raised / (raised + (1 - probabilities).clip(0))
    result[:, :RANK_COUNT] = np.minimum.accumulate(result[:, :RANK_COUNT], axis=1)
    return np.asarray(result)


def safe_ranks(lineages: Ints, shares: Floats, probabilities: Floats) -> Bools:
    """[read, rank]: whether the lineage has a name there that is sure enough to give."""
    named = lineages != ROOT
    passes = (probabilities[:, :RANK_COUNT] >= LEAST_CONFIDENCE) & (shares >= LEAST_SHARE)
    passes[:, SPECIES] &= probabilities[:, NOVEL] < NOVELTY_OF_KNOWN
    passes |= (passes[:, SPECIES] & named[:, SPECIES] & (probabilities[:, SPECIES] >= CLEAR_SPECIES))[:, None]
    return np.asarray(np.logical_and.accumulate(passes | ~named, axis=1) & named)


def screen(batch: ReadBatch, alignment: ProfileAlignment) -> Bytes:
    """The reason why each read can't be compared with the library, if it has one."""
    lengths = np.diff(batch.offsets)
    reasons = {
        Reason.NO_SAMPLE: np.array([sample == NO_SAMPLE for sample in batch.samples], bool)[batch.sample_of],
        Reason.TOO_LONG: lengths > MAX_READ_LENGTH,
        Reason.TOO_SHORT: np.where(alignment.aligned, ~comparable(alignment), lengths < LEAST_READ_LENGTH),
        Reason.LOW_QUALITY: alignment.stated_error > MOST_ERROR,
        Reason.NOT_COI: ~alignment.aligned,
    }
    reason = np.zeros(len(batch), np.uint8)
    for each, applies in reversed(reasons.items()):
        reason[applies] = each
    return reason


def decide(reason: Bytes, evidence: Evidence, probabilities: Floats) -> Calls:
    """The calls of a batch. `evidence` and `probabilities` have a row for each read that `screen` gave no reason."""
    rows = np.arange(len(probabilities))
    safe = safe_ranks(evidence.lineages, evidence.shares, probabilities)
    depth = SPECIES - safe[:, ::-1].argmax(axis=1)
    called, novelty = safe.any(axis=1), probabilities[:, NOVEL]
    status = np.where(novelty >= LEAST_NOVELTY, Status.NOVEL, Status.AMBIGUOUS)
    status[safe[:, SPECIES]] = Status.KNOWN

    animal = probabilities[:, NOT_ANIMAL] < 0.5
    compared = np.flatnonzero(reason == Reason.NONE)
    reason = reason.copy()
    reason[compared[~animal]] = Reason.NOT_ANIMAL

    def of_animals(values: np.ndarray, others: np.ndarray) -> np.ndarray:
        merged = others.copy()
        merged[compared[animal]] = values[animal]
        return merged

    no_taxon, no_figure = np.full(len(reason), ROOT, np.int32), np.full(len(reason), np.nan, np.float32)
    return Calls(
        status=of_animals(status, STATUS_OF_REASON[reason]),
        reason=reason,
        taxon=of_animals(np.where(called, evidence.lineages[rows, depth], ROOT), no_taxon),
        confidence=of_animals(np.where(called, probabilities[rows, depth], np.nan), no_figure),
        novelty=of_animals(novelty, np.zeros(len(reason), np.float32)),
        nearest=of_animals(evidence.nearest, no_taxon),
        similarity=of_animals(evidence.similarity, no_figure),
        identity=of_animals(evidence.identity, no_figure),
    )
