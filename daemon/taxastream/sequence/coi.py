"""The marker: animal COI between the LCO1490 and HCO2198 primers, its usual primers, and its genetic codes.

Reads are aligned to a profile of those bases, and a position is one of the profile's, counted from 0.
"""

from typing import NamedTuple

import numpy as np

from taxastream.sequence.taxonomy import Lineage

PROFILE_LENGTH = 658
FIRST_CODON = 1  # the barcode starts on the last base of a codon


class Primer(NamedTuple):
    name: str
    sequence: str  # 5' to 3' as ordered, with IUPAC codes
    edge: int  # where its insert starts (forward) or ends (reverse) in the profile, end exclusive


LCO1490 = Primer("LCO1490", "GGTCAACAAATCATAAAGATATTGG", 0)
HCO2198 = Primer("HCO2198", "TAAACTTCAGGGTGACCAAAAAATCA", 658)
FORWARD = (
    LCO1490,
    Primer("jgLCO1490", "TNTCNACNAAYCAYAARGAYATTGG", 0),
    Primer("LepF1", "ATTCAACCAATCATAAAGATATTGG", 0),
    Primer("MFZR-F", "TCCACTAATCACAARGATATTGGTAC", 3),
    Primer("ZBJ-ArtF1c", "AGATATTGGAACWTTATATTTTATTTTTGG", 21),
    Primer("BF2", "GCHCCHGAYATRGCHTTYCC", 237),
    Primer("BF3", "CCHGAYATRGCHTTYCCHCG", 240),
    Primer("BF1", "ACWGGWTGRACWGTNTAYCC", 342),
    Primer("mlCOIintF", "GGWACWGGWTGAACWGTWTAYCCYCC", 345),
    Primer("mlCOIintF-XT", "GGWACWRGWTGRACWNTNTAYCCYCC", 345),
    Primer("fwhF2", "GGDACWGGWTGAACWGTWTAYCCHCC", 345),
)
REVERSE = (
    Primer("ZBJ-ArtR2c", "WACTAATCAATTWCCAAATCCTCC", 178),
    Primer("fwhR2n", "GTRATWGCHCCDGCTARWACWGG", 550),
    Primer("BR1", "ARYATDGTRATDGCHCCDGC", 559),
    HCO2198,
    Primer("jgHCO2198", "TANACYTCNGGRTGNCCRAARAAYCA", 658),
    Primer("LepR1", "TAAACTTCTGGATGTCCAAAAAATCA", 658),
    Primer("BR2", "TCDGGRTGNCCRAARAAYCA", 661),
)

# [start or end, position]: within two bases of the edge of one of those primers
USUAL_EDGES = np.array(
    [
        [any(abs(at - each.edge) <= 2 for each in side) for at in range(PROFILE_LENGTH + 1)]
        for side in (FORWARD, REVERSE)
    ]
)

# Start and end in the profile of the inserts that are most often sequenced.
WINDOWS = {
    "Folmer": (0, 658),
    "BF3/BR2": (240, 658),
    "Leray": (345, 658),
    "fwh": (345, 550),
    "Zeale": (21, 178),
}

# NCBI's mitochondrial codes, by a taxon that uses them. The deepest taxon of a lineage decides.
INVERTEBRATE = 5
CODES = {
    **dict.fromkeys(("Porifera", "Cnidaria", "Ctenophora", "Placozoa"), 4),
    **dict.fromkeys(("Echinodermata", "Hemichordata", "Platyhelminthes"), 9),
    **dict.fromkeys(("Ascidiacea", "Thaliacea", "Appendicularia"), 13),
    "Leptocardii": INVERTEBRATE,
    "Radopholus": 14,
    "Cephalodiscidae": 33,
}
VERTEBRATE = 2
STOPS = {VERTEBRATE: ("TAA", "TAG", "AGA", "AGG"), 14: ("TAG",), 33: ("TAG",)}
USUAL_STOPS = ("TAA", "TAG")


def genetic_code(lineage: Lineage) -> int:
    """NCBI's number of the lineage's code. A chordate of unknown class may be a tunicate, so it gets fewer stops."""
    listed = [CODES[name] for name in lineage if name in CODES]
    if listed:
        return listed[-1]
    return VERTEBRATE if lineage[0] == "Chordata" and any(lineage[1:]) else INVERTEBRATE
