"""Base codes: bases as small numbers.

A base code is 0 to 3 for A, G, C, T (so the high bit tells a transversion, and 3 - code is the complement), plus DOUBT
where the base lies beside an indel or has a low quality, or MISSING where there is no base.
"""

import numpy as np

from taxastream.base.arrays import Bytes, Ints

BASES = "AGCT"
LETTERS = np.frombuffer(f"{BASES}N".encode(), np.uint8)
DOUBT = 4
MISSING = 8

CODE = np.full(256, MISSING, np.uint8)  # from ASCII
for _letters in (BASES, "AGCU", "EFQP"):  # the last is how ONTbarcoder writes the reads that it has reversed
    CODE[list(_letters.encode())] = CODE[list(_letters.lower().encode())] = range(4)


def encode(sequence: str) -> Bytes:
    return CODE[np.frombuffer(sequence.encode("ascii", "replace"), np.uint8)]


def letters(codes: Ints | Bytes) -> str:
    """The text of base codes, with N for all but the four bases."""
    return bytes(LETTERS[np.minimum(codes, len(BASES))]).decode()
