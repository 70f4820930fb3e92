"""The classifier: the whole flow from reads to calls."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from taxastream.align.alignment import ProfileAlignment
from taxastream.align.profile import align_reads
from taxastream.classify.calls import Calls, Neighbour, Reason
from taxastream.classify.decision import adjusted, decide, screen
from taxastream.classify.differences import identities
from taxastream.classify.evidence import Weigher
from taxastream.classify.model import LIBRARY, Model
from taxastream.classify.search import search
from taxastream.library.index import NONE
from taxastream.library.library import Library
from taxastream.sequence.batch import ReadBatch
from taxastream.sequence.planes import pack
from taxastream_models import CLASSIFIER

METHOD = "1"  # goes up with each release whose code gives other calls for the same model and reads


class Classified(NamedTuple):
    """Reads with their alignment and their calls."""

    batch: ReadBatch
    alignment: ProfileAlignment
    calls: Calls


class Classifier:
    """A model with a library. A read's call depends on that read alone. Threads may share one."""

    def __init__(self, model: Model, library: Library) -> None:
        self.model, self.library, self.taxonomy = model, library, library.taxonomy
        self.device = model.device  # "cpu" or "cuda": the one that was taken
        self._weigher = Weigher(library, model)
        self._calibrator = model.calibrator(library.has_sequences)
        # The versions of all that decides a call.
        self.versions = {
            "model": model.version,
            "library": library.version,
            "weights": model.weights_version(),
            "method": METHOD,
        }

    @classmethod
    def open(cls, library: Path | None = None, model: Path | None = None, device: str = "auto") -> Self:
        opened = Model(model or CLASSIFIER, device)
        return cls(opened, Library.load(library or opened.folder / LIBRARY, opened.version))

    def classify(
        self, batch: ReadBatch, timer: Callable[[Any], AbstractContextManager[Any]] = nullcontext
    ) -> Classified:
        """Align, then call. `timer` is given the name of each of those stages."""
        with timer("place"):
            alignment = self.align(batch)
        with timer("call"):
            return Classified(batch, alignment, self.call(batch, alignment))

    def align(self, batch: ReadBatch) -> ProfileAlignment:
        return align_reads(batch, self.model.profile)

    def call(self, batch: ReadBatch, alignment: ProfileAlignment) -> Calls:
        reason = screen(batch, alignment)
        evidence = self._weigher.weigh(alignment.only(reason == Reason.NONE))
        probabilities = adjusted(self._calibrator(evidence.inputs), self.library.odds)
        return decide(reason, evidence, probabilities)

    def neighbours(self, alignment: ProfileAlignment) -> list[list[Neighbour]]:
        """For each read, the nearest distinct taxa, nearest first."""
        packed = pack(alignment.codes)
        hits = search(self.library, self.model.features(alignment.codes), packed)
        neighbours = []
        for read, aligned in enumerate(alignment.aligned):
            order = np.argsort(hits.distances[read], kind="stable")
            order = order[(hits.groups[read, order] != NONE) & aligned]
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
