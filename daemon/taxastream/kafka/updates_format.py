"""An update: changes in a sample's clusters, as a line of JSON in a message on the calls topic."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from taxastream.cluster.clusters import Change
from taxastream.cluster.consensus import Consensus
from taxastream.sequence.alphabet import encode, letters
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream.store.worker import PROGRESS, Progress


class Update(NamedTuple):
    sample: str
    progress: Progress  # with these changes
    changes: Sequence[Change]


def encode_update(update: Update) -> str:
    changes = [
        [change.taxon_id, change.reads, change.consensus and _encode_consensus(change.consensus), change.merged_into]
        for change in update.changes
    ]
    return json.dumps([update.sample, *PROGRESS.encode(update.progress), changes], default=lambda number: number.item())


def decode_update(line: bytes) -> Update:
    sample, origin, produced, reads, final, changes = json.loads(line)
    decoded = [
        Change(taxon_id=name, reads=int(count), consensus=fields and _decode_consensus(fields), merged_into=into)
        for name, count, fields, into in changes
    ]
    return Update(str(sample), PROGRESS.decode([float(origin), float(produced), int(reads), int(final)]), decoded)


def _encode_consensus(consensus: Consensus) -> dict[str, Any]:
    return {
        "draft": consensus.draft,
        "sequence": consensus.sequence,
        "firm": consensus.firm,
        "frame": letters(consensus.codes),
        "slips": consensus.mended,
        "loose": consensus.loose,
        "stretches": [(each.start, each.stop, each.step) for each in consensus.stretches],
        "error": consensus.error,
    }


def _decode_consensus(fields: dict[str, Any]) -> Consensus:
    return Consensus(
        draft=fields["draft"],
        sequence=fields["sequence"],
        firm=fields["firm"],
        codes=encode(fields["frame"]).reshape(PROFILE_LENGTH),
        mended=fields["slips"],
        loose=tuple(fields["loose"]),
        stretches=[range(start, stop, step) for start, stop, step in fields["stretches"]],
        error=fields["error"],
    )
