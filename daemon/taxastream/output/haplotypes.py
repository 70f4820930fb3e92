"""haplotypes.tsv and haplotypes.fasta."""

from collections.abc import Sequence
from pathlib import Path

from taxastream.base.files import replace_file
from taxastream.base.tsv import cell
from taxastream.sequence.taxonomy import SPECIES
from taxastream.store.results import HAPLOTYPE_COLUMNS
from taxastream.survey.otu_table import CheckedOtu


def write_haplotypes(out: Path, otus: Sequence[CheckedOtu]) -> None:
    lines, sequences = ["\t".join(HAPLOTYPE_COLUMNS) + "\n"], {}
    for checked in otus:
        for barcode, reads in checked.haplotypes:
            ids = cell(checked.otu.sample), checked.otu.taxon_id, barcode.haplotype_id
            lines.append("\t".join((*ids, str(reads), cell(barcode.lineage[SPECIES]), barcode.sequence)) + "\n")
            sequences[barcode.haplotype_id] = barcode.sequence
    replace_file(out / "haplotypes.fasta", "".join(f">{name}\n{sequence}\n" for name, sequence in sequences.items()))
    replace_file(out / "haplotypes.tsv", "".join(lines))
