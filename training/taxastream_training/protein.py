"""Learn which amino acids, at each codon of the barcode, mark an animal."""

from itertools import product

import numpy as np
from Bio.Seq import translate

from taxastream.base.arrays import Floats
from taxastream.classify.protein import NO_CODON, codons
from taxastream.sequence.alphabet import BASES
from taxastream_training.examples import Examples

SMOOTHING = 0.03
# By the invertebrate mitochondrial code, but TGG stands apart: most animals write tryptophan as TGA, as few others can.
MEANINGS = [codon if codon == "TGG" else translate(codon, table=5) for codon in map("".join, product(BASES, repeat=3))]
AMINO_ACID = np.unique(MEANINGS, return_inverse=True)[1]


def animal_odds(animals: Examples, decoys: Examples) -> Floats:
    """[codon of the profile, triplet]: the log odds of an animal against a decoy, in bits. See classify.protein."""
    odds = np.log2(_shares(animals) / _shares(decoys))[:, AMINO_ACID]
    return np.pad(odds, ((0, 0), (0, 1))).astype(np.float32)


def _shares(examples: Examples) -> Floats:
    """[codon of the profile, amino acid]: its smoothed share of the examples."""
    columns = codons(examples.clean.codes).T
    by_codon = np.stack([np.bincount(column, examples.weights, NO_CODON + 1)[:NO_CODON] for column in columns])
    counts = by_codon @ np.eye(AMINO_ACID.max() + 1)[AMINO_ACID] + 1e-9
    return np.asarray((1 - SMOOTHING) * counts / counts.sum(axis=1, keepdims=True) + SMOOTHING / counts.shape[1])
