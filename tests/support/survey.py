"""Invented animals, their reads, and a survey to give them to."""

import random
import sqlite3
from dataclasses import replace
from itertools import pairwise

import numpy as np

from support.barcodes import barcode_of, default_classifier
from support.runs import FORWARD, REVERSE, dna, turned
from taxastream.references.simulate import ADAPTER, Noise, sequence_reads
from taxastream.references.synthetic import relative_of
from taxastream.sequence.batch import ReadBatch
from taxastream.survey.alerts import events
from taxastream.survey.survey import Survey


def relative(barcode, distance, seed=0):
    return relative_of(barcode, distance, np.random.default_rng(seed))


def fly():
    return barcode_of("Drosophila suzukii")


def bee():
    return barcode_of("Apis mellifera")


def stranger(seed=0):
    return relative(barcode_of("Halyomorpha halys"), 0.1, seed)


def amplicon(barcode):
    return ADAPTER + dna(13, "tag") + FORWARD + barcode + turned(REVERSE) + dna(13, "other tag")


def sequenced(templates, error=0.02, sample="pond", seed=0, indel_share=0.55):
    """(sample, bases, qualities) for each template, on either strand."""
    rng = np.random.default_rng(seed)
    strands = [turned(each) if rng.random() < 0.5 else each for each in templates]
    noise = Noise.even(len(strands), error, indel_share)
    batch = sequence_reads(ReadBatch.of("", [""] * len(strands), strands), noise, rng)
    bases, qualities = batch.bases.tobytes().decode(), batch.qualities.tobytes().decode()
    return [(sample, bases[start:end], qualities[start:end]) for start, end in pairwise(batch.offsets.tolist())]


def reads_of(barcode, count, **options):
    return sequenced([amplicon(barcode)] * count, **options)


def mixed(*groups, seed=0):
    reads = [read for group in groups for read in group]
    random.Random(seed).shuffle(reads)
    return reads


def fastq_of(reads):
    return "".join(f"@r{at}\n{bases}\n+\n{qualities}\n" for at, (_, bases, qualities) in enumerate(reads))


class Surveyed:
    """A survey on a store in memory."""

    def __init__(self, using=None, **options):
        self.classifier, self._options = using or default_classifier(), options
        self.connection = sqlite3.connect(":memory:", isolation_level=None)
        self.connection.execute("BEGIN")
        self.reopen()

    def reopen(self):
        self.survey = Survey(self.connection, self.classifier, **self._options)

    def add(self, reads, size=512):
        for start in range(0, len(reads), size):
            samples, bases, qualities = zip(*reads[start : start + size], strict=True)
            names, sample_of = np.unique(samples, return_inverse=True)
            batch = ReadBatch.of("", [""] * len(bases), bases, qualities if qualities[0] else ())
            batch = replace(batch, samples=names.tolist(), sample_of=sample_of.astype(np.int32))
            alignment = self.classifier.align(batch)
            self.survey.add(batch, alignment, self.classifier.call(batch, alignment))
            self.survey.save()
        return self

    def finish(self):
        self.survey.finish()
        self.survey.save()
        return self

    @property
    def taxa(self):
        return self.survey.taxa()

    @property
    def sequences(self):
        return [taxon.finding.barcode.sequence for taxon in self.taxa]

    @property
    def statuses(self):
        return [taxon.status for taxon in self.taxa]

    @property
    def events(self):
        return events(self.connection)

    @property
    def alerts(self):
        """The state of each alert."""
        return list({event.id: replace(event, time="") for event in self.events}.values())


def survey(reads, using=None, **options):
    return Surveyed(using, **options).add(reads).finish()
