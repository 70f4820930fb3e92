"""The paper's experiments on one split. Each gives plain values, which are kept as JSON."""

from dataclasses import replace
from typing import Any

import numpy as np

from taxastream.base.arrays import Ints
from taxastream_training.paper import FIGURE_5, Layers, PaperHybrid
from taxastream_training.studies.classifier.methods import Learner, Names
from taxastream_training.studies.classifier.samples import GENERA, MORE, Pool

Result = dict[str, Any]

# Table 1: the paper's accuracy for each value. Its repeated figures show that it began with one convolution and a
# pooling of 2, and kept the best value of each row for the rows below. It doesn't give the first dropout.
START = replace(FIGURE_5, pool_size=2, convolutions=1)
TABLE_1: dict[str, dict[Any, int]] = {
    "kernels": {32: 78, 64: 88, 128: 83, 256: 83},
    "kernel_size": {2: 88, 3: 80, 4: 78, 5: 78},
    "pool_size": {2: 88, 3: 89, 4: 89, 5: 89},
    "convolutions": {1: 88, 2: 89, 3: 78, 4: 78},
    "dropout": {0.6: 84, 0.5: 90, 0.4: 91, 0.3: 89},
}


def cells() -> dict[tuple[str, Any], Layers]:
    """The CNN of each cell of table 1. The values that are kept are the paper's, whatever ours score."""
    kept, layers = START, {}
    for name, row in TABLE_1.items():
        layers.update({(name, value): replace(kept, **{name: value}) for value in row})
        kept = replace(kept, **{name: getattr(FIGURE_5, name)})
    return layers


class Trial:
    def __init__(self, pool: Pool, steps: int, seed: int) -> None:
        self.pool, self.split = pool, pool.split(seed)
        self.learner = Learner(pool, self.split.training, steps, seed)

    def compare(self) -> Result:
        """The methods compared on the test set, with every other result that needs the same trained hybrid."""
        learner, split, test = self.learner, self.split, self.split.test
        hybrid = learner.hybrid()
        named = {
            "K-means": learner.k_means(test),
            "Linear SVM": learner.svm(test),
            "CNN": learner.names(hybrid.cnn, test),
            "Serial CNN-LSTM": learner.serial(hybrid.cnn, test),
            "Hybrid": learner.names(hybrid, test),
            "Fewest mismatches": learner.nearest(test),
        }
        kinds = {
            "Known genera": test,
            "Other rodents and lagomorphs": self.pool.foreign(),
            "Other classes": np.concatenate([split.other_training, split.other_test]),
        }
        return {
            "calls": {method: self._calls(test, names) for method, names in named.items()},
            "k_means_on_training": self._calls(split.training, learner.k_means(split.training)),
            "cosines": {kind: learner.similarity(hybrid, rows).tolist() for kind, rows in kinds.items()},
            "weakest": self._weakest(hybrid),
        }

    def _weakest(self, hybrid: PaperHybrid) -> str:
        """The genus that is named worst, and the rarest of equals: on the spare sequences, never the test set."""
        truth = self.pool.genera[self.split.spare]
        right = self.learner.names(hybrid, self.split.spare) == truth
        genera = [genus for genus in GENERA if genus in truth]
        return min(genera, key=lambda genus: (right[truth == genus].mean(), sum(truth == genus), genus))

    def compact(self) -> Result:
        return {"calls": self._calls(self.split.test, self.learner.compact(self.split.test))}

    def more_samples(self, genus: str) -> Result:
        return {"added": len(self._more(genus)), "calls": self._retrained(self._more(genus), self.split.test)}

    def other_classes(self, genus: str) -> Result:
        """The hybrid with genera of other classes added. As in the paper, the weakest genus keeps its added samples."""
        added = np.concatenate([self._more(genus), self.split.other_training])
        return {"calls": self._retrained(added, np.concatenate([self.split.test, self.split.other_test]))}

    def sweep(self, layers: Layers) -> Result:
        return {"calls": self._calls(self.split.test, self.learner.names(self.learner.cnn(layers), self.split.test))}

    def _more(self, genus: str) -> Ints:
        return np.asarray(self.split.spare[self.pool.genera[self.split.spare] == genus][:MORE])

    def _retrained(self, added: Ints, test: Ints) -> list[list[str]]:
        training = np.concatenate([self.split.training, added])
        learner = Learner(self.pool, training, self.learner.steps, self.learner.seed)
        return self._calls(test, learner.names(learner.hybrid(), test))

    def _calls(self, rows: Ints, names: Names) -> list[list[str]]:
        """For each sequence its id, its genus and the genus that it was given."""
        pairs = zip(rows.tolist(), names.tolist(), strict=True)
        return [[self.pool.records[row].name, str(self.pool.genera[row]), name] for row, name in pairs]
