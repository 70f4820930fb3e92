"""Whether some of a pileup's reads are of another haplotype.

Two explanations are weighed. Either each read has its errors by chance, at the rates that the pileup shows; or a group
of reads shares its bases at some sites because its template had them. Bases that come together read after read make a
strong case. A single site makes one only if its count stands out from those of all other sites.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from taxastream.base.arrays import Bools, Bytes, Floats, Ints
from taxastream.base.jit import kernel
from taxastream.cluster.error_rates import WITHOUT_INDELS, learn_spread, log_chance
from taxastream.sequence.alphabet import DOUBT

BASE_CODES = np.arange(4, dtype=np.uint8)[:, None]
LEAST_EVIDENCE = 5.0  # the natural log of the odds for a second haplotype
MOST_ALLELES, MOST_SEEDS = 96, 3  # that are tried in pairs; and of single ones and of pairs, that are followed up
SEED_EXCESS, PAIR_EXCESS = 12.0, 9.0  # log odds over the mean error rate, and over chance, from which one is
LOCUS = 8  # bases; one error may spoil several within this distance, so they count as one
ROUNDS = 3
AGREEMENT = 0.6  # of a group's reads at a site, for their base to count as the group's
# Of the differences within a species, by the place in the codon: the share of transversions, and of transitions.
CHANGES = np.array([[0.04, 0.11], [0.02, 0.04], [0.19, 0.6]])


class Split(NamedTuple):
    """A second haplotype."""

    sites: Ints
    ours: Bytes  # [site]: its bases
    theirs: Bytes  # those of the other reads
    inside: Bools  # [read]
    evidence: float


class Pile:
    """The reads of one haplotype, as far as is known."""

    def __init__(self, matrix: Bytes, reverse: Bools, haplotype: Bytes, phase: int, blurred: Bools | None) -> None:
        """`matrix` is [read, position], and `phase` where a codon starts.

        Of reads with indels, a `blurred` site shows nothing alone. It is None for reads that have next to none.
        """
        self.matrix, self.reverse, self.haplotype, self.phase = matrix, reverse, haplotype, phase
        self._blurred = blurred
        self.counts = count_bases(matrix, reverse, np.ones(len(matrix), np.bool_))
        self._wrong = (haplotype != BASE_CODES) & (haplotype < DOUBT)  # [base, position]

    def best_split(self, least: int) -> Split | None:
        """The second haplotype of `least` reads or more with the most evidence, if any has enough."""
        splits, covered = [], np.zeros(len(self.matrix), np.bool_)
        for seed in self._seeds(least):
            if (seed & ~covered).sum() >= least and (split := self._grown(seed, least)):
                splits.append(split)
                covered |= split.inside
        return max(splits, key=lambda split: split.evidence, default=None)

    def _seeds(self, least: int) -> Iterator[Bools]:
        """The reads with a pair of bases that come together too often, then those with a base that is too common."""
        totals = self.counts.sum(axis=0)
        bases, sites = np.nonzero(self._wrong & (totals >= least))
        if not len(sites):
            return
        depths = self.counts.sum(axis=1)
        mean = (self.counts * self._wrong).sum() / (3 * depths.sum())
        counts, expected = self.counts[:, bases, sites], mean * depths[:, sites]
        # A base that one strand has and the other lacks counts for no more than the other shows.
        shares = np.where(depths[:, sites] > 0, (counts + 1) / np.maximum(depths[:, sites], 1), 1).min(axis=0)
        beyond = excess(np.minimum(counts.sum(axis=0), 2 * shares * depths[:, sites].sum(axis=0)), expected.sum(axis=0))
        top = np.argsort(-beyond, kind="stable")[:MOST_ALLELES]
        bases, sites, counts, beyond = bases[top], sites[top], counts[:, top], beyond[top]
        carried = self.matrix[:, sites] == bases
        together = (as_numbers := carried.astype(np.float32)).T @ as_numbers
        linked = np.nonzero(np.triu(together >= least) & (np.abs(sites - sites[:, None]) > LOCUS))
        by_chance = (counts[:, linked[0]] * counts[:, linked[1]] / np.maximum(depths[:, sites[linked[0]]], 1)).sum(
            axis=0
        )
        links = excess(together[linked], by_chance)
        for pair in np.argsort(-links, kind="stable")[:MOST_SEEDS]:
            if links[pair] >= PAIR_EXCESS:
                yield carried[:, linked[0][pair]] & carried[:, linked[1][pair]]
        yield from carried.T[:MOST_SEEDS][beyond[:MOST_SEEDS] >= SEED_EXCESS]

    def _grown(self, inside: Bools, least: int) -> Split | None:
        """The haplotype of these reads, with all the reads that it fits better than the others' does."""
        for _ in range(ROUNDS):
            own = count_bases(self.matrix, self.reverse, inside).sum(axis=0)
            rest = self.counts.sum(axis=0) - own
            ours, theirs = own.argmax(axis=0).astype(np.uint8), rest.argmax(axis=0).astype(np.uint8)
            agreed = own.max(axis=0) >= np.maximum(AGREEMENT * own.sum(axis=0), 2)
            sites = np.flatnonzero(agreed & (ours != theirs) & (rest.max(axis=0) >= 2) & (self.haplotype < DOUBT))
            if not len(sites):
                return None
            ours, theirs, before = ours[sites], theirs[sites], inside
            rates = (rest[ours, sites] + 0.5) / (rest[:, sites].sum(axis=0) + 1)
            sizes = np.array([len(inside) - inside.sum(), inside.sum()])
            inside = likeliest(self.matrix[:, sites], np.stack([theirs, ours]), sizes, rates) == 1
            if min(inside.sum(), len(inside) - inside.sum()) < least:
                return None
            if np.array_equal(inside, before):
                break
        return self._weighed(Split(sites, ours, theirs, inside, 0))

    def _weighed(self, split: Split) -> Split | None:
        """The split with its evidence, and without the sites that add none."""
        sites, ours, theirs, inside, _ = split
        columns = self.matrix[:, sites]
        sides = (columns == ours).astype(np.float32) - (columns == theirs)  # [read, site]
        own = count_bases(columns, self.reverse, inside)
        at, rest = np.arange(len(sites)), self.counts[:, :, sites] - own
        # [strand, site]: our reads with our base and with theirs, and the same of their reads
        (kept, lost), (gained, plain) = ((each[:, ours, at], each[:, theirs, at]) for each in (own, rest))
        transitions = ours ^ theirs == 1

        wrong = np.hstack([kept + gained, lost + plain, lost, gained])
        depths = wrong + np.hstack([lost + plain, kept + gained, kept, plain])
        chances = log_chance(self._spreads, wrong, depths, np.tile(transitions, 4)).reshape(4, -1)
        by_chance, in_groups = np.logaddexp(*chances[:2]), chances[2:].sum(axis=0)  # the first, with either base true
        prior = (
            CHANGES[(sites - self.phase) % 3, transitions.astype(np.intp)] / (2 - transitions) * 3 / len(self.haplotype)
        )
        near = np.abs(sites - sites[:, None]) <= LOCUS
        # One site alone sorts the reads by their base, so that no group can show an error there.
        gains = in_groups * (len(sites) > 1) - by_chance + np.log(prior)
        if not near.all():  # each site must also hold in the reads that the other sites pick
            picked = sides @ ~near > 0
            holds = (picked & (sides > 0)).sum(axis=0) >= AGREEMENT * (picked & (sides != 0)).sum(axis=0)
            gains[~holds & (at != gains.argmax())] = 0
        counted = (gains > 0) & (np.where(near, gains, -np.inf).argmax(axis=1) == at)
        telling = sides.any(axis=1)
        evidence = float(gains[counted].sum()) - _log_ways(int(telling.sum()), int((telling & inside).sum()))
        shown = gains > 0
        if evidence < LEAST_EVIDENCE or (
            counted.sum() == 1 and self._blurred is not None and self._blurred[sites[counted]].all()
        ):
            return None
        return Split(sites[shown], ours[shown], theirs[shown], inside, evidence)

    @cached_property
    def _spreads(self) -> Floats:
        """The spread of the error rates: of transversions, and of transitions."""
        depths, transition = self.counts.sum(axis=1), self.haplotype ^ 1 == BASE_CODES
        kinds = (np.nonzero(self._wrong & each) for each in (~transition, transition))
        spreads = np.stack(
            [learn_spread(self.counts[:, bases, at].ravel(), depths[:, at].ravel()) for bases, at in kinds]
        )
        return spreads * (WITHOUT_INDELS if self._blurred is None else 1)


