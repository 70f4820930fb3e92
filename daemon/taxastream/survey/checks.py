"""The checks that an OTU must pass before its alert is confirmed."""

import re
from typing import NamedTuple

from taxastream.classify.calls import Status
from taxastream.cluster.consensus import Consensus
from taxastream.cluster.frameshifts import UNREAD
from taxastream.forecast.surprise import Surprise
from taxastream.sequence.alphabet import letters
from taxastream.sequence.coi import STOPS, USUAL_STOPS, genetic_code
from taxastream.sequence.taxonomy import Lineage

MOST_WEAK = 0.02  # of the bases of a consensus that can be confirmed
ANIMAL_FIT = 0.85  # bits a base; over 98% of animal barcodes fit the profile better
MOST_SURPRISE = 20.0  # bits; 99.6% of the species of families that the forecaster never saw stay under it
TAG_JUMPS = 0.03  # of a taxon's reads, in any one other sample; up to 2.6% is seen on Illumina


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


def support(consensus: Consensus) -> Check:
    """Whether the reads agree on the consensus."""
    agreed = len(consensus.firm) - consensus.firm.count("N")
    length = agreed + round(consensus.weakness * len(consensus.firm))
    return Check("consensus", consensus.weakness <= MOST_WEAK, f"the reads agree on {agreed} of {length} bases")


def animal(status: Status, lineage: Lineage, fit: float) -> Check:
    """Whether it is an animal's. Water and soil are full of protists that are as far from any decoy as from animals."""
    if not status.is_animal:
        return Check("animal", False, "not animal COI, or too little of it to tell")
    if not any(lineage) and fit < ANIMAL_FIT:
        return Check("animal", False, "it fits no animal phylum, and is unlike most animal COI")
    return Check("animal", True, "animal COI")


def stop_codons(consensus: Consensus, lineage: Lineage) -> Check:
    code, firm, aligned = genetic_code(lineage), consensus.firm, letters(consensus.codes)
    stops = STOPS.get(code, USUAL_STOPS)
    found = [
        f"{firm[at : at + 3]} at base {at + 1}"
        for stretch in consensus.stretches
        for at in stretch
        # Within a detour, and beside a disputed base, the codon may be out of frame through read error.
        if firm[at : at + 3] in stops and (firm[max(at - 3, 0) : at + 6] in aligned or not consensus.in_doubt(at))
    ]
    return Check("stop_codons", not found, f"{', '.join(found) or 'none'} under genetic code {code}")


def frameshift(consensus: Consensus) -> Check:
    shifts = consensus.shifts
    sure = [start for start, end in shifts if not consensus.in_doubt(start) and not consensus.in_doubt(end)]
    detail = f"near base {', '.join(str(at + 1) for at in sure)}" if sure else "none"
    if len(sure) < len(shifts):
        detail += f"; {len(shifts) - len(sure)} put down to read error, since the reads disagree there"
    if consensus.mended:
        detail += f"; {consensus.mended} slipped {'base' if consensus.mended == 1 else 'bases'} mended"
    return Check("frameshift", not sure, detail)


def translation(consensus: Consensus, lineage: Lineage) -> Check:
    """Whether the sequence as it is delivered reads through in one frame, be a fault the animal's or its reads'."""
    sequence, stops, found = consensus.sequence, STOPS.get(genetic_code(lineage), USUAL_STOPS), []
    for part in re.finditer(f"(?:(?!{UNREAD}).)+", sequence):  # mates that don't overlap each have their own frame
        inside = [each for each in consensus.stretches if part.start() <= each.start < part.end()]
        if inside:
            first = part.start() + (max(inside, key=len).start - part.start()) % 3
            found += [at for at in range(first, part.end() - 2, 3) if sequence[at : at + 3] in stops]
    faults = [f"a stop at base {at + 1}" for at in found[:1]] + [
        f"a frameshift near base {at + 1}" for at, _ in consensus.shifts
    ]
    return Check("translation", not faults, ", ".join(faults) or "it reads through in one frame")


def decay(consensus: Consensus, surprise: Surprise | None, shifted: Check) -> Check:
    """Whether it has changes that no working protein has, as even a pseudogene without stop or frameshift does."""
    if surprise is None:
        return Check("decay", True, "no codon to judge by")
    detail = f"a surprise of {surprise.bits:+.1f} bits, most at bases {surprise.start} to {surprise.end}"
    if surprise.bits > MOST_SURPRISE and shifted.passed and consensus.shifts:
        return Check("decay", True, f"{detail}; put down to a frameshift by read error")
    return Check("decay", surprise.bits <= MOST_SURPRISE, f"{detail}; the limit is {MOST_SURPRISE:+.0f}")


def most_jumps(source: int) -> float:
    """How many reads of a taxon that has so many in one sample may turn up in another."""
    expected = TAG_JUMPS * source
    return float(expected + 1.5 * expected**0.5)


def cross_talk(reads: int, richest: tuple[str, int] | None) -> Check:
    """Whether tag jumps explain the reads. `richest` is the other sample with most of this barcode, and its reads."""
    if richest is None:
        return Check("cross_talk", True, "no other sample has this barcode")
    sample, there = richest
    return Check("cross_talk", reads > most_jumps(there), f"{reads} reads here and {there} in {sample}")


def controls(reads: int, richest: tuple[str, int] | None, has_controls: bool) -> Check:
    """Whether a negative control has the animal, in more reads than tag jumps from this very sample would bring."""
    if richest is None:
        return Check("controls", True, "in no negative control" if has_controls else "the run has no negative control")
    sample, there = richest
    passed = there <= most_jumps(reads)
    return Check("controls", passed, f"{there} reads in {sample}" + (", as few as tag jumps bring" if passed else ""))
