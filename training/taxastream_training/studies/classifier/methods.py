"""The classifiers that the study compares. Each learns from some rows of a pool, and names the genus of others."""

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.svm import SVC
from torch import Tensor, nn

from taxastream.base.arrays import Floats, Ints
from taxastream.networks.features import covered_blocks
from taxastream.sequence.taxonomy import GENUS
from taxastream_training import paper
from taxastream_training.examples import Examples
from taxastream_training.features import cosines
from taxastream_training.presets import train_compact
from taxastream_training.studies.classifier.samples import Pool

SERIAL_STEPS = 4  # as many as the hybrid's LSTM has; each is two rows of the pooled maps

Names = np.ndarray  # [sequence]: a genus


class Learner:
    def __init__(self, pool: Pool, training: Ints, steps: int, seed: int) -> None:
        self.pool, self.training, self.steps, self.seed = pool, training, steps, seed
        self.genera, self.labels = np.unique(pool.genera[training], return_inverse=True)

    def codes(self, rows: Ints) -> Tensor:
        return torch.from_numpy(self.pool.codes[rows])

    @torch.no_grad()
    def names(self, network: nn.Module, rows: Ints) -> Names:
        return np.asarray(self.genera[network(self.codes(rows)).argmax(1).numpy()])

    def k_means(self, rows: Ints) -> Names:
        """A cluster for each genus, named after the commonest genus in it."""
        clusters = KMeans(len(self.genera), n_init=10, random_state=self.seed).fit(self._flat(self.training))
        counts = np.zeros((len(self.genera),) * 2)
        np.add.at(counts, (clusters.labels_, self.labels), 1)
        return np.asarray(self.genera[counts.argmax(axis=1)[clusters.predict(self._flat(rows))]])

    def svm(self, rows: Ints) -> Names:
        fitted = SVC(kernel="linear").fit(self._flat(self.training), self.labels)
        return np.asarray(self.genera[fitted.predict(self._flat(rows))])

    def nearest(self, rows: Ints) -> Names:
        """The genus of the training sequence with the fewest mismatches."""
        return np.asarray(self.genera[self.labels[self.pool.distances[np.ix_(rows, self.training)].argmin(axis=1)]])

    def cnn(self, layers: paper.Layers) -> paper.Cnn:
        torch.manual_seed(self.seed)
        network = paper.Cnn(len(self.genera), layers)
        paper.train_softmax(network, self._draw(self.codes(self.training)), steps=self.steps, seed=self.seed)
        return network

    def hybrid(self) -> paper.PaperHybrid:
        torch.manual_seed(self.seed)
        network = paper.PaperHybrid(len(self.genera))
        paper.train_apart(network, self._draw(self.codes(self.training)), steps=self.steps, seed=self.seed)
        return network

    def serial(self, cnn: paper.Cnn, rows: Ints) -> Names:
        """An LSTM that reads the maps of a trained CNN."""
        with torch.no_grad():
            known, asked = (
                cnn.pooled(self.codes(each)).reshape(len(each), SERIAL_STEPS, -1) for each in (self.training, rows)
            )
        torch.manual_seed(self.seed)
        lstm = paper.Lstm(known.shape[2], len(self.genera))
        paper.train_softmax(lstm, self._draw(known), steps=self.steps, seed=self.seed, rate=paper.LSTM_RATE)
        return np.asarray(self.genera[lstm(asked).argmax(1).numpy()])

    def compact(self, rows: Ints) -> Names:
        """The compact preset, trained anew by its own loss. As in the daemon, the nearest species' mean is the call."""
        examples = Examples([self.pool.records[row] for row in self.training.tolist()], self.pool.profile)
        network = train_compact(examples, self.steps, self.seed)
        lineages = np.array([self.pool.records[row].lineage for row in self.training.tolist()])
        species, of_row = np.unique(lineages, axis=0, return_inverse=True)
        members = torch.eye(len(species))[of_row].T  # [species, training sequence]
        in_known, in_asked = (
            torch.from_numpy(covered_blocks(self.pool.codes[each])).float() for each in (self.training, rows)
        )
        with torch.no_grad():
            sums = torch.tensordot(members, network(self.codes(self.training)) * in_known[..., None], 1)
            counts = members @ in_known
            means = sums / counts.clamp(min=1)[..., None]
            similarity = cosines(network(self.codes(rows)), in_asked, means, counts.clamp(max=1))
        return np.asarray(species[similarity.argmax(1).numpy(), GENUS])

    @torch.no_grad()
    def similarity(self, network: paper.PaperHybrid, rows: Ints) -> Floats:
        """Formulas 7 and 8: the cosine of the merged features to their mean in the genus that the network names."""
        sums = torch.eye(len(self.genera))[self.labels].T @ network.features(self.codes(self.training))
        features = network.features(self.codes(rows))
        return nn.functional.cosine_similarity(features, sums[network.output(features).argmax(1)]).numpy()

    def _flat(self, rows: Ints) -> Floats:
        return paper.one_hot(self.codes(rows)).flatten(1).numpy()

    def _draw(self, inputs: Tensor) -> paper.Draw:
        def draw(rng: np.random.Generator) -> tuple[Tensor, Tensor]:
            rows = rng.choice(len(inputs), paper.BATCH, replace=False)
            return inputs[torch.from_numpy(rows)], torch.from_numpy(self.labels[rows])

        return draw
