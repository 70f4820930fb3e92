"""Simulated reads: for training, calibration, the demo and tests."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from Bio.Seq import reverse_complement

from taxastream.align.alignment import ProfileAlignment
from taxastream.align.profile import Profile, align_reads
from taxastream.base.arrays import Bytes, Floats, Ints
from taxastream.base.jit import kernel
from taxastream.sequence import coi
from taxastream.sequence.alphabet import CODE, LETTERS, MISSING
from taxastream.sequence.batch import ReadBatch, batch_of
from taxastream.sequence.coi import FIRST_CODON, PROFILE_LENGTH

ADAPTER = "AATGTACTTCGTTCAGTTACGTATTGCT"  # of Oxford Nanopore's ligation kits
WINDOW_SHARES = {"Folmer": 0.58, "BF3/BR2": 0.04, "Leray": 0.18, "fwh": 0.04, "Zeale": 0.04}  # the rest: fragments
NO_QUALITY = 126  # a placeholder, which states next to no error
SHORTEST_FRAGMENT = 100
MOST_ERROR = 0.22
CONSENSUS, ILLUMINA, NANOPORE = range(3)  # platforms
BURST_SHARE, BURST_LENGTH = 0.2, 4  # of the bases, and mean bases a burst
SWITCH, EVENT, CHOICE = range(3)  # the draws for a base: whether a burst starts or ends, which error, and which base


class Noise(NamedTuple):
    """The errors to simulate: an array per field, a row per read."""

    rate: Floats  # errors a base
    indel_share: Floats  # of the errors
    burstiness: Floats  # 0: errors fall evenly and qualities are flat; 1: all fall in bursts that the qualities mark
    quality_bias: Floats  # the error that qualities state, over the true one

    @classmethod
    def even(cls, reads: int, rate: float, indel_share: float = 0.55) -> "Noise":
        ones = np.ones(reads)
        return cls(rate=rate * ones, indel_share=indel_share * ones, burstiness=np.zeros(reads), quality_bias=ones)


def sequence_reads(templates: ReadBatch, noise: Noise, rng: np.random.Generator) -> ReadBatch:
    """One read of each template, with qualities, on the template's strand."""
    bases, qualities = np.empty((2, 2 * len(templates.bases)), np.uint8)
    offsets = np.zeros_like(templates.offsets)
    draws = rng.random((len(templates.bases), CHOICE + 1), np.float32)
    _add_errors(CODE[templates.bases], templates.offsets, noise, draws, bases, qualities, offsets)
    bases.flags.writeable = qualities.flags.writeable = False
    return replace(templates, offsets=offsets, bases=bases[: offsets[-1]], qualities=qualities[: offsets[-1]])


def with_transitions(codes: Bytes, distances: Floats, rng: np.random.Generator) -> Bytes:
    """Aligned sequences with these shares of bases changed, at third codon positions, so the protein stays."""
    thirds = np.arange(FIRST_CODON + 2, codes.shape[1], 3)
    turns = rng.permuted(np.tile(np.arange(len(thirds)), (len(codes), 1)), axis=1)
    changed = codes.copy()
    changed[:, thirds] ^= (turns < np.round(distances * codes.shape[1])[:, None]) & (codes[:, thirds] != MISSING)
    return changed


def nanopore_fastq(barcodes: Sequence[str], rate: float, rng: np.random.Generator, prefix: str = "read") -> str:
    """A read of each barcode as a nanopore gives it: on either strand, with an adapter and the Folmer primers."""
    amplicons = [coi.LCO1490.sequence + barcode + reverse_complement(coi.HCO2198.sequence) for barcode in barcodes]
    templates = [ADAPTER + (reverse_complement(each) if rng.random() < 0.5 else each) for each in amplicons]
    reads = sequence_reads(batch_of(templates), Noise.even(len(templates), rate), rng)
    bases, qualities = reads.bases.tobytes().decode(), reads.qualities.tobytes().decode()
    spans = enumerate(pairwise(reads.offsets.tolist()))
    return "".join(f"@{prefix}{i}\n{bases[start:end]}\n+\n{qualities[start:end]}\n" for i, (start, end) in spans)


