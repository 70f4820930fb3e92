"""GenBank flat files, through Biopython."""

import io
import warnings
from collections.abc import Iterable, Iterator

from Bio import BiopythonParserWarning, SeqIO
from Bio.SeqFeature import SeqFeature

from taxastream.base.errors import InputError
from taxastream.references.formats.labels import label_of_organism
from taxastream.references.formats.records import ANOTHER_GENE, COI, COPY, PSEUDOGENE, UNVERIFIED, Entry

WHOLE_GENE = 2000  # bases; a longer record holds more than COI


def split_records(lines: Iterable[str], where: str) -> Iterator[tuple[int, str]]:
    """The line number and the text of each record. Biopython would take one that is cut short for whole."""
    start, record = 0, list[str]()
    for number, line in enumerate(lines, 1):
        if line.removeprefix("\ufeff").startswith("LOCUS "):
            if record:
                break
            start, record = number, [line.removeprefix("\ufeff")]
        elif record and not line.isspace():
            record.append(line)
            if line.startswith("//"):
                yield start, "".join(record)
                record = []
    if record:
        raise InputError(f"{where}, line {start}: this GenBank record is cut short, before its //")


def genbank_entries(lines: Iterable[str], where: str) -> Iterator[Entry]:
    for line, text in split_records(lines, where):
        try:
            with warnings.catch_warnings(action="ignore", category=BiopythonParserWarning):
                entry = _entry(text)
        except (ValueError, AssertionError, IndexError) as error:
            raise InputError(f"{where}, line {line}: this GenBank record can't be read: {error}") from error
        yield entry


def _entry(text: str) -> Entry:
    record = SeqIO.read(io.StringIO(text), "genbank")
    label = label_of_organism(record.annotations.get("organism", ""), tuple(record.annotations.get("taxonomy", ())))
    genes = [feature for feature in record.features if _qualifiers(feature, "gene", "product")]
    coi = [feature for feature in genes if COI.search(_qualifiers(feature, "gene", "product", "gene_synonym"))]
    whole = [gene for gene in coi if gene.type == "CDS" and _is_local(gene)]
    left_out = ""
    if record.description.startswith("UNVERIFIED"):
        left_out = UNVERIFIED
    elif genes and not coi and not COI.search(record.description):
        left_out = ANOTHER_GENE
    elif coi and all(map(_is_pseudogene, coi)):
        left_out = PSEUDOGENE
    if not record.seq.defined:
        return Entry(record.id, label, "", left_out)
    # The feature's location also joins a gene that runs over the origin of a circular genome.
    sequence = whole[0].extract(record.seq) if whole and len(record) > WHOLE_GENE else record.seq
    return Entry(record.id, label, str(sequence), left_out)


def _qualifiers(feature: SeqFeature, *qualifiers: str) -> str:
    return " ".join(text for qualifier in qualifiers for text in feature.qualifiers.get(qualifier, ()))


def _is_pseudogene(gene: SeqFeature) -> bool:
    return bool(gene.qualifiers.keys() & {"pseudo", "pseudogene"} or COPY.search(_qualifiers(gene, "product")))


def _is_local(gene: SeqFeature) -> bool:
    return gene.location is not None and not any(part.ref for part in gene.location.parts)
