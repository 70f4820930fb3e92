"""What the page shows of an alert beyond its own fields. It needs the library, so the run stores it with the alert."""

import math
from typing import Any

import numpy as np

from taxastream.classify.classifier import Classifier
from taxastream.classify.search import search
from taxastream.library.index import NONE
from taxastream.networks.features import DISTANCE_SCALE
from taxastream.sequence.alphabet import DOUBT, MISSING, letters
from taxastream.sequence.batch import batch_of
from taxastream.sequence.planes import pack, unpack
from taxastream.survey.alerts import Alert
from taxastream.survey.barcodes import LEAST_NOVELTY

NOVEL_DISTANCE = 0.03  # novelty is the probability that the library has nothing this close

THRESHOLDS = {
    "novelty": LEAST_NOVELTY,
    "identity": 100 * (1 - NOVEL_DISTANCE),
    "similarity": round(1 - math.tanh(NOVEL_DISTANCE / DISTANCE_SCALE), 3),
}


def evidence_of(alert: Alert, classifier: Classifier) -> dict[str, Any]:
    comparable = classifier.library.has_sequences and alert.nearest
    return {"thresholds": THRESHOLDS, "alignment": _alignment(alert, classifier) if comparable else None}


def _alignment(alert: Alert, classifier: Classifier) -> dict[str, Any] | None:
    """The consensus and the nearest reference in the frame, over the stretch that the consensus covers."""
    library, frames = classifier.library, classifier.align(batch_of([alert.consensus])).codes
    hits = search(library, classifier.model.features(frames), pack(frames))
    found = np.flatnonzero(hits.sequences[0] != NONE)
    covered = np.flatnonzero(frames[0] < MISSING)
    if not len(found) or not len(covered):
        return None
    names = {at: library.taxonomy.names[library.taxa[hits.groups[0, at]]] for at in found.tolist()}
    best = min(names, key=lambda at: (names[at] != alert.nearest[0]["name"], hits.distances[0, at]))
    reference = unpack(library.sequences[hits.sequences[:, best]])[0]
    consensus = np.where(frames[0] < MISSING, frames[0] % DOUBT, MISSING)
    span = slice(covered[0], covered[-1] + 1)
    return {
        "name": names[best],
        "start": int(covered[0]) + 1,
        "consensus": letters(consensus[span]),
        "reference": letters(reference[span]),
    }
