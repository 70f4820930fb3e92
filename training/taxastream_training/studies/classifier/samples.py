"""The study's sequences, and each seed's split of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from taxastream.align.profile import Profile, align_reads
from taxastream.base.arrays import Ints
from taxastream.base.errors import InputError
from taxastream.references.formats import Record
from taxastream.sequence.alphabet import DOUBT, MISSING
from taxastream.sequence.batch import batch_of
from taxastream.sequence.planes import pack
from taxastream.sequence.taxonomy import GENUS, ORDER
from taxastream_training.features import distances

GENERA = (
    *("Rattus", "Microtus", "Apodemus", "Lepus", "Myodes", "Tamias", "Mus", "Sciurus", "Mastomys", "Callosciurus"),
    *("Tamiasciurus", "Praomys", "Cricetus", "Oryctolagus", "Petaurista"),
)
# A fish, a mite, a lobster and a bee. The paper's fish is Parambassis, of which too few barcodes are to be had.
OTHER_CLASSES = ("Gadus", "Hygrobates", "Nephrops", "Bombus")
ORDERS = ("Rodentia", "Lagomorpha")
TRAINING, TEST = 278, 118
LEAST_TRAINING, LEAST_TEST = 3, 1  # of each genus
OTHER_TRAINING, OTHER_TEST = 5, 2  # of each genus of another class
MORE = 17  # sequences of the weakest genus
LEAST_BASES = 450  # of the profile, so that any two sequences overlap
MOST_RECORDS = 500  # of a genus, and of the other rodents together: every pair is compared


@dataclass(frozen=True)
class Split:
    """Rows of a pool."""

    training: Ints
    test: Ints
    spare: Ints  # the rest of the 15 genera
    other_training: Ints  # of the genera from other classes
    other_test: Ints


class Pool:
    """Aligned sequences, no two of which agree in all the bases that both have. So no split can share one."""

    def __init__(self, records: Sequence[Record], profile: Profile) -> None:
        self.profile = profile
        codes = align_reads(batch_of([record.sequence for record in records]), profile).codes & ~np.uint8(DOUBT)
        lengths = (codes != MISSING).sum(axis=1)
        between = distances(pack(codes), pack(codes))
        kept: list[int] = []
        for row in np.argsort(-lengths, kind="stable").tolist():
            if lengths[row] >= LEAST_BASES and between[row, kept].all():
                kept.append(row)
        self.records = [records[row] for row in kept]
        self.codes = codes[kept]
        self.distances = between[np.ix_(kept, kept)]  # mismatches a base
        self.genera = np.array([record.lineage[GENUS] for record in self.records], str)

    @classmethod
    def of(cls, records: Iterable[Record], profile: Profile) -> Self:
        """The genera of the study, and other rodents and lagomorphs as foreign ones."""
        named = (*GENERA, *OTHER_CLASSES)
        wanted = sorted(each for each in records if each.lineage[GENUS] in named or each.lineage[ORDER] in ORDERS)
        taken: Counter[str] = Counter()
        chosen = []
        for row in np.random.default_rng(0).permutation(len(wanted)).tolist():
            genus = wanted[row].lineage[GENUS]
            taken[kind := genus if genus in named else ""] += 1
            if genus and taken[kind] <= MOST_RECORDS:
                chosen.append(wanted[row])
        pool = cls(chosen, profile)
        pool._check()
        return pool

    def _check(self) -> None:
        for genera, least in ((GENERA, LEAST_TRAINING + LEAST_TEST), (OTHER_CLASSES, OTHER_TRAINING + OTHER_TEST)):
            if scarce := [genus for genus in genera if len(self.rows([genus])) < least]:
                raise InputError(f"the study needs {least} different barcodes of each of {', '.join(scarce)}")
        if (count := len(self.rows(GENERA))) < TRAINING + TEST + MORE:
            raise InputError(
                f"the study needs {TRAINING + TEST + MORE} different barcodes of {', '.join(GENERA)}; there are {count}"
            )
        if not len(self.foreign()):
            raise InputError(f"the study needs barcodes of some more genera of {' or '.join(ORDERS)}, as foreign ones")

    def rows(self, genera: Sequence[str]) -> Ints:
        return np.flatnonzero(np.isin(self.genera, genera))

    def foreign(self) -> Ints:
        return np.flatnonzero(~np.isin(self.genera, (*GENERA, *OTHER_CLASSES)))

    def split(self, seed: int) -> Split:
        """A random split, but for the few sequences that each genus must have on either side."""
        rng = np.random.default_rng(seed)
        sure_training, sure_test = self._of_each(GENERA, LEAST_TRAINING, LEAST_TEST, rng)
        rest = rng.permutation(np.setdiff1d(self.rows(GENERA), [*sure_training, *sure_test]))
        training, test, spare = np.split(rest, np.cumsum([TRAINING - len(sure_training), TEST - len(sure_test)]))
        other_training, other_test = self._of_each(OTHER_CLASSES, OTHER_TRAINING, OTHER_TEST, rng)
        return Split(
            training=np.concatenate([sure_training, training]),
            test=np.concatenate([sure_test, test]),
            spare=spare,
            other_training=other_training,
            other_test=other_test,
        )

    def _of_each(self, genera: Sequence[str], training: int, test: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        rows = np.stack([rng.choice(self.rows([genus]), training + test, replace=False) for genus in genera])
        return rows[:, :training].ravel(), rows[:, training:].ravel()
