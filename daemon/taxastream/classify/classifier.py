"""The whole flow from reads to calls."""

from pathlib import Path
from typing import Self

import numpy as np

from taxastream.classify import frame
from taxastream.classify.bits import pack
from taxastream.classify.calls import Calls, Neighbour, Reason
from taxastream.classify.differences import identities
from taxastream.classify.evidence import Weigher
from taxastream.classify.index import NONE
from taxastream.classify.model import LIBRARY, Model
from taxastream.classify.placement import Placement
from taxastream.classify.search import search
from taxastream.classify.verdict import adjusted, decide, screen
from taxastream.library.library import Library
from taxastream.reads.batch import ReadBatch
from taxastream_models import CLASSIFIER


class Classifier:
    """A read's call depends on that read alone. Threads may share one."""

    def __init__(self, model: Model, library: Library) -> None:
        self.model, self.library, self.taxonomy = model, library, library.taxonomy
        self.device = model.device  # "cpu" or "cuda": the one that was taken
        self.versions = {"model": model.version, "library": library.version}
        self._weigher = Weigher(library, model)
        self._calibrator = model.calibrator(library.has_sequences)

    @classmethod
    def open(cls, library: Path | None = None, model: Path | None = None, device: str = "auto") -> Self:
        opened = Model(model or CLASSIFIER, device)
        return cls(opened, Library.load(library or opened.folder / LIBRARY, opened.version))

    def place(self, batch: ReadBatch) -> Placement:
        return frame.place(batch, self.model.profile)

    def call(self, batch: ReadBatch, placement: Placement) -> Calls:
        reason = screen(batch, placement)
        evidence = self._weigher.weigh(placement.only(reason == Reason.NONE))
        probabilities = adjusted(self._calibrator(evidence.inputs), self.library.odds)
        return decide(reason, evidence, probabilities)

    def neighbours(self, placement: Placement) -> list[list[Neighbour]]:
        """For each read, the nearest distinct taxa, nearest first."""
        packed = pack(placement.frames)
        hits = search(self.library, self.model.features(placement.frames), packed)
        neighbours = []
        for read, placed in enumerate(placement.placed):
            order = np.argsort(hits.distances[read], kind="stable")
            order = order[(hits.groups[read, order] != NONE) & placed]
            identity = identities(
                packed, self.library.sequences, np.full(len(order), read), hits.sequences[read, order]
            )
            nearest: dict[int, Neighbour] = {}
            for taxon, gap, percent in zip(
                self.library.taxa[hits.groups[read, order]].tolist(),
                hits.gaps[read, order].tolist(),
                identity.tolist(),
                strict=True,
            ):
                nearest.setdefault(taxon, Neighbour(taxon, 1 - gap, percent))
            neighbours.append(list(nearest.values()))
        return neighbours
