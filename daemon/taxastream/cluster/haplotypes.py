"""The haplotypes of a cluster: which there are, how many reads each has, and its exact sequence."""

from typing import NamedTuple

import numpy as np

from taxastream.align.pairwise import DELETION, INSERTION, KIND, POSITION_SHIFT, Texts
from taxastream.base.arrays import Bools, Bytes, Floats, Ints
from taxastream.cluster.assign import MOST_HELD
from taxastream.cluster.consensus import SPLIT_READS_PER_ERROR, Consensus, revised
from taxastream.cluster.differences import Differences
from taxastream.cluster.frameshifts import NANOPORE_INDELS, Edit
from taxastream.cluster.pileup import GAP_MAJORITY, Aligner, is_weak
from taxastream.cluster.variants import BASE_CODES, LOCUS, Pile, count_bases, excess, likeliest
from taxastream.sequence.alphabet import BASES, DOUBT, MISSING, encode, letters

LEAST_READS = 4  # of a second haplotype, where reads have no errors
MOST_HAPLOTYPES = 64
SKEW, SKEW_STEP = 25, 4  # a haplotype d loci from a commoner one needs a read for every SKEW * SKEW_STEP ** d of that
DOUBTING, CONVINCING = 5.0, 9.0  # log odds that a haplotype's reads have another base more often than the others do
DECIDING = 10  # reads; if as many leave a base in doubt, the commoner is no more than a guess, so it is given as N
RAGGED, RAGGED_SKEW = 0.06, 4  # the share of its bases that a rarer haplotype's reads may lack, beyond their errors
GOLDEN = 0.6180339887  # its multiples spread evenly over 0 to 1
NEWEST, ODDEST = 512, 256  # reads that stay as they are when the rest are summed


class Haplotype(NamedTuple):
    consensus: Consensus
    reads: int


def call_haplotypes(
    differences: Differences, consensus: Consensus, align: Aligner
) -> tuple[list[Haplotype], Differences | None]:
    """A cluster's haplotypes, the commonest first; and its reads in less room, if it holds too many."""
    shared = np.bincount(differences.edits[differences.edits & KIND < DOUBT], minlength=1).max()
    if (
        len(differences) < NEWEST
        and shared < min(_least_reads(consensus), len(differences) / 3)
        and not consensus.weakness
    ):
        return [Haplotype(consensus, len(differences))], None  # as in most shallow clusters, there is nothing to weigh
    haplotypes = Haplotypes(differences, consensus, align)
    return haplotypes.found, haplotypes.summed_up() if len(differences) >= MOST_HELD else None


def _least_reads(consensus: Consensus) -> int:
    """Noisy reads share errors, so more of them must agree on a second haplotype."""
    return LEAST_READS + round(SPLIT_READS_PER_ERROR * consensus.error)


