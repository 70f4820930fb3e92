"""Synthetic barcodes, their reads, and a survey to give them to."""

import random
from dataclasses import replace
from itertools import pairwise

import numpy as np

from support.barcodes import barcode_of, default_classifier
from support.runs import FORWARD, REVERSE, dna, turned
from taxastream.cluster.reads import AlignedReads
from taxastream.cluster.shard import Shard
from taxastream.forecast.model import Forecaster
from taxastream.references.simulate import ADAPTER, Noise, sequence_reads
from taxastream.references.synthetic import relative_of
from taxastream.sequence.batch import ReadBatch
from taxastream.store.clusters import ClusterStore
from taxastream.store.database import Store
from taxastream.store.otus import SurveyStore
from taxastream.survey.barcodes import Barcodes
from taxastream.survey.otu_table import OtuTable
from taxastream.survey.survey import Survey

FORECASTER = Forecaster()


def relative(barcode, distance, seed=0):
    return relative_of(barcode, distance, np.random.default_rng(seed))


def variant(barcode, *codons):
    """The barcode with a transition at the third position of each of these codons, which makes no stop."""
    bases = list(barcode)
    for codon in codons:
        bases[3 + 3 * codon] = bases[3 + 3 * codon].translate(str.maketrans("AGCT", "GATC"))
    return "".join(bases)


def fly():
    return barcode_of("Drosophila suzukii")


def bee():
    return barcode_of("Apis mellifera")


def stranger(seed=0):
    return relative(barcode_of("Halyomorpha halys"), 0.1, seed)


def amplicon(barcode):
    return ADAPTER + dna(13, "tag") + FORWARD + barcode + turned(REVERSE) + dna(13, "other tag")


def sequenced(templates, error=0.02, sample="pond", seed=0, indel_share=0.55, either_strand=True):
    """(sample, bases, qualities) for each template."""
    rng = np.random.default_rng(seed)
    strands = [turned(each) if rng.random() < 0.5 and either_strand else each for each in templates]
    noise = Noise.even(len(strands), error, indel_share)
    batch = sequence_reads(ReadBatch.of("", [""] * len(strands), strands), noise, rng)
    bases, qualities = batch.bases.tobytes().decode(), batch.qualities.tobytes().decode()
    return [(sample, bases[start:end], qualities[start:end]) for start, end in pairwise(batch.offsets.tolist())]


def reads_of(barcode, count, **options):
    return sequenced([amplicon(barcode)] * count, **options)


def clean_reads_of(barcode, count, **options):
    """As from Illumina, and without primers."""
    return sequenced([barcode] * count, **{"error": 0.003, "indel_share": 0} | options)


def mixed(*groups, seed=0):
    reads = [read for group in groups for read in group]
    random.Random(seed).shuffle(reads)
    return reads


def batch_of_reads(reads):
    samples, bases, qualities = zip(*reads, strict=True)
    names, sample_of = np.unique(samples, return_inverse=True)
    batch = ReadBatch.of("", [""] * len(bases), bases, qualities if qualities[0] else ())
    return replace(batch, samples=names.tolist(), sample_of=sample_of.astype(np.int32))


def fastq_of(reads):
    return "".join(f"@r{at}\n{bases}\n+\n{qualities}\n" for at, (_, bases, qualities) in enumerate(reads))


class Surveyed:
    """A shard and a survey on a store in memory."""

    def __init__(self, using=None, watchlist=None, controls=()):
        self.classifier, self._options = using or default_classifier(), (watchlist, controls)
        self.store = Store.connect(":memory:")
        self.store.begin()
        self.clusters, self.stored = ClusterStore(self.store), SurveyStore(self.store)
        self.reopen()

    def reopen(self):
        self.shard = Shard(self.clusters, self.classifier.model.profile)
        self.survey = Survey(self.stored, Barcodes(self.classifier, FORECASTER), OtuTable(*self._options))

    def add(self, reads, size=512):
        for start in range(0, len(reads), size):
            aligned = AlignedReads.of(*self.classifier.classify(batch_of_reads(reads[start : start + size])))
            self.survey.add(aligned.samples(), self.shard.add(aligned))
            self.clusters.apply(self.shard.flush())
            self.survey.cross_check()
        return self

    def finish(self):
        for sample in self.clusters.samples():
            if sample not in self.survey.finished:
                self.survey.conclude(sample, self.shard.finish(sample))
        self.survey.finish()
        return self

    @property
    def taxa(self):
        return self.survey.otus()

    @property
    def sequences(self):
        return [taxon.otu.barcode.sequence for taxon in self.taxa]

    @property
    def haplotypes(self):
        """The reads of each, by its sequence."""
        return {barcode.sequence: reads for taxon in self.taxa for barcode, reads in taxon.haplotypes}

    @property
    def statuses(self):
        return [taxon.status for taxon in self.taxa]

    @property
    def events(self):
        return self.stored.events()

    @property
    def alerts(self):
        """The state of each alert."""
        return list({event.id: replace(event, time="") for event in self.events}.values())


def survey(reads, using=None, **options):
    return Surveyed(using, **options).add(reads).finish()
