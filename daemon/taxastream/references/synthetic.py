"""Synthetic barcodes, for the demo and tests. No real sequence ships, so they are made to fit a taxon's features."""

import numpy as np

from taxastream.align.banded import PAD, UNKNOWN_ROW
from taxastream.base.arrays import Bytes, Floats
from taxastream.classify.classifier import Classifier
from taxastream.networks.features import BLOCK, BLOCK_FEATURES, BLOCKS, LEAD, LEVEL_RATIO
from taxastream.references.simulate import with_transitions
from taxastream.sequence.alphabet import encode, letters
from taxastream.sequence.coi import PROFILE_LENGTH, STOPS, VERTEBRATE

CODONS = np.array(np.unravel_index(np.arange(64), (4, 4, 4)), np.uint8).T
ROUNDS, PROPOSALS = 250, 64
PRIOR_WEIGHT = 15.0  # squared feature distance that is worth one unit of the profile's score


def synthetic_barcode(classifier: Classifier, species: str, rng: np.random.Generator) -> str:
    """A barcode with the features of the species' commonest group, found by changing codons block by block."""
    library = classifier.library
    groups = np.flatnonzero(np.isin(library.taxa, classifier.taxonomy.find(species)))
    target = _blocks(library.index.means[groups[library.records[groups].argmax()]]) * LEVEL_RATIO
    scores = _codon_scores(classifier)
    odds = np.exp((scores - scores.max(axis=2, keepdims=True)) / 8)
    limits = np.cumsum(odds / odds.sum(axis=2, keepdims=True), axis=2)
    best, blocks, slots = scores.argmax(axis=2), np.arange(BLOCKS), np.arange(BLOCK // 3)
    for _ in range(ROUNDS):
        proposals = np.tile(best, (PROPOSALS, 1, 1))  # [proposal, block, codon]; the first stays as it is
        proposal, block, slot = np.nonzero(rng.random(proposals[1:].shape) < 0.25)
        proposals[1 + proposal, block, slot] = (limits[block, slot] > rng.random((len(slot), 1))).argmax(axis=1)
        features = _blocks(classifier.model.features(_base_codes(proposals)))
        misfit = (np.square(features - target) * (target != 0)).sum(axis=2)  # [proposal, block]
        prior = scores[blocks[:, None], slots, proposals].sum(axis=2)
        best = proposals[(misfit - PRIOR_WEIGHT * prior).argmin(axis=0), blocks]
    return letters(_base_codes(best[None])[0])


def relative_of(barcode: str, distance: float, rng: np.random.Generator) -> str:
    """A barcode that differs in this share of its bases and codes for the same protein."""
    return letters(with_transitions(encode(barcode)[None], np.array([distance]), rng)[0])


def _codon_scores(classifier: Classifier) -> Floats:
    """[block, codon of the block, which of the 64]: the profile's score, over the bases that may come before."""
    scores = classifier.model.profile.scores[:UNKNOWN_ROW, PAD - LEAD :][:, : BLOCKS * BLOCK].T.astype(np.float32)
    first, second, third = (scores[i::3].reshape(BLOCKS * BLOCK // 3, -1, 4 ** (i + 1)).mean(axis=1) for i in range(3))
    total = np.repeat(first, 16, axis=1) + np.repeat(second, 4, axis=1) + third
    total[:, [letters(codon) in STOPS[VERTEBRATE] for codon in CODONS]] = -np.inf  # these include all other stops
    return np.asarray(total.reshape(BLOCKS, BLOCK // 3, 64))


def _base_codes(codons: np.ndarray) -> Bytes:
    return np.ascontiguousarray(CODONS[codons].reshape(len(codons), -1)[:, LEAD : LEAD + PROFILE_LENGTH])


def _blocks(features: np.ndarray) -> Floats:
    return features[..., : BLOCKS * BLOCK_FEATURES].reshape(*features.shape[:-1], BLOCKS, -1).astype(np.float32)
