"""Make a library from reference files, or add to one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from taxastream.base.arrays import Ints
from taxastream.base.errors import InputError
from taxastream.classify.model import LIBRARY, Model
from taxastream.library.index import Effort, Index
from taxastream.library.library import Library, check_replaceable
from taxastream.references.assembly import assemble, extended
from taxastream.references.calibration import Accuracy, calibrate
from taxastream.references.formats import Record, read_fasta, read_references
from taxastream.references.formats.records import NO_LINEAGE
from taxastream.references.groups import BATCH, NOT_COI, References
from taxastream.references.kmeans import index_of
from taxastream.sequence.taxonomy import Lineage
from taxastream_models import CLASSIFIER

MOST_RECORDS = 5_000_000
DECOY_GAP = 0.3  # 1 - cosine, about 5% of the bases: a record this near a decoy is a contaminant under an animal's name
EFFORT = Effort(scanned=2000, candidates=2)
OTHER_GENE_SHARE = 0.99  # of a file's records


class RecordLog:
    """Where each record came from, and why it was left out if it was. Records are numbered from 0 as they come."""

    def __init__(self) -> None:
        self.sources: list[str] = []
        self.names: list[str] = []
        self.left_out: dict[int, str] = {}

    def screen(self, records: Iterable[Record], decoys: Index, model: Model) -> References:
        """Log the records, and give those that are kept. A reason in the file comes before one in the sequence."""
        by_sequence: dict[int, str] = {}
        references = animal_references(self._logged(records), decoys, model, by_sequence)
        of_other_genes = Counter(self.sources[number] for number, why in by_sequence.items() if why == NOT_COI)
        for source, count in Counter(self.sources).items():
            if (others := of_other_genes[source]) > OTHER_GENE_SHARE * count:
                raise InputError(
                    f"{source} is of another gene: {others:,} of its {count:,} records lack the COI barcode"
                )
        references = references.only(~np.isin(references.numbers, list(self.left_out)))
        self.left_out = by_sequence | self.left_out
        _require_some(references, self.left_out)
        return references

    def _logged(self, records: Iterable[Record]) -> Iterator[tuple[Lineage, str]]:
        for number, record in enumerate(records):
            if number == MOST_RECORDS:
                raise InputError(f"{record.source} brings the references over the limit of {MOST_RECORDS:,} records")
            self.sources.append(record.source)
            self.names.append(record.name)
            if record.left_out:
                self.left_out[number] = record.left_out
            yield record.lineage, record.sequence


@dataclass(frozen=True)
class Built:
    library: Library
    references: References  # those that were kept
    log: RecordLog
    accuracy: Sequence[Accuracy] = ()


def build_library(references: Sequence[Path], decoys: Sequence[Path], model_folder: Path | None, output: Path) -> Built:
    check_replaceable(output)
    model = Model(model_folder or CLASSIFIER)
    default = Library.load(model.folder / LIBRARY, model.version)
    means = [default.decoys.means, *(decoy_means(path, model) for path in decoys)]
    decoy_index, _ = index_of(np.unique(np.concatenate(means), axis=0))
    log = RecordLog()
    kept = log.screen(read_references(references, default.taxonomy), decoy_index, model).in_order()
    odds, accuracy = calibrate(kept, decoy_index, model)
    library = replace(assemble(kept.groups(), decoy_index, model.version), odds=odds)
    library.save(output)
    return Built(library, kept, log, accuracy)


def add_references(library: Library, references: Sequence[Path], model: Model, output: Path) -> Built:
    check_replaceable(output)
    log = RecordLog()
    kept = log.screen(read_references(references, library.taxonomy), library.decoys, model)
    library = extended(library, kept.groups())
    library.save(output)
    return Built(library, kept, log)


def add_sequences(library: Library, records: Iterable[tuple[Lineage, str]], model: Model) -> Library:
    """The library with these sequences added. Their names are taken as they are, placeholders too."""
    left_out: dict[int, str] = {}
    kept = animal_references(records, library.decoys, model, left_out)
    _require_some(kept, left_out)
    return extended(library, kept.groups())


def decoy_means(path: Path, model: Model) -> Ints:
    decoys = References.of(((NO_LINEAGE, sequence) for _, sequence in read_fasta(path)), model, {})
    if not decoys.lineages:
        raise InputError(f"{path} holds no COI sequence to take as a decoy")
    return decoys.groups().means


def animal_references(
    records: Iterable[tuple[Lineage, str]], decoys: Index, model: Model, left_out: dict[int, str]
) -> References:
    """The records that are a named animal's barcode. The others' numbers go into `left_out`, with the reason."""
    references = References.of(records, model, left_out)
    batches = np.array_split(references.features, len(references.features) // BATCH + 1)
    contaminant = np.concatenate([decoys.nearest(each, EFFORT).gaps.min(axis=1) for each in batches]) < DECOY_GAP
    unnamed = np.array([not any(lineage) for lineage in references.lineages], bool)
    left_out |= dict.fromkeys(references.numbers[unnamed].tolist(), "no name at any rank")
    left_out |= dict.fromkeys(references.numbers[contaminant].tolist(), "nearly a decoy")
    return references.only(~(contaminant | unnamed))


def _require_some(references: References, left_out: dict[int, str]) -> None:
    if not references.lineages:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in Counter(left_out.values()).items())
        raise InputError(f"no record is a named animal's COI barcode ({reasons})")