def field_reads(
    sequences: Sequence[str], leads: Ints, profile: Profile, rng: np.random.Generator
) -> tuple[ProfileAlignment, Floats, Ints]:
    """An aligned read of each sequence, of any window and platform. `leads` is where in each the profile starts.

    Also gives each read's true error rate, and the number of its window in WINDOWS; one more is a fragment.
    """
    windows, kinds = _windows(len(sequences), rng)
    cuts = zip(sequences, np.maximum(windows + leads[:, None], 0).tolist(), strict=True)
    templates = batch_of([sequence[start:end] for sequence, (start, end) in cuts])
    noise = _noise(len(sequences), rng)
    reads = sequence_reads(templates, noise, rng)
    # Reads from FASTA files and consensus sequences have no qualities.
    unscored = rng.random(len(sequences)) < np.where(noise.rate < 0.002, 0.6, 0.2)
    qualities = np.where(np.repeat(unscored, np.diff(reads.offsets)), np.uint8(NO_QUALITY), reads.qualities)
    qualities.flags.writeable = False
    return align_reads(replace(reads, qualities=qualities), profile), noise.rate, kinds


def _windows(count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    lengths = rng.integers(SHORTEST_FRAGMENT, PROFILE_LENGTH, count)
    starts = rng.integers(0, PROFILE_LENGTH - lengths)
    shares = [WINDOW_SHARES[name] for name in coi.WINDOWS]
    kinds = rng.choice(len(shares) + 1, count, p=[*shares, 1 - sum(shares)])
    usual = np.array([*coi.WINDOWS.values(), (0, 0)])[kinds]
    return np.where((kinds == len(shares))[:, None], np.stack([starts, starts + lengths], axis=1), usual), kinds


def _noise(count: int, rng: np.random.Generator) -> Noise:
    """The noise of consensus or Sanger reads, Illumina reads and nanopore reads of any age, mixed at random."""
    platform = rng.choice([CONSENSUS, ILLUMINA, NANOPORE], count, p=[0.12, 0.16, 0.72])
    lowest, highest = np.array([[1e-5, 2e-3], [5e-4, 0.015], [6e-3, MOST_ERROR]])[platform].T
    return Noise(
        rate=np.exp(rng.uniform(np.log(lowest), np.log(highest))),
        indel_share=np.where(platform == ILLUMINA, 0.01, rng.uniform(0.4, 0.75, count)),
        burstiness=rng.uniform(0.3, 0.95, count) * (rng.random(count) < 0.5),
        quality_bias=rng.lognormal(0, 0.35, count),
    )


@kernel
def _add_errors(
    codes: Bytes, starts: Ints, noise: Noise, draws: Floats, bases: Bytes, qualities: Bytes, offsets: Ints
) -> None:
    """Substitutions that favour transitions in bursts, as a nanopore's do, and deletions that favour homopolymers."""
    end = 0
    for read in range(len(noise.rate)):
        mean, indel_share = noise.rate[read], noise.indel_share[read]
        burstiness, bias = noise.burstiness[read], noise.quality_bias[read]
        rates = (mean * (1 - burstiness), min(0.7, mean * (1 - burstiness + burstiness / BURST_SHARE)))
        phreds = [33 + min(50, round(-10 * np.log10(min(0.75, rate * bias) + 1e-6))) for rate in rates]
        burst, run = False, 0
        for i in range(starts[read], starts[read + 1]):
            switch, event, choice = draws[i, SWITCH], draws[i, EVENT], draws[i, CHOICE]
            burst ^= switch * BURST_LENGTH < (1 if burst else BURST_SHARE / (1 - BURST_SHARE))
            run = run + 1 if i > starts[read] and codes[i] == codes[i - 1] else 1
            rate = rates[int(burst)]
            deletion = rate * indel_share * (1.3 if run >= 3 else 0.45)
            insertion = deletion + rate * indel_share * 0.42
            if event < deletion:
                continue
            base = codes[i] if codes[i] < 4 else int(choice * 4)
            if event < insertion:
                bases[end], qualities[end] = LETTERS[int(choice * 4)], phreds[int(burst)]
                end += 1
            elif event < insertion + rate * (1 - indel_share):
                base ^= 1 if switch % 0.01 < 0.005 * burstiness else 1 + int(choice * 3)
            bases[end], qualities[end] = LETTERS[base], phreds[int(burst)]
            end += 1
        offsets[read + 1] = end