def likeliest(columns: Bytes, haplotypes: Bytes, sizes: Ints, rates: Floats) -> Ints:
    """[read]: its likeliest haplotype, by its bases at some sites, the error `rates` there, and their `sizes`."""
    weights = np.log(1 / np.minimum(rates, 0.5) - 1)
    fits = [(columns == haplotype) @ weights for haplotype in haplotypes]
    best: Ints = (np.log(sizes + 0.5)[:, None] + fits).argmax(axis=0)
    return best


def excess(counts: Floats, expected: Floats) -> Floats:
    """The Poisson log odds that each count has a higher mean than was expected."""
    counts = np.maximum(counts, expected := expected + 1e-9)
    odds: Floats = counts * np.log(counts / expected) - counts + expected
    return odds


def _log_ways(reads: int, chosen: int) -> float:
    """What it costs to say which reads are of the second haplotype, where any share is as likely as its tenth."""
    fewer = max(min(chosen, reads - chosen), 1)
    ways = math.lgamma(reads + 1) - math.lgamma(chosen + 1) - math.lgamma(reads - chosen + 1)
    return ways + math.log(fewer * math.log(reads + 2))


@kernel
def count_bases(matrix: Bytes, reverse: Bools, rows: Bools) -> Ints:
    """[strand, base, position]: how many of these rows have the base there."""
    counts = np.zeros((2, 4, matrix.shape[1]), np.int32)
    for read in range(len(matrix)):
        for base in range(4 * rows[read]):
            row, own = matrix[read], counts[int(reverse[read]), base]
            for at in range(len(row)):
                own[at] += row[at] == np.uint8(base)
    return counts
