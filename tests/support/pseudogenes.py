"""Simulated nuclear copies of a barcode. No selection acts on them, so every base is as likely to change."""

TRANSITION = str.maketrans("AGCT", "GATC")
TRANSVERSIONS = {"A": "CT", "G": "CT", "C": "AG", "T": "AG"}
INDELS = 0.05  # for each substitution


def substituted(sequence, share, rng):
    """Two changes in three are transitions."""
    bases = list(sequence)
    for at in rng.choice(len(bases), round(share * len(bases)), replace=False):
        if bases[at] in TRANSVERSIONS:
            bases[at] = (
                bases[at].translate(TRANSITION) if rng.random() < 2 / 3 else rng.choice([*TRANSVERSIONS[bases[at]]])
            )
    return "".join(bases)


def with_indel(sequence, length, rng):
    """Anywhere; two in three are deletions."""
    at = rng.integers(len(sequence))
    if rng.random() < 2 / 3:
        return sequence[:at] + sequence[at + length :]
    return sequence[:at] + "".join(rng.choice([*"ACGT"], length)) + sequence[at:]


def decayed(sequence, rng):
    """3 to 15% of substitutions, since a nearer copy is not novel, and indels with a mean length of two."""
    share = rng.uniform(0.03, 0.15)
    sequence = substituted(sequence, share, rng)
    for _ in range(rng.poisson(INDELS * share * len(sequence))):
        sequence = with_indel(sequence, rng.geometric(0.5), rng)
    return sequence


KINDS = {
    "decayed": decayed,
    "one frameshift": lambda sequence, rng: with_indel(sequence, rng.integers(1, 3), rng),
    "substitutions, 3 to 15%": lambda sequence, rng: substituted(sequence, rng.uniform(0.03, 0.15), rng),
    "substitutions, 1 to 3%": lambda sequence, rng: substituted(sequence, rng.uniform(0.01, 0.03), rng),
}
