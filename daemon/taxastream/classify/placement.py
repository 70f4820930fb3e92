"""Where reads lie in the Folmer frame: the 658 bases between the LCO1490 and HCO2198 primers."""

from dataclasses import dataclass

import numpy as np

from taxastream.arrays import Bools, Bytes, Floats, Ints

FRAME_LENGTH = 658
FIRST_CODON = 1  # the frame starts on the last base of a codon

# A cell of a frame is 0 to 3 for A, G, C, T (so the high bit tells a transversion, and 3 - base is the complement),
# plus DOUBT where it lies beside an indel or has a low quality, or MISSING where the read has no base for it.
BASES = "AGCT"
LETTERS = np.frombuffer(f"{BASES}N".encode(), np.uint8)
DOUBT = 4
MISSING = 8


@dataclass(frozen=True)
class Placement:
    """An array per field, a row per read. Where `placed` is false, only `stated_error` means anything."""

    placed: Bools  # the read looks like COI
    frames: Bytes  # [read, FRAME_LENGTH]: forward strand, with insertions and primers left out
    reverse: Bools  # the read is the reverse complement of the frame
    read_span: Ints  # [read, 2]: start and end of the framed bases, counted along the read on the forward strand
    frame_span: Ints  # [read, 2]: start and end of the same bases in the frame
    error: Floats  # estimated errors per base, from indels and qualities
    fit: Floats  # how like COI the framed bases are, in bits a base
    indel_rate: Floats  # indels per framed base
    stated_error: Floats  # mean error that the qualities of the framed bases state; NaN without qualities

    def only(self, reads: Bools | Ints) -> "Placement":
        if reads.dtype == bool and reads.all():
            return self
        return Placement(**{name: values[reads] for name, values in vars(self).items()})
