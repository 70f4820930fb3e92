"""Clusters in a store, and their codec."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from taxastream.base.arrays import Words
from taxastream.cluster.assign import CLUSTER, PLANES, Table
from taxastream.cluster.consensus import Consensus
from taxastream.cluster.differences import READ, Differences
from taxastream.cluster.pileup import KeptRead
from taxastream.cluster.primers import AmpliconEnd
from taxastream.cluster.storage import Edits, Named
from taxastream.cluster.trim import CLOSED
from taxastream.sequence.alphabet import encode, letters
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream.store.codecs import AsList
from taxastream.store.database import Store

# A cluster's state is these fields, and its centre is 4 bit planes of 11 words.
_INTEGERS = (
    "serial",
    "seen",
    "reads",
    "review_at",
    "kept",
    "used",
    "held",
    "called",
    "plain",
    "start",
    "end",
    "wanted",
)
_FLOATS = ("noise", "error", "tolerance", "mismatches", "errors")
_STATE = np.dtype([*((name, "<i8") for name in _INTEGERS), *((name, "<f8") for name in _FLOATS), ("depth", "<i2", 21)])
_CENTRE = np.dtype(("<u8", (4, 11)))
# A read's differences are these fields, and 16 bits for each edit, as align/pairwise.py lays them out.
_READ = np.dtype(
    {"names": ["start", "end", "edits", "reverse", "summed", "copies"], "formats": [*["<u2"] * 3, "?", "?", "<i8"]}
)
_KEPT = AsList(KeptRead, "bases", "lead", "tail", "start", "end", "error", "reverse")
_END = AsList(AmpliconEnd, "side", "outer", "edge", "clusters")
_OF_CLUSTER = "WHERE sample = ? AND serial = ?"


def encode_consensus(consensus: Consensus) -> dict[str, Any]:
    return {
        "draft": consensus.draft,
        "sequence": consensus.sequence,
        "firm": consensus.firm,
        "frame": letters(consensus.codes),
        "slips": consensus.mended,
        "loose": consensus.loose,
        "stretches": [(each.start, each.stop, each.step) for each in consensus.stretches],
        "error": consensus.error,
        "open_ends": consensus.open_ends,
    }


def decode_consensus(fields: dict[str, Any]) -> Consensus:
    return Consensus(
        draft=fields["draft"],
        sequence=fields["sequence"],
        firm=fields["firm"],
        codes=encode(fields["frame"]).reshape(PROFILE_LENGTH),
        mended=fields["slips"],
        loose=tuple(fields["loose"]),
        stretches=[range(start, stop, step) for start, stop, step in fields["stretches"]],
        error=fields["error"],
        open_ends=tuple(fields.get("open_ends", (CLOSED, CLOSED))),
    )


class ClusterStore:
    """The `ClusterStorage` of a store."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def samples(self) -> list[str]:
        return [sample for (sample,) in self._store.execute("SELECT DISTINCT sample FROM clusters ORDER BY 1")]

    def clusters(self, sample: str) -> tuple[Table, Words]:
        rows = self._store.execute("SELECT state, centre FROM clusters WHERE sample = ?", (sample,)).fetchall()
        states = np.frombuffer(b"".join(state for state, _ in rows), _STATE)
        centres = np.frombuffer(b"".join(centre for _, centre in rows), _CENTRE)
        return _by_name(states, CLUSTER), centres.astype(np.uint64).reshape(len(rows), *PLANES)

    def ends(self, sample: str) -> list[AmpliconEnd]:
        rows = self._store.execute("SELECT value FROM amplicon_ends WHERE sample = ?", (sample,)).fetchall()
        return [_END.decode(end) for (value,) in rows for end in json.loads(value)]

    def named(self, sample: str, serial: int) -> Named:
        [(taxon_id, value)] = self._store.execute(
            f"SELECT taxon_id, value FROM consensus {_OF_CLUSTER}", (sample, serial)
        )
        return Named(taxon_id, decode_consensus(json.loads(value)))

    def kept_reads(self, sample: str, serial: int) -> list[KeptRead]:
        query = f"SELECT bases, lead, tail, start, end, error, reverse FROM kept_reads {_OF_CLUSTER} ORDER BY rowid"
        return [
            KeptRead(bases=bases, lead=lead, tail=tail, start=start, end=end, error=error, reverse=bool(reverse))
            for bases, lead, tail, start, end, error, reverse in self._store.execute(query, (sample, serial))
        ]

    def differences(self, sample: str, serial: int) -> Differences:
        query = f"SELECT reads, edits FROM differences {_OF_CLUSTER} ORDER BY rowid"
        reads, edits = map(b"".join, zip(*self._store.execute(query, (sample, serial)), strict=True))
        return Differences(_by_name(np.frombuffer(reads, _READ), READ), np.frombuffer(edits, "<u2").astype(np.uint16))

    def apply(self, all_edits: Iterable[Edits]) -> None:
        for edits in all_edits:
            gone = {
                "clusters": edits.dropped,
                "consensus": edits.dropped,
                "kept_reads": edits.emptied,
                "differences": edits.replaced,
            }
            for table, serials in gone.items():
                self._store.executemany(
                    f"DELETE FROM {table} {_OF_CLUSTER}", [(edits.sample, each) for each in serials]
                )
            for table, rows in _rows(edits).items():
                if rows:
                    query = f"INSERT OR REPLACE INTO {table} VALUES (?{', ?' * len(rows[0])})"
                    self._store.executemany(query, [(edits.sample, *row) for row in rows])


def _rows(edits: Edits) -> dict[str, list[tuple[Any, ...]]]:
    """What the edits add, by table, and without the sample."""
    clusters, centres = edits.clusters
    states = zip(clusters["serial"].tolist(), _by_name(clusters, _STATE), centres.astype(_CENTRE.base), strict=True)
    return {
        "clusters": [(serial, state.tobytes(), centre.tobytes()) for serial, state, centre in states],
        "consensus": [
            (serial, taxon_id, json.dumps(encode_consensus(consensus)))
            for serial, (taxon_id, consensus) in edits.named.items()
        ],
        "kept_reads": [(serial, *_KEPT.encode(read)) for serial, reads in edits.reads.items() for read in reads],
        "differences": [
            (serial, _by_name(part.reads, _READ).tobytes(), part.edits.astype("<u2").tobytes())
            for serial, parts in edits.differences.items()
            for part in parts
        ],
        "amplicon_ends": [(json.dumps(list(map(_END.encode, edits.ends))),)] if edits.ends else [],
    }


def _by_name(rows: Table, layout: np.dtype[np.void]) -> Table:
    """The rows in another layout. NumPy's own cast would go by position."""
    if rows.dtype == layout:
        return rows
    converted = np.zeros(len(rows), layout)
    for name in layout.names or ():
        converted[name] = rows[name]
    return converted