class Haplotypes:
    """The reads of a cluster, sorted into haplotypes."""

    def __init__(self, differences: Differences, consensus: Consensus, align: Aligner) -> None:
        self._differences, self._consensus, self._align = differences, consensus, align
        self._reads, self._matrix = differences.reads, differences.matrix(consensus.sequence)
        self._summed, self._reverse = (self._reads[name].copy() for name in ("summed", "reverse"))
        indels = np.count_nonzero(differences.edits & KIND >= DELETION)
        self._noisy = bool(indels > NANOPORE_INDELS * (self._reads["end"] - self._reads["start"]).sum())
        self._counts = self._count(np.ones(len(differences), np.bool_))
        self._bases, self._owners = self._search()  # [haplotype, position], the commonest first; and [read]
        self._spelled = [self._spell(number) for number in range(len(self._bases))]

    @property
    def found(self) -> list[Haplotype]:
        """The commonest first. Groups of chimeras are no haplotypes: their reads count for their known parent."""
        found = dict(enumerate(self._spelled))
        for number in range(len(found) - 1, 0, -1):
            parent = int((self._bases[:number] != self._bases[number]).sum(axis=1).argmin())
            if RAGGED_SKEW * found[number].reads <= found[parent].reads and self._is_ragged(number, parent):
                found[parent] = found[parent]._replace(reads=found[parent].reads + found.pop(number).reads)
        return sorted(found.values(), key=lambda each: -each.reads)

    def _is_ragged(self, number: int, parent: int) -> bool:
        """Whether its reads each have only some of its differences, as chimeras do that were cut at other places."""
        sites = np.flatnonzero(self._bases[number] != self._bases[parent])
        own = self._count(self._owners == number)[:, sites]
        lacking = own[self._bases[parent, sites] % 4, np.arange(len(sites))].sum()
        return bool(lacking - 1 > (RAGGED + self._consensus.error / 2) * own.sum())

    def summed_up(self) -> Differences:
        """The same reads in bounded room: those that a haplotype explains become a count of it.

        The newest stay, for the error rates. So do those with most substitutions, which may be of a rare relative.
        """
        differences, stays = self._differences, np.zeros(len(self._reads), np.bool_)
        stays[(fresh := np.flatnonzero(~self._summed))[-NEWEST:]] = True
        own = (self._bases != encode(self._consensus.sequence)).sum(axis=1)[self._owners]
        sure = np.bincount(differences.owners, differences.edits & KIND < DOUBT, len(stays))
        others = self._reads["edits"] - sure + 4  # indels and doubtful bases, which tell how noisy the read is
        expected = np.maximum(sure - own, 0)[fresh].mean() * others / others[fresh].mean() + 1
        older = fresh[:-NEWEST]
        stays[older[np.argsort(((expected - sure + own) / np.sqrt(expected))[older], kind="stable")[:ODDEST]]] = True

        zeros = np.zeros(len(self._bases), np.int64)
        sequences = Texts.of([each.consensus.sequence for each in self._spelled])
        sums = Differences.of(sequences, zeros, zeros > 0, Texts.repeated(self._consensus.sequence, len(zeros)))
        sums.reads["summed"], sums.reads["copies"] = True, self._sizes(self._owners, len(zeros), ~stays)
        return Differences.joined([sums.only(sums.reads["copies"] > 0), differences.only(stays)])

    def _search(self) -> tuple[Bytes, Ints]:
        """Start from the haplotypes that earlier reads have shown, and split each while its reads show another."""
        drafted = encode(self._consensus.sequence)
        outvoted = self._counts.max(axis=0) > np.maximum(self._counts[drafted % 4, np.arange(len(drafted))], 2)
        commonest = np.where(outvoted & (drafted < DOUBT), self._counts.argmax(axis=0), drafted).astype(np.uint8)
        earlier = self._matrix[self._summed]
        known = np.where(earlier < DOUBT, earlier, commonest) if len(earlier) else commonest[None]
        known, owners = self._sorted(known, self._reads["copies"][self._summed] if len(earlier) else np.ones(1, int))
        least = _least_reads(self._consensus)
        evidence = ~self._summed & ~self._differences.repeats()
        phase = self._consensus.stretches[0].start if self._consensus.stretches else 0
        todo = [(bases, np.flatnonzero(evidence & (owners == number))) for number, bases in enumerate(known)]
        leaves, split = list[tuple[Bytes, int]](), False
        while todo:
            bases, rows = todo.pop(0)
            if len(rows) < 2 * least or len(todo) + len(leaves) + 1 >= MOST_HAPLOTYPES:
                found = None
            else:
                # Noisy reads align badly where their haplotype differs from the barcode, which looks like a variant.
                blurred = np.convolve(bases != drafted, np.ones(2 * LOCUS + 1), "same") > 0 if self._noisy else None
                found = Pile(self._matrix[rows], self._reverse[rows], bases, phase, blurred).best_split(least)
            if not found:
                leaves.append((bases, len(rows)))
                continue
            for side, inside in ((found.theirs, ~found.inside), (found.ours, found.inside)):
                todo.append((changed := bases.copy(), rows[inside]))
                changed[found.sites], split = side, True
        if split:  # one that was known may have no new reads at all
            more, sizes = zip(*leaves, strict=True)
            earlier_sizes = self._sizes(owners, len(known), self._summed)
            known, owners = self._sorted(np.vstack([known, *more]), np.append(earlier_sizes, sizes))
        while len(known) > 1 and not (sound := self._common_enough(known, owners, least)).all():
            known, owners = self._sorted(known[sound], self._sizes(owners, len(known))[sound])
        return known, owners

    def _sorted(self, haplotypes: Bytes, sizes: Ints) -> tuple[Bytes, Ints]:
        """The distinct ones with the commonest first, and each read's. `sizes` are a first guess at their reads."""
        if len(haplotypes) == 1:
            return haplotypes, np.zeros(len(self._matrix), np.intp)
        sites = np.flatnonzero((haplotypes != haplotypes[0]).any(axis=0))
        numbers = {bases.tobytes(): number for number, bases in enumerate(haplotypes)}
        sizes = np.bincount([numbers[bases.tobytes()] for bases in haplotypes], sizes).astype(np.int64)
        haplotypes, sizes = haplotypes[sizes > 0], sizes[sizes > 0]
        columns, rates = self._matrix[:, sites], np.full(len(sites), 0.01)
        for _ in range(2):
            owners = likeliest(columns, haplotypes[:, sites], sizes, rates)
            wrong = (columns != haplotypes[:, sites][owners]) & (columns < DOUBT)
            rates, sizes = (wrong.sum(axis=0) + 0.5) / (len(wrong) + 1), self._sizes(owners, len(haplotypes))
        # A read that has none of the sites, such as a fragment, goes to each in proportion to those that have.
        if len(blank := np.flatnonzero((columns >= DOUBT).all(axis=1) & ~self._summed)):
            shares = (sizes - np.bincount(owners[blank], minlength=len(sizes))).cumsum()
            owners[blank] = shares.searchsorted(np.arange(len(blank)) * GOLDEN % 1 * shares[-1], "right").clip(
                max=len(sizes) - 1
            )
            sizes = self._sizes(owners, len(haplotypes))
        order = np.argsort(-sizes, kind="stable")
        return haplotypes[order], order.argsort()[owners]

    def _common_enough(self, haplotypes: Bytes, owners: Ints, least: int) -> Bools:
        """Which have more reads than PCR may make of a commoner one: of all reads, or of the newer ones."""
        sizes, newer = (self._sizes(owners, len(haplotypes), rows) for rows in (True, ~self._summed))
        sound = sizes >= least
        for number in range(1, len(haplotypes)):
            differing = (np.flatnonzero(bases != haplotypes[number]) for bases in haplotypes[:number])
            loci = np.array([1 + (np.diff(sites) > LOCUS).sum() for sites in differing])
            skews = SKEW * float(SKEW_STEP) ** loci
            sound[number] &= any((each[number] * skews >= each[:number]).all() for each in (sizes, newer))
        sound[0] = True
        return sound

    def _spell(self, number: int) -> Haplotype:
        """A haplotype's sequence: the cluster's, but for the bases at which its own reads show another."""
        consensus, bases, rows = self._consensus, self._bases[number], self._owners == number
        alone = len(self._bases) == 1
        own, at = self._counts if alone else self._count(rows), np.arange(len(bases))
        rest, rivals = self._counts - own, own * (bases != BASE_CODES)
        if alone and letters(bases) == consensus.firm and (4 * rivals.max(axis=0) <= own.max(axis=0) + 4).all():
            return Haplotype(consensus, int(self._reads["copies"].sum()))
        rival, depth, sound = rivals.argmax(axis=0), own.sum(axis=0), bases < DOUBT
        odds = excess(own[rival, at], depth * (rest[rival, at] + 0.1) / (rest.sum(axis=0) + 10))
        outvoted = sound & (2 * own[rival, at] > depth) & (odds >= CONVINCING)
        doubted = (encode(consensus.firm) != bases) | (self._bases != bases).any(axis=0) | (odds >= DOUBTING)
        bases = np.where(outvoted, rival, bases).astype(np.uint8)
        weak = sound & doubted & is_weak(own[bases % 4, at] - (own * (bases != BASE_CODES)).max(axis=0), depth)
        reads = self._sizes(self._owners, len(self._bases))
        if reads[number] >= DECIDING and RAGGED_SKEW * reads[number] > reads[0]:  # a rare one in doubt is not exact
            bases[weak] = MISSING
        covered = np.flatnonzero(self._coverage(rows) >= 2) if number else at
        span = slice(covered[0], covered[-1] + 1) if len(covered) else slice(None)
        edits = [] if alone else self._indels(rows)
        return Haplotype(revised(consensus, bases, weak, edits, span, self._align), int(reads[number]))

    def _indels(self, rows: Bools) -> list[Edit]:
        """Those that nearly all of these reads have, and few of the others."""
        edits, owners = self._differences.edits, self._differences.owners
        indels = edits & KIND >= DELETION
        found, which = np.unique(edits[indels & rows[owners]], return_inverse=True)
        own = np.bincount(which, self._reads["copies"][owners[indels & rows[owners]]], len(found))
        positions, depths = found >> POSITION_SHIFT, [self._coverage(each) for each in (rows, ~rows)]
        sites, chosen = np.flatnonzero((self._bases != self._bases[0]).any(axis=0)), []
        for at in np.flatnonzero(own >= np.maximum(GAP_MAJORITY * depths[0][positions], LEAST_READS)).tolist():
            position, kind = int(positions[at]), int(found[at] & KIND)
            share = ((edits == found[at]) & ~rows[owners]).sum() / max(depths[1][position], 1) + 1e-3
            # A substitution may lengthen a homopolymer, from which a nanopore then drops a base.
            beside_site = self._noisy and np.abs(sites - position).min() <= LOCUS
            if excess(own[at], share * depths[0][position]) >= CONVINCING and share < 0.25 and not beside_site:
                chosen.append(Edit(position, "" if kind == DELETION else BASES[kind - INSERTION]))
        return chosen

    def _count(self, rows: Bools) -> Ints:
        """[base, position]: the reads with each base, where a summed row counts for all of its reads."""
        counts: Ints = count_bases(self._matrix, self._reverse, rows).sum(axis=0)
        for row in np.flatnonzero(rows & self._summed).tolist():
            counts += (self._reads["copies"][row] - 1) * (self._matrix[row] == BASE_CODES)
        return counts

    def _coverage(self, rows: Bools) -> Floats:
        reads, length = self._reads[rows], self._matrix.shape[1]
        starts, ends = (np.bincount(reads[name], reads["copies"], length + 1) for name in ("start", "end"))
        coverage: Floats = (starts - ends).cumsum()[:length]
        return coverage

    def _sizes(self, owners: Ints, count: int, rows: Bools | bool = True) -> Ints:
        return np.bincount(owners, self._reads["copies"] * rows, count).astype(np.int64)
