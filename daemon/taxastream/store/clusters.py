"""Clusters in a store, and their codec."""

from collections.abc import Iterable

import numpy as np

from taxastream.base.arrays import Words
from taxastream.cluster.assign import CLUSTER, PLANES, Table
from taxastream.cluster.pileup import KeptRead
from taxastream.cluster.storage import Draft, Edits
from taxastream.store.database import Store

# A cluster's state is these fields with 6 bytes of padding, and its centre is 4 bit planes of 11 words.
_INTEGERS = ("serial", "seen", "reads", "review_at", "kept", "used", "start", "end")
_FLOATS = ("noise", "error", "tolerance", "mismatches", "errors")
_STATE = np.dtype(
    {
        "names": [*_INTEGERS, *_FLOATS, "wanted", "depth"],
        "formats": [*["<i8"] * len(_INTEGERS), *["<f8"] * len(_FLOATS), "<i8", "21<i2"],
        "itemsize": 160,
    }
)
_CENTRE = np.dtype(("<u8", (4, 11)))
_OF_CLUSTER = "WHERE sample = ? AND serial = ?"


class ClusterStore:
    """The `ClusterStorage` of a store."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def samples(self) -> list[str]:
        return [sample for (sample,) in self._store.execute("SELECT DISTINCT sample FROM survey_clusters ORDER BY 1")]

    def clusters(self, sample: str) -> tuple[Table, Words]:
        rows = self._store.execute("SELECT state, centre FROM survey_clusters WHERE sample = ?", (sample,)).fetchall()
        states = np.frombuffer(b"".join(state for state, _ in rows), _STATE)
        centres = np.frombuffer(b"".join(centre for _, centre in rows), _CENTRE)
        return _by_name(states, CLUSTER), centres.astype(np.uint64).reshape(len(rows), *PLANES)

    def draft(self, sample: str, serial: int) -> Draft:
        rows = self._store.execute(f"SELECT taxon_id, draft FROM survey_drafts {_OF_CLUSTER}", (sample, serial))
        return next((Draft(taxon_id=taxon_id, sequence=draft) for taxon_id, draft in rows.fetchall()), Draft())

    def kept_reads(self, sample: str, serial: int) -> list[KeptRead]:
        query = f"SELECT bases, lead, tail, start, end, error FROM survey_reads {_OF_CLUSTER} ORDER BY rowid"
        return [
            KeptRead(bases=bases, lead=lead, tail=tail, start=start, end=end, error=error)
            for bases, lead, tail, start, end, error in self._store.execute(query, (sample, serial))
        ]

    def apply(self, all_edits: Iterable[Edits]) -> None:
        write = self._store.executemany
        for edits in all_edits:
            sample, (rows, centres) = edits.sample, edits.clusters
            for table, serials in (("clusters", edits.dropped), ("drafts", edits.dropped), ("reads", edits.emptied)):
                write(f"DELETE FROM survey_{table} {_OF_CLUSTER}", [(sample, serial) for serial in serials])
            states = zip(rows["serial"].tolist(), _by_name(rows, _STATE), centres.astype(_CENTRE.base), strict=True)
            write(
                "INSERT OR REPLACE INTO survey_clusters VALUES (?, ?, ?, ?)",
                [(sample, serial, state.tobytes(), centre.tobytes()) for serial, state, centre in states],
            )
            write(
                "INSERT OR REPLACE INTO survey_drafts VALUES (?, ?, ?, ?)",
                [(sample, serial, draft.taxon_id, draft.sequence) for serial, draft in edits.drafts.items()],
            )
            kept = ((serial, read) for serial, reads in edits.reads.items() for read in reads)
            write(
                "INSERT INTO survey_reads VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                [(sample, serial, r.bases, r.lead, r.tail, r.start, r.end, r.error) for serial, r in kept],
            )


def _by_name(rows: Table, layout: np.dtype[np.void]) -> Table:
    """The rows in another layout. NumPy's own cast would go by position."""
    converted = np.zeros(len(rows), layout)
    for name in layout.names or ():
        converted[name] = rows[name]
    return converted
