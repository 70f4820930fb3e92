"""Train the network so that the cosine of two sequences' features follows their distance and their taxonomy."""

import numpy as np
import torch
from torch import Tensor, nn

from taxastream.align.alignment import END, START
from taxastream.base.arrays import Bytes, Floats, Words
from taxastream.base.jit import kernel
from taxastream.networks.features import DISTANCE_SCALE, LIBRARY_LEVELS, covered_blocks
from taxastream.sequence.alphabet import MISSING
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream.sequence.planes import COVERED, mismatches, pack
from taxastream.sequence.taxonomy import FAMILY, GENUS, ORDER, SPECIES
from taxastream_training.examples import Examples

RATE = 4e-3
ANCHORS = 8
DOUBLINGS = ((ORDER,), (ORDER, FAMILY), (FAMILY,), (FAMILY, GENUS), (GENUS, GENUS, SPECIES))  # 256 records a step
PARTS = 64  # records with the narrowest reads, which are also seen without errors through the read's window
SIGN_SHARPNESS = 5.0
TEMPERATURE = 0.04
SIGN_WEIGHT, NOISE_WEIGHT, TAXONOMY_WEIGHT, PART_WEIGHT = 0.3, 0.1, 0.15, 1.0


def feature_loss(network: nn.Module, examples: Examples, rng: np.random.Generator) -> Tensor:
    """Compare a read of each of some related records with all of those records."""
    records = examples.anywhere(ANCHORS, rng)
    for ranks in DOUBLINGS:
        records = np.concatenate([records, examples.relatives(records, rng.choice(ranks, len(records)), rng)])
    reads, error = examples.reads(records, rng)
    clean = examples.clean.codes[records]
    seen = _within(clean, reads.profile_span)
    distance = torch.from_numpy(distances(pack(seen), pack(clean)))
    narrowest = np.argsort(reads.profile_span[:, END] - reads.profile_span[:, START], kind="stable")[:PARTS]

    codes = np.concatenate([reads.codes, clean, seen[narrowest]])
    read, reference, part = torch.split(network(torch.from_numpy(codes)), len(records))
    rounding = rng.uniform(-1, 1, reference.shape).astype(np.float32) / LIBRARY_LEVELS
    in_read, in_reference, in_part = torch.split(torch.from_numpy(covered_blocks(codes)).float(), len(records))
    comparable = (in_read @ in_reference.T >= 3) & torch.from_numpy(reads.aligned)[:, None]
    comparable &= comparable.diagonal()[:, None].clone()

    gap = 1 - cosines(read, in_read, reference + torch.from_numpy(rounding), in_reference)
    sign_gap = 1 - cosines((SIGN_SHARPNESS * read).tanh(), in_read, (SIGN_SHARPNESS * reference).tanh(), in_reference)
    noise = gap.diagonal() / torch.from_numpy(error + 0.02).float() * comparable.diagonal()
    return (
        _distance_loss(gap, distance, comparable)
        + SIGN_WEIGHT * _distance_loss(sign_gap, distance, comparable)
        + NOISE_WEIGHT * DISTANCE_SCALE * noise.mean()
        + TAXONOMY_WEIGHT * _taxonomy_loss(gap, torch.from_numpy(examples.paths[records]), comparable)
        + PART_WEIGHT * _part_loss(part, in_part, reference[narrowest])
    )


def cosines(firsts: Tensor, in_firsts: Tensor, seconds: Tensor, in_seconds: Tensor) -> Tensor:
    """[first, second]: the cosine of each pair, over the blocks that both cover."""
    firsts, seconds = firsts * in_firsts[..., None], seconds * in_seconds[..., None]
    squares = (firsts.square().sum(2) @ in_seconds.T) * (in_firsts @ seconds.square().sum(2).T)
    return firsts.flatten(1) @ seconds.flatten(1).T * (squares + 1e-6).rsqrt()


def _distance_loss(gap: Tensor, distance: Tensor, comparable: Tensor) -> Tensor:
    """How far each gap is from what the pair's distance predicts, with most weight on near pairs.

    A read's errors move it away from every reference alike, so the prediction starts from the gap to its own.
    """
    own = gap.diagonal().detach()[:, None]
    expected = own + (1 - own) * torch.tanh(distance / DISTANCE_SCALE)
    weight = comparable * (torch.exp(-distance / 0.05) + 0.01)
    weight.fill_diagonal_(0)
    return ((gap - expected).square() / (expected + 0.05) * weight).sum() / weight.sum() * 4


def _part_loss(part: Tensor, in_part: Tensor, whole: Tensor) -> Tensor:
    """How much a block's features change when others are missing, which makes a short amplicon unlike its species."""
    return ((part - whole).square().sum(2) * in_part).sum() / (whole.square().sum(2) * in_part).sum().clamp(min=1)


def _taxonomy_loss(gap: Tensor, paths: Tensor, comparable: Tensor) -> Tensor:
    """Cross-entropy of a read being nearest its species; with that left out, its genus; and so on up."""
    loss = gap.new_zeros(())
    others, logits = comparable, -gap / TEMPERATURE
    for rank in (SPECIES, GENUS, FAMILY, ORDER):
        kin = others & (paths[:, None, rank] == paths[None, :, rank])
        misses = logits.masked_fill(~others, -1e4).logsumexp(1) - logits.masked_fill(~kin, -1e4).logsumexp(1)
        loss = loss + (misses * kin.any(1)).mean()
        others = others & ~kin
    return loss


def _within(codes: Bytes, spans: np.ndarray) -> Bytes:
    positions = np.arange(PROFILE_LENGTH)
    inside = (spans[:, START, None] <= positions) & (positions < spans[:, END, None])
    return np.where(inside, codes, np.uint8(MISSING))


@kernel
def distances(firsts: Words, seconds: Words) -> Floats:
    """[first, second]: the mismatch rate of each pair of packed sequences."""
    distances = np.empty((len(firsts), len(seconds)), np.float32)
    for first in range(len(firsts)):
        for second in range(len(seconds)):
            differing, compared = mismatches(firsts, first, seconds, second, COVERED)
            distances[first, second] = differing / max(compared, 1)
    return distances
