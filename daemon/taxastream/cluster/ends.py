"""What a sample has learned of its amplicons' ends, and when it looks again."""

import numpy as np

from taxastream.align.alignment import END, START
from taxastream.base.arrays import Bools
from taxastream.cluster.consensus import Consensus, cut_to
from taxastream.cluster.pileup import Aligner
from taxastream.cluster.primers import SLACK, AmpliconEnd, insert_edge, inward, is_listed
from taxastream.cluster.storage import EditedSample
from taxastream.cluster.table import ClusterTable
from taxastream.cluster.trim import CLOSED
from taxastream.sequence.batch import batch_of
from taxastream.sequence.coi import PROFILE_LENGTH

MOST_CLUSTERS, MOST_READS = 32, 200  # that an end is judged by
LEAST_TAXA = 3  # with fewer, an end at the edge of a listed primer is taken for that edge
LEAST_FLANK = 12  # bases beyond the alignment that show a tag or an adapter
REACH = 70  # bases from an outer end, within which a cluster's own end lies once its primer is off


class Ends:
    """An end is judged when a consensus first has it, each time the sample's taxa have doubled, and at the finish."""

    def __init__(self, store: EditedSample, table: ClusterTable, align: Aligner) -> None:
        self._store, self._table, self._align = store, table, align
        self._moved: list[AmpliconEnd] = []

    def trimmed(self, consensus: Consensus) -> Consensus:
        """The consensus without the primers that the sample's reads show at its open ends."""
        edges, taxa = [0, 0], len(self._table.with_consensus)
        for side, outer in enumerate(consensus.open_ends):
            position = inward(side, *consensus.span) if outer == CLOSED else outer
            end = next((end for end in self._store.ends if end.holds(side, position)), None)
            if not end and outer != CLOSED and (taxa >= LEAST_TAXA or not is_listed(side, outer)):
                end = self._judged(AmpliconEnd(side, outer, outer, 0))
            elif end and taxa >= 2 * end.clusters:
                end = self._judged(end)
            edges[side] = end.edge * (end.edge > end.outer) if end else 0
        return cut_to(consensus, edges[0], PROFILE_LENGTH - edges[1], self._align) if any(edges) else consensus

    def judge_all(self) -> None:
        for end in self._store.ends:
            self._judged(end)

    def take_outdated(self) -> list[int]:
        """The serials of the consensus clusters at an end whose edge has moved since the last call."""
        moved, self._moved = self._moved, []
        table = self._table.with_consensus
        return sorted({serial for end in moved for serial in table["serial"][self._at(end)[: len(table)]].tolist()})

    def _at(self, end: AmpliconEnd) -> Bools:
        """[slot]: the cluster has this end, with its primer or without."""
        table = self._table.all
        positions = inward(end.side, table["start"], table["end"])
        return np.asarray((positions >= end.outer - SLACK) & (positions <= end.outer + REACH))

    def _judged(self, last: AmpliconEnd) -> AmpliconEnd:
        table = self._table.all
        chosen = table[self._at(last) & (table["kept"] >= 2)]
        chosen = chosen[np.lexsort((chosen["serial"], -chosen["reads"]))[:MOST_CLUSTERS]]
        each = MOST_READS // max(len(chosen), 1)
        reads = [self._store.reads(serial, kept)[:each] for serial, kept in chosen[["serial", "kept"]].tolist()]
        batch, clusters = batch_of([read.bases for some in reads for read in some]), [len(some) for some in reads]
        alignment = self._align(batch, masked=False)
        outers = inward(last.side, *alignment.profile_span.T)
        flanks = np.diff(batch.offsets) - alignment.read_span[:, END] if last.side else alignment.read_span[:, START]
        near = outers[abs(outers - last.outer) <= SLACK]
        outer = int(np.median(near)) if len(near) else last.outer
        flanked = 2 * np.sum((flanks >= LEAST_FLANK) & (abs(outers - outer) <= SLACK / 2)) > len(batch)
        edge = insert_edge(
            np.split(alignment.codes, np.cumsum(clusters[:-1], dtype=int)), last.side, outer, bool(flanked)
        )
        end = last._replace(outer=outer, edge=edge, clusters=max(len(self._table.with_consensus), 1))
        self._store.put_ends([end if each == last else each for each in self._store.ends] + [end] * (not last.clusters))
        self._moved += [end] * (end.edge != last.edge and (end.edge > end.outer or last.edge > last.outer))
        return end
