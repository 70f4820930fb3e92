"""Reading any mix of reference files, each recognised by its content, into records with one taxonomy."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from isal import isal_zlib

from taxastream.base.errors import InputError
from taxastream.reads.spreadsheet import HEADER_WITHIN, WORKBOOKS, read_tables
from taxastream.references.formats.fasta import fasta_entries
from taxastream.references.formats.genbank import genbank_entries
from taxastream.references.formats.reconcile import reconcile
from taxastream.references.formats.records import NO_LINEAGE, Entry, Label, Record
from taxastream.references.formats.tables import separator_of, table_entries, text_rows
from taxastream.references.formats.text import as_text, bases, opened, plain
from taxastream.sequence.taxonomy import GENUS, Taxonomy

BATCH = 2048
NO_LABEL = Label(NO_LINEAGE)
NOT_AN_ANIMAL = "not an animal"
NO_TAXONOMY = "no taxonomy for its id"
NO_SEQUENCE = "no sequence"
FORMATS = "FASTA, GenBank, a table of BOLD's, or QIIME 2's taxonomy"

Spooled = tuple[str, int, str, str]  # name, the number of its label, sequence, left_out


def read_references(paths: Iterable[Path], known: Taxonomy) -> Iterator[Record]:
    """Every record of these files, in their order. `known` gives missing ranks, and settles disputes.

    A lineage depends on all the others, so the records wait in a temporary file until every file has been read. Only
    the distinct labels, and the ids in taxonomy tables, are held in memory.
    """
    numbers = {NO_LABEL: 0}
    listed: dict[str, tuple[int, Path]] = {}  # by id: the number of its label, and the table that gives it
    with tempfile.TemporaryFile() as spool:
        batches = dict.fromkeys(paths, 0)
        for path in batches:
            records = _to_spool(path, numbers, listed)
            while batch := list(islice(records, BATCH)):
                pickle.dump(isal_zlib.compress(pickle.dumps(batch), 1), spool)
                batches[path] += 1
        if batches and not any(batches.values()):
            raise InputError(f"{next(iter(batches))} has taxonomy but no sequences; give its FASTA file too")

        labels = list(numbers)
        reconciled = reconcile([label for label in labels if label.animal], known)
        lineages = [reconciled.get(label, label.lineage) for label in labels]
        faults = [NO_TAXONOMY, *("" if label.animal else NOT_AN_ANIMAL for label in labels[1:])]
        spool.seek(0)
        for path, count in batches.items():
            source, labelled = path.name, not count
            for _ in range(count):
                for name, number, sequence, left_out in pickle.loads(isal_zlib.decompress(pickle.load(spool))):
                    if name in listed and not any(labels[number].lineage[:GENUS]):
                        number, _ = listed[name]
                    labelled = labelled or bool(number or left_out)
                    yield Record(name, lineages[number], sequence, source, left_out or faults[number])
            if not labelled:
                raise InputError(
                    f"{path}: no header, such as {name[:60]!r}, has a taxonomy or is in a taxonomy table. Give its "
                    "QIIME 2 taxonomy too, or headers like >id;tax=p:Chordata,c:Actinopterygii,...,s:Gadus_morhua;"
                )


def usable_references(paths: Iterable[Path], known: Taxonomy) -> list[Record]:
    """The records of these files, less those that their files show to be unfit."""
    return [record for record in read_references(paths, known) if not record.left_out]


def _to_spool(path: Path, numbers: dict[Label, int], listed: dict[str, tuple[int, Path]]) -> Iterator[Spooled]:
    """The file's records. Its labels go to `numbers`, and its rows without sequences to `listed`."""
    empty = True
    for name, label, sequence, left_out in _entries(path):
        empty, name = False, plain(name)
        number = numbers.setdefault(label or NO_LABEL, len(numbers))
        if sequence is not None:
            sequence = bases(sequence)
            yield name, number, sequence, left_out or ("" if sequence else NO_SEQUENCE)
        else:
            earlier, table = listed.setdefault(name, (number, path))
            if earlier != number:
                raise InputError(f"{path} gives {name!r} another taxonomy than it has earlier in {table}")
    if empty:
        raise InputError(f"{path} holds no references. It should be {FORMATS}.")


def _entries(path: Path) -> Iterator[Entry]:
    with opened(path) as file:
        if file.peek(4).startswith(WORKBOOKS):
            if path.suffix.lower() in (".qza", ".zip"):
                raise InputError(f"{path} is an archive; unzip it, and give the FASTA or TSV file in it")
            for table in read_tables(path):
                yield from table_entries(table.rows, table.name)
            return
        text = as_text(file)
        head = list(islice(text, HEADER_WITHIN))
        lines = chain(head, text)
        first = next((at for at, line in enumerate(head) if line.startswith((">", "LOCUS "))), len(head))
        if head and head[0].startswith("@") and head[2:3] and head[2].startswith("+"):
            raise InputError(f"{path} is FASTQ, which has reads but no taxonomy. References are {FORMATS}.")
        if separator := separator_of(head[:first]):
            yield from table_entries(text_rows(lines, separator, str(path)), str(path))
        elif first < len(head):
            yield from (fasta_entries if head[first][0] == ">" else genbank_entries)(lines, str(path))
