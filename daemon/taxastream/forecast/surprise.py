"""How much a barcode surprises the forecaster, and where.

Real barcodes vary most at third codon positions, by an amount that differs from one lineage to the next. So the
surprise counts only what random mutation explains better than the forecaster does. And a lineage far from all that it
was trained on has other amino acids, but like ones, where a decayed copy has any.
"""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from taxastream.align.alignment import ProfileAlignment
from taxastream.base.arrays import Floats, Ints
from taxastream.forecast.codons import TRIPLETS, UNALIGNED, CodonSequence, split_aligned, triplets_of
from taxastream.forecast.model import Forecaster
from taxastream.forecast.series import bases_of
from taxastream.sequence.alphabet import BASES
from taxastream.sequence.coi import INVERTEBRATE

DECAY = 0.05  # the share of mutated bases in the decayed copy that a barcode is compared with
FAR = 0.15  # the share of amino acids that a far lineage has replaced
FAR_RARITY = 20  # the bits by which such a lineage is rare
SPAN = 10  # codons in the most surprising stretch
AT_ONCE = 8  # sequences; more would leave the cache

_BASE_DECAY = np.where(np.eye(4), 1 - DECAY, DECAY / 3)
_CODON_DECAY = np.vstack([reduce(np.kron, [_BASE_DECAY] * 3), np.ones(TRIPLETS)]).astype(np.float32)


class Surprise(NamedTuple):
    bits: float  # log2 of the odds of a decayed copy against a barcode
    start: int  # the first and last base of the most surprising stretch, from 1
    end: int


def surprise_of(codons: CodonSequence, expected: Floats) -> Surprise | None:
    """A sequence's surprise, or None if it has no whole codon in the profile. `expected` is [codon, triplet]."""
    triplets = triplets_of(codons.bases)
    if not len(scored := np.flatnonzero((triplets < TRIPLETS) & (codons.numbers != UNALIGNED))):
        return None
    as_copy = np.einsum("sc,sc->s", expected, _CODON_DECAY.take(triplets, axis=0))
    bits = np.log2(as_copy[scored] / (expected[scored, triplets[scored]] + 1e-12))
    first = int(np.convolve(bits, np.ones(min(SPAN, len(bits))), "valid").argmax())
    ends = int(codons.source[3 * scored[first]]), int(codons.source[3 * scored[first : first + SPAN][-1] + 2])
    total = float(bits.sum())
    if total > 0:
        total -= float(np.logaddexp2(0, _far_bits(expected[scored], triplets[scored]) - FAR_RARITY))
    return Surprise(bits=round(total, 1), start=min(ends) + 1, end=max(ends) + 1)


def _far_bits(expected: Floats, triplets: Ints) -> float:
    """Log2 of the odds of a far lineage's barcode against one that the forecaster expects."""
    replacing = _likeness() * (expected.sum(axis=0) + 1)  # by the codons that this kind of animal uses
    replaced = np.einsum("sc,cs->s", expected, (replacing / replacing.sum(axis=1, keepdims=True))[:, triplets])
    return float(np.log2(1 - FAR + FAR * replaced / (expected[np.arange(len(triplets)), triplets] + 1e-12)).sum())


@cache
def _likeness() -> Floats:
    """[triplet, triplet]: the odds that a working protein has the one's amino acid for the other's, by BLOSUM62."""
    from Bio.Align import substitution_matrices  # it takes long to load, and few runs need it
    from Bio.Seq import translate

    scores = substitution_matrices.load("BLOSUM62")
    acids = [translate("".join(codon), INVERTEBRATE) for codon in product(BASES, repeat=3)]
    return np.array([[2 ** (scores[one][other] / 2) * (other != "*") for other in acids] for one in acids])


def surprises(forecaster: Forecaster, sequences: Sequence[str], alignment: ProfileAlignment) -> list[Surprise | None]:
    """The surprise of each sequence. Those of one length go through the forecaster together."""
    by_length: dict[int, list[int]] = {}
    codons: dict[int, CodonSequence] = {}
    for row in np.flatnonzero(alignment.aligned).tolist():
        codons[row] = split_aligned(bases_of(sequences[row]), alignment, row)
        by_length.setdefault(len(codons[row].bases), []).append(row)
    found: list[Surprise | None] = [None] * len(sequences)
    for rows in (alike[at : at + AT_ONCE] for alike in by_length.values() for at in range(0, len(alike), AT_ONCE)):
        bases, numbers = np.array([codons[row].bases for row in rows]), np.array([codons[row].numbers for row in rows])
        for row, expected in zip(rows, forecaster.codons(bases, numbers), strict=True):
            found[row] = surprise_of(codons[row], expected)
    return found
