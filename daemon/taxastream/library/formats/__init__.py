"""Reference files as their sources export them."""

from taxastream.library.formats.fasta import read_fasta
from taxastream.library.formats.reading import read_references, usable_references
from taxastream.library.formats.records import Record
from taxastream.library.formats.sintax import read_sintax

__all__ = ["Record", "read_fasta", "read_references", "read_sintax", "usable_references"]
