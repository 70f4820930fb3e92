"""The profile alignment of reads: where they lie in the 658 bases between the LCO1490 and HCO2198 primers."""

from dataclasses import dataclass

from taxastream.base.arrays import Bools, Bytes, Floats, Ints

START, END = range(2)  # the columns of a span; the end is exclusive


@dataclass(frozen=True)
class ProfileAlignment:
    """An array per field, a row per read. Where `aligned` is false, only `stated_error` means anything."""

    aligned: Bools  # the read looks like COI
    codes: Bytes  # [read, PROFILE_LENGTH]: forward strand, with insertions and primers left out
    reverse: Bools  # the read is the reverse complement of the profile
    read_span: Ints  # [read, 2]: start and end of the aligned bases, counted along the read on the forward strand
    profile_span: Ints  # [read, 2]: start and end of the same bases in the profile
    error: Floats  # estimated errors per base, from indels and qualities
    fit: Floats  # how like COI the aligned bases are, in bits a base
    indel_rate: Floats  # indels per aligned base
    stated_error: Floats  # mean error that the qualities of the aligned bases state; NaN without qualities

    def only(self, reads: Bools | Ints) -> "ProfileAlignment":
        if reads.dtype == bool and reads.all():
            return self
        return ProfileAlignment(**{name: values[reads] for name, values in vars(self).items()})
