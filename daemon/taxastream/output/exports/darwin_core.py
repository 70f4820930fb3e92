"""A Darwin Core archive: occurrences, with GBIF's DNA-derived data extension."""

import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from taxastream.base.files import replacing
from taxastream.base.tsv import cell
from taxastream.output.abundance import AbundanceTable, Taxon
from taxastream.output.methods import methods, title
from taxastream.sequence.batch import UNCLASSIFIED
from taxastream.sequence.taxonomy import RANKS

DWC, MIXS = "http://rs.tdwg.org/dwc/terms/", "https://w3id.org/mixs/"
EVENT = ("eventID", "eventDate", "verbatimEventDate", "locality", "decimalLatitude", "decimalLongitude")
SAMPLE_SIZE = ("sampleSizeValue", "sampleSizeUnit")
TAXON = ("scientificName", "taxonRank", "verbatimIdentification", "kingdom", *RANKS[:-1])
DETECTION = ("basisOfRecord", "occurrenceStatus", "organismQuantity", "organismQuantityType", "identificationRemarks")
OCCURRENCE = {name: DWC + name for name in ("occurrenceID", *EVENT, *SAMPLE_SIZE, *TAXON, *DETECTION)}
DNA = {
    "occurrenceID": DWC + "occurrenceID",
    "DNA_sequence": "http://rs.gbif.org/terms/dna_sequence",
    "target_gene": MIXS + "0000044",
    "otu_seq_comp_appr": MIXS + "0000086",
    "otu_db": MIXS + "0000087",
}
UNIT = "DNA sequence reads"
ISO_DATE = re.compile(r"\d{4}(-\d\d(-\d\d(T[\d:.+Z-]+)?)?)?")


def write_archive(path: Path, table: AbundanceTable, sequences: Mapping[str, str], summary: Mapping[str, Any]) -> None:
    """Write the archive. An occurrence is an animal at a place, so controls and their contaminants are left out."""
    events = {
        number: _event(sample)
        for number, sample in enumerate(table.samples)
        if sample["name"] != UNCLASSIFIED and not sample.get("control") and not sample.get("positive_control")
    }
    entries = [entry for entry in table.animals() if entry.sample in events and "in_control" not in entry.otu.flags]
    versions, taxon = summary["versions"], cache(_taxon)
    method = f"COI\ttaxastream;{versions['taxastream']};model {versions['model']}\tlibrary {versions['library']}"
    occurrences, barcodes = [], []
    for sample, number, otu in sorted(entries, key=lambda entry: entry.sample):
        closeness = f"similarity {otu.similarity}" if otu.identity is None else f"{otu.identity}% identical"
        remarks = [otu.status, otu.nearest and f"nearest reference {otu.nearest}, {closeness}", otu.flags]
        detection = f"MaterialSample\tpresent\t{otu.reads}\t{UNIT}\t{'; '.join(filter(None, remarks))}"
        occurrences.append(f"{otu.taxon_id}\t{events[sample]}\t{taxon(table.taxa[number])}\t{detection}")
        barcodes.append(f"{otu.taxon_id}\t{sequences[otu.taxon_id]}\t{method}")
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("meta.xml", _descriptor())
        archive.writestr("eml.xml", _metadata(summary))
        archive.writestr("occurrence.txt", _table(OCCURRENCE, occurrences))
        archive.writestr("dna.txt", _table(DNA, barcodes))


def _event(sample: Mapping[str, Any]) -> str:
    date = sample.get("date", "")
    dates = (date, "") if ISO_DATE.fullmatch(date) else ("", date)
    texts = map(cell, (sample["name"], *dates, sample.get("place", "")))
    numbers = (str(sample.get(field, "")) for field in ("latitude", "longitude", "reads"))
    return "\t".join((*texts, *numbers, UNIT))


def _taxon(taxon: Taxon) -> str:
    """The TAXON columns. A placeholder such as "Gadus sp. 3fa91c" is no scientific name; the rank above stands in."""
    ranked = zip(("Animalia", *taxon.lineage), ("kingdom", *RANKS), strict=True)
    deepest = [(name, rank) for name, rank in ranked if name and " sp. " not in name][-1]
    return "\t".join(map(cell, (*deepest, taxon.name, "Animalia", *taxon.lineage[:-1])))


def _table(columns: Iterable[str], lines: Iterable[str]) -> bytes:
    return "\n".join(("\t".join(columns), *lines, "")).encode(errors="replace")


def _descriptor() -> str:
    def part(tag: str, kind: str, location: str, key: str, terms: Sequence[str]) -> str:
        fields = "".join(f'    <field index="{index}" term="{term}"/>\n' for index, term in enumerate(terms))
        return (
            f'  <{tag} rowType="{kind}" encoding="UTF-8" fieldsTerminatedBy="\\t" linesTerminatedBy="\\n"'
            ' fieldsEnclosedBy="&quot;" ignoreHeaderLines="1">\n'
            f'    <files><location>{location}</location></files>\n    <{key} index="0"/>\n{fields}  </{tag}>\n'
        )

    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<archive xmlns="http://rs.tdwg.org/dwc/text/" metadata="eml.xml">\n'
        + part("core", DWC + "Occurrence", "occurrence.txt", "id", [*OCCURRENCE.values()])
        + part("extension", "http://rs.gbif.org/terms/1.0/DNADerivedData", "dna.txt", "coreid", [*DNA.values()])
        + "</archive>\n"
    )


def _metadata(summary: Mapping[str, Any]) -> bytes:
    """eml.xml. Who made the data, and under what licence, is for its publisher to add."""
    name, text = (escape("".join(filter(str.isprintable, each))) for each in (title(summary), methods(summary)))
    publisher = "<organizationName>To be given by the publisher</organizationName>"
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<eml:eml xmlns:eml="eml://ecoinformatics.org/eml-2.1.1" packageId="taxastream" system="http://gbif.org" xml:lang="en">
  <dataset>
    <title>COI barcodes: {name}</title>
    <creator>{publisher}</creator>
    <pubDate>{datetime.now(UTC):%Y-%m-%d}</pubDate>
    <abstract><para>{text}</para></abstract>
    <contact>{publisher}</contact>
  </dataset>
</eml:eml>
""".encode()
