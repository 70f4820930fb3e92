"""Site memory: adding a run's OTUs to a library, so that the next run knows them."""

import re
from collections.abc import Sequence
from pathlib import Path

from taxastream.base.errors import SettingError
from taxastream.classify.classifier import Classifier
from taxastream.library.library import check_replaceable
from taxastream.references.build import add_sequences
from taxastream.references.formats import read_fasta
from taxastream.references.formats.names import typed_name
from taxastream.references.formats.reconcile import agree
from taxastream.sequence.batch import batch_of
from taxastream.sequence.taxonomy import FAMILY, GENUS, RANKS, SPECIES, Lineage, Taxonomy, deepest_name
from taxastream.store.results import Results

UNFIT_STATUSES = ("artefact", "off_target", "unusable")
BINOMIAL = re.compile(r"[A-Z][a-z]+ [a-z][a-z-]+")


def add_otus(run: Path, ids: Sequence[str], name: str | None, classifier: Classifier, output: Path) -> list[Lineage]:
    """Write the classifier's library with these OTUs, each given by a taxon id or an alert id. Gives their lineages."""
    check_replaceable(output)
    sequences = _consensus_of(run, [each.split("-")[-1] for each in ids])
    batch = batch_of(list(sequences.values()))
    taxonomy, taxa = classifier.taxonomy, classifier.classify(batch).calls.taxon.tolist()
    lineages = [
        _lineage(name or "", taxonomy.lineage(taxon), taxon_id, taxonomy)
        for taxon_id, taxon in zip(sequences, taxa, strict=True)
    ]
    add_sequences(classifier.library, zip(lineages, sequences.values(), strict=True), classifier.model).save(output)
    return lineages


def _consensus_of(run: Path, taxon_ids: Sequence[str]) -> dict[str, str]:
    if not (run / "taxa.tsv").is_file() or not (run / "consensus.fasta").is_file():
        raise SettingError(f"{run} has no taxa.tsv and consensus.fasta; give the OUT of a run without --calls-only")
    rows = {row.taxon_id: row for row in Results(run).taxon_rows()}
    sequences = dict(read_fasta(run / "consensus.fasta")) if rows else {}
    for taxon_id in taxon_ids:
        if taxon_id not in rows or taxon_id not in sequences:
            raise SettingError(f"{run} has no finding {taxon_id}; give a taxon_id of its taxa.tsv, or an alert's id")
        status, flags = rows[taxon_id].status, rows[taxon_id].flags
        if status in UNFIT_STATUSES or "weak_consensus" in flags:
            raise SettingError(f"{taxon_id} would mislead later runs: its status is {status}, its flags [{flags}]")
    return {taxon_id: sequences[taxon_id] for taxon_id in taxon_ids}


def _lineage(name: str, called: Lineage, taxon_id: str, taxonomy: Taxonomy) -> Lineage:
    """An OTU's lineage: from the name as far as the library knows it, and otherwise from the call."""
    name = typed_name(name)
    genus, _, epithet = name.partition(" ")
    if ";" in name:
        lineage = tuple(part.strip() for part in name.removesuffix(";" * (name.count(";") > SPECIES)).split(";"))
        if len(lineage) != len(RANKS):
            raise SettingError(f"a lineage has {len(RANKS)} names between semicolons: {';'.join(RANKS)}")
    elif whole := _known(name, called, taxonomy):
        lineage = whole
    elif above := _known(genus, called, taxonomy):
        lineage = (*above[:SPECIES], f"{deepest_name(above, 'Animal')} {epithet}")
    elif BINOMIAL.fullmatch(name):
        lineage = (*called[:GENUS], genus, name)
    elif called[SPECIES] and not name:
        raise SettingError(f"the library already knows {taxon_id}, as {called[SPECIES]}; --name gives it another name")
    else:
        lineage = (*called[:SPECIES], name)
    return (*lineage[:SPECIES], lineage[SPECIES] or f"{deepest_name(lineage, 'Animal')} sp. {taxon_id}")


def _known(name: str, called: Lineage, taxonomy: Taxonomy) -> Lineage | None:
    """The library's lineage for this name. Of two with one name, the one that the barcode fits."""
    lineages = [taxonomy.lineage(taxon) for taxon in taxonomy.find(name)]
    fitting = [lineage for lineage in lineages if agree(called[:FAMILY], lineage[:FAMILY])]
    if lineages and not fitting:
        theirs, ours = (deepest_name(each[:FAMILY], "Animal") for each in (lineages[0], called))
        raise SettingError(
            f"{name} is in {theirs}, but the barcode is of {ours}. "
            f"If the name is right, give its whole lineage: {';'.join(RANKS)}"
        )
    return max(fitting, key=lambda lineage: len(set(lineage) & set(called) - {""}), default=None)
