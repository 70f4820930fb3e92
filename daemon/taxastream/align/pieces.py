"""Reads cut into pieces at each run of N, whose length is unknown, as between mates that don't overlap."""

from dataclasses import replace
from typing import Any

import numpy as np

from taxastream.align.alignment import END, START, ProfileAlignment
from taxastream.base.arrays import Ints
from taxastream.sequence.batch import ReadBatch

GAP = 10  # Ns in a row


def cut(batch: ReadBatch) -> Ints:
    """The offsets of the pieces: those of the reads, and one after each run of N within a read."""
    if not (batch.bases[::GAP] | 0x20 == ord("n")).any():
        return batch.offsets
    unknown = np.flatnonzero(batch.bases | 0x20 == ord("n"))
    ends = unknown[GAP - 1 :]
    ends = ends[(ends - unknown[: len(ends)] == GAP - 1) & (np.diff(unknown, append=-1)[GAP - 1 :] != 1)] + 1
    # A run that ends one read and starts the next is counted within each.
    starts = batch.offsets[np.searchsorted(batch.offsets, ends, side="right") - 1]
    return np.sort(np.concatenate([batch.offsets, ends[ends - starts >= GAP]]))


def join(pieces: ProfileAlignment, offsets: Ints, batch: ReadBatch) -> ProfileAlignment:
    """The alignment of each read: of its longest aligned piece, and of the others that lie on the same strand."""
    firsts = np.arange(len(batch)) + np.searchsorted(np.setdiff1d(offsets, batch.offsets), batch.offsets[:-1])
    read_of = np.repeat(np.arange(len(batch)), np.diff(firsts, append=len(pieces.aligned)))
    lengths = (pieces.read_span[:, END] - pieces.read_span[:, START]) * pieces.aligned
    best = np.lexsort((-lengths, read_of))[firsts]
    used = pieces.aligned & (pieces.reverse == pieces.reverse[best][read_of])
    used[best] = True

    before = np.where(pieces.reverse, batch.offsets[read_of + 1] - offsets[1:], offsets[:-1] - batch.offsets[read_of])
    weights = np.maximum(lengths, 1) * used
    weights = weights / np.add.reduceat(weights, firsts)[read_of]

    def span(spans: Ints) -> Ints:
        starts, ends = np.where(used[:, None], spans, spans[best][read_of]).T
        widest = np.minimum.reduceat(starts, firsts), np.maximum.reduceat(ends, firsts)
        return np.stack(widest, axis=1, dtype=np.int32)

    means: dict[str, Any] = {
        name: np.add.reduceat(np.where(used, getattr(pieces, name) * weights, 0), firsts).astype(np.float32)
        for name in ("error", "fit", "indel_rate", "stated_error")
    }
    return replace(
        pieces.only(best),
        codes=np.minimum.reduceat(pieces.codes[np.where(used, np.arange(len(used)), best[read_of])], firsts),
        read_span=span(pieces.read_span + before[:, None]),
        profile_span=span(pieces.profile_span),
        **means,
    )
