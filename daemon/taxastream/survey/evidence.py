"""What the page shows of an alert beyond its own fields. It needs the library, so the run stores it with the alert."""

import math
from collections.abc import Sequence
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


def evidence_of(alerts: Sequence[Alert], classifier: Classifier) -> dict[str, dict[str, Any]]:
    """By id, for the last event of each alert: the thresholds, and the consensus beside its nearest reference."""
    library, latest = classifier.library, {alert.id: alert for alert in alerts}
    evidence: dict[str, dict[str, Any]] = {name: {"thresholds": THRESHOLDS, "alignment": None} for name in latest}
    if not (compared := [alert for alert in latest.values() if library.has_sequences and alert.nearest]):
        return evidence
    codes = classifier.align(batch_of([alert.consensus for alert in compared])).codes
    hits = search(library, classifier.model.features(codes), pack(codes))
    for row, alert in enumerate(compared):
        found, covered = np.flatnonzero(hits.sequences[row] != NONE), np.flatnonzero(codes[row] < MISSING)
        if len(found) and len(covered):
            names = {at: library.taxonomy.names[library.taxa[hits.groups[row, at]]] for at in found.tolist()}
            *_, best = min((names[at] != alert.nearest[0]["name"], hits.distances[row, at], at) for at in names)
            span = slice(covered[0], covered[-1] + 1)
            evidence[alert.id]["alignment"] = {
                "name": names[best],
                "start": int(covered[0]) + 1,
                "consensus": letters(np.where(codes[row] < MISSING, codes[row] % DOUBT, MISSING)[span]),
                "reference": letters(unpack(library.sequences[hits.sequences[row, best, None]])[0, span]),
            }
    return evidence
