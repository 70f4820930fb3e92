"""Reference files as their sources export them."""

from taxastream.references.formats.fasta import read_fasta
from taxastream.references.formats.reading import read_references, usable_references
from taxastream.references.formats.records import Record

__all__ = ["Record", "read_fasta", "read_references", "usable_references"]
