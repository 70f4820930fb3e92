"""An update: changes in a sample's clusters, as a line of JSON in a message on the calls topic."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from taxastream.cluster.clusters import Change
from taxastream.cluster.haplotypes import Haplotype
from taxastream.store.clusters import decode_consensus, encode_consensus
from taxastream.store.worker import PROGRESS, Progress


class Update(NamedTuple):
    sample: str
    progress: Progress  # with these changes
    changes: Sequence[Change]


def encode_update(update: Update) -> str:
    changes = [
        [change.taxon_id, change.reads, _encode_haplotypes(change.haplotypes), change.merged_into]
        for change in update.changes
    ]
    return json.dumps([update.sample, *PROGRESS.encode(update.progress), changes], default=lambda number: number.item())


def decode_update(line: bytes) -> Update:
    sample, origin, produced, reads, final, changes = json.loads(line)
    decoded = [
        Change(taxon_id=name, reads=int(count), haplotypes=_decode_haplotypes(fields), merged_into=into)
        for name, count, fields, into in changes
    ]
    return Update(str(sample), PROGRESS.decode([float(origin), float(produced), int(reads), int(final)]), decoded)


def _encode_haplotypes(haplotypes: Sequence[Haplotype]) -> dict[str, Any] | None:
    """The consensus of the commonest, with its `reads`, and the `others` in the same form."""
    fields = [encode_consensus(each.consensus) | {"reads": each.reads} for each in haplotypes]
    return fields[0] | {"others": fields[1:]} if fields else None


def _decode_haplotypes(fields: dict[str, Any] | None) -> tuple[Haplotype, ...]:
    listed = [fields, *fields.get("others", ())] if fields else []
    return tuple(Haplotype(decode_consensus(each), int(each.get("reads", 1))) for each in listed)
