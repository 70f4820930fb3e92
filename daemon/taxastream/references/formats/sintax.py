"""FASTA with SINTAX headers, such as `>id;tax=p:Chordata,...,s:Gadus_morhua;`, with each lineage as it is written."""

from collections.abc import Iterator
from pathlib import Path

from taxastream.base.errors import InputError
from taxastream.references.formats.fasta import SINTAX, read_fasta
from taxastream.references.formats.labels import label_of_list
from taxastream.references.formats.records import Record


def read_sintax(path: Path) -> Iterator[Record]:
    for number, (header, sequence) in enumerate(read_fasta(path), 1):
        found = SINTAX.search(header)
        if not found:
            raise InputError(
                f"{path}, record {number} ({header[:60]!r}) has no taxonomy. "
                "A header should look like >id;tax=p:Chordata,c:Actinopterygii,...,s:Gadus_morhua;"
            )
        yield Record(header[: found.start()], label_of_list(found[1]).lineage, sequence, path.name)
