"""Small libraries cut from the real reference."""

import random
from collections import defaultdict

import numpy as np
import pytest

from support.barcodes import batch_of, calls_of, sintax
from support.references import read_sintax
from support.runs import put
from taxastream.classify.calls import Status
from taxastream.classify.classifier import Classifier
from taxastream.references.build import build_library
from taxastream.references.formats import read_fasta
from taxastream.references.simulate import Noise, sequence_reads
from taxastream.sequence.taxonomy import SPECIES


@pytest.fixture(scope="module")
def genera(data):
    """Each genus of three species or more, as lists of their records."""
    grouped = defaultdict(lambda: defaultdict(list))
    for record in read_sintax(data / "reference/coi.fasta.gz"):
        grouped[record.lineage[:SPECIES]][record.lineage].append((record.lineage, record.sequence))
    return [list(species.values()) for species in grouped.values() if len(species) >= 3]


@pytest.mark.parametrize(("species_count", "most_records"), [(15, 1), (15, 3), (300, 3)])
def test_a_regional_library_names_its_members_but_not_their_relatives(
    data, genera, tmp_path, species_count, most_records
):
    rng, members, known, strangers = random.Random(species_count), [], [], []
    for genus in rng.sample([genus for genus in genera if max(map(len, genus)) > 5], species_count):
        member, *others = sorted(genus, key=len, reverse=True)
        members += member[:most_records]
        known += member[most_records:]
        strangers += [records[0] for records in others]
    build_library([put(tmp_path / "region.fasta", sintax(members))], [], None, tmp_path / "region.lib")
    classifier = Classifier.open(tmp_path / "region.lib", device="cpu")

    def called(records):
        clean = batch_of([sequence for _, sequence in records])
        reads = sequence_reads(clean, Noise.even(len(clean), 0.02), np.random.default_rng(0))
        return calls_of(reads, classifier), calls_of(clean, classifier).identity

    calls, identity = called(strangers)
    assert (calls.status == Status.KNOWN)[identity < 97].mean() < 0.02
    calls, identity = called(known)
    named = np.array([classifier.taxonomy.lineage(taxon)[SPECIES] for taxon in calls.taxon])
    right = named == [lineage[SPECIES] for lineage, _ in known]
    assert right[identity >= 99].mean() > 0.9
    decoys = batch_of([sequence for _, sequence in read_fasta(data / "reference/decoys.fasta.gz")])
    assert (calls_of(decoys, classifier).status >= Status.OFF_TARGET).mean() > 0.99
