"""Reference records as their sources write them."""

from textwrap import wrap

from taxastream.references.formats.fasta import SINTAX, read_fasta
from taxastream.references.formats.labels import label_of_list
from taxastream.references.formats.records import Record

FISH = "Eukaryota; Metazoa; Chordata; Craniata; Vertebrata; Actinopterygii; Teleostei; Gadiformes; Gadoidei; Gadidae"


def genbank(accession, sequence, organism="Gadus morhua", above=FISH + "; Gadus", features=None, title=None):
    """A feature is its location and its qualifiers."""
    lines = [
        f"LOCUS       {accession:<16} {len(sequence):>11} bp    DNA     linear   VRT 01-JAN-2020",
        f"DEFINITION  {title or organism + ' voucher 1, partial cds; mitochondrial.'}",
        f"ACCESSION   {accession}",
        f"VERSION     {accession}.1",
        f"SOURCE      mitochondrion {organism}",
        f"  ORGANISM  {organism}",
        *(" " * 12 + line for line in wrap(above + ".", 66)),
        "FEATURES             Location/Qualifiers",
    ]
    for location, *qualifiers in features or [(f"<1..>{len(sequence)}", '/gene="COI"')]:
        lines += [f"     CDS             {location}", *(" " * 21 + qualifier for qualifier in qualifiers)]
    lines.append("ORIGIN")
    for at in range(0, len(sequence), 60):
        lines.append(f"{at + 1:>9} {' '.join(wrap(sequence[at : at + 60].lower(), 10))}")
    return "\n".join(lines) + "\n//\n"


def read_sintax(path):
    """The records of a FASTA file with SINTAX headers, each lineage as it is written."""
    for header, sequence in read_fasta(path):
        found = SINTAX.search(header)
        yield Record(header[: found.start()], label_of_list(found[1]).lineage, sequence, path.name)
