"""FASTA, and the headers of SINTAX, MIDORI, RDP, DADA2, BOLD and NCBI. One file may mix them."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from Bio.SeqIO.FastaIO import SimpleFastaParser

from taxastream.base.errors import InputError
from taxastream.references.formats.labels import label_of_list, label_of_organism
from taxastream.references.formats.records import UNVERIFIED, Entry, marker_fault
from taxastream.references.formats.text import as_text, bases, opened, plain

SINTAX = re.compile(r"(?:^|;)\s*tax=([^;]*)", re.IGNORECASE)
BOLD = re.compile(r"[\w.]+-\d\d\s*\|")  # a process id: ANICT1128-11
# An id has a digit, which no name at the top of a lineage has, but for MIDORI's number at its end.
ID_BEFORE_LIST = re.compile(r"(?![a-z_]+_\d+;(?:\S*_\d+;){2})([^\s;]*\d[^\s;]*?|[^\s;]+(?=\t))[\s;]+(.*)", re.I)
BASES = re.compile(r"(?:[\s.-]*+[ACGTUN]){12}[\sACGTUNRYSWKMBDHV.-]*", re.IGNORECASE)
COMMA_LIST = 4  # commas, in a field of BOLD's that is a lineage


def read_fasta(path: Path) -> Iterator[tuple[str, str]]:
    """The header and the sequence, without gaps, of each record."""
    empty = True
    with opened(path) as file:
        for header, sequence in _records(as_text(file), str(path)):
            empty = False
            yield header, bases(sequence)
    if empty:
        raise InputError(f"{path} holds no FASTA records")


def fasta_entries(lines: Iterator[str], where: str) -> Iterator[Entry]:
    for header, sequence in _records(lines, where):
        yield _entry(header.strip(), sequence)


def _records(lines: Iterator[str], where: str) -> Iterator[tuple[str, str]]:
    """Each header and sequence. A title above the first passes. Bases there, which Biopython drops, are refused."""
    for number, line in enumerate(lines, 1):
        if line.startswith(">"):
            yield from SimpleFastaParser(chain([line], lines))
        elif BASES.fullmatch(line):
            raise InputError(f"{where}, line {number}: these bases have no header; put a line >NAME above them")


def _entry(header: str, sequence: str) -> Entry:
    if found := SINTAX.search(header):
        return Entry(header[: found.start()], label_of_list(found[1]), sequence)
    if BOLD.match(header) and header.count(";") < 2:
        name, second, third, *rest = map(str.strip, f"{header}|".split("|"))
        if lineage := next((field for field in (third, *rest) if field.count(",") >= COMMA_LIST), ""):
            return Entry(name, label_of_list(lineage), sequence, marker_fault(second))
        return Entry(name, label_of_organism(second), sequence, marker_fault(third))
    name, _, description = plain(header).partition(" ")
    if header.count(";") > 1 or header.endswith(";"):
        listed = ID_BEFORE_LIST.match(header.replace("###", "\t"))
        lineage = listed[2] if listed else header
        if "=" not in lineage and not re.match(r"\w+ [^;]+ [^;]+ ", lineage):  # not ;size=9; nor a sentence
            return Entry(listed[1] if listed else header, label_of_list(lineage) if lineage else None, sequence)
    if description.startswith("UNVERIFIED"):
        return Entry(name, None, sequence, UNVERIFIED)
    words = description.replace("_", " ").split()
    return Entry(name, label_of_organism(" ".join(words[:5])) if words and words[0].istitle() else None, sequence)
