"""How each preset's network is trained, and its weights as a file: NumPy's .npz, with no pickled objects."""

import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from taxastream.base.digests import digest
from taxastream.base.errors import InputError, SettingError
from taxastream.base.files import replacing
from taxastream.classify.model import NETWORK
from taxastream.sequence.taxonomy import GENUS
from taxastream_training.examples import Examples
from taxastream_training.export import export_network, stamp
from taxastream_training.features import RATE, feature_loss
from taxastream_training.loop import optimise
from taxastream_training.network import COMPACT, Hybrid
from taxastream_training.paper import BATCH, PaperHybrid, Projected, train_apart

WEIGHTS, SOFTMAX, GENERA = "weights.npz", "genera.onnx", "genera.txt"
FORMAT = 1
PROJECTION_RATE = 1e-3
PROJECTION_SHARE = 10  # the projection takes one step for so many of the others, as each is of 512 sequences
STANDARD_RECORDS = 512


def train_compact(animals: Examples, steps: int, seed: int, checkpoints: Path | None = None) -> Hybrid:
    torch.manual_seed(seed)
    network = Hybrid(COMPACT)
    _learn_features(network, animals, steps, RATE, seed, checkpoints)
    return network


def train_paper(animals: Examples, steps: int, seed: int, checkpoints: Path) -> tuple[Projected, list[str]]:
    """The paper's network and the genera of its softmax. Half of each batch is references, half simulated reads."""
    if not (records := [record for record in animals.records if record.lineage[GENUS]]):
        raise InputError("the paper preset learns genera, and no reference has one")
    named = Examples(records, animals.profile)
    _, firsts, labels = np.unique(named.paths[:, GENUS], return_index=True, return_inverse=True)

    def draw(rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        rows = named.anywhere(BATCH, rng)
        codes = named.clean.codes[rows]
        reads, _ = named.reads(rows[::2], rng)
        codes[::2] = reads.codes
        return torch.from_numpy(codes), torch.from_numpy(labels[rows])

    torch.manual_seed(seed)
    hybrid = PaperHybrid(len(firsts))
    train_apart(hybrid, draw, steps=steps, seed=seed, checkpoints=checkpoints)
    torch.manual_seed(seed)
    network = Projected(hybrid)
    usual = animals.anywhere(STANDARD_RECORDS, np.random.default_rng(seed))
    network.standardise(torch.from_numpy(animals.clean.codes[usual]))
    _learn_features(network, animals, -(-steps // PROJECTION_SHARE), PROJECTION_RATE, seed, checkpoints)
    return network, [named.records[first].lineage[GENUS] for first in firsts.tolist()]


def _learn_features(
    network: nn.Module, animals: Examples, steps: int, rate: float, seed: int, checkpoints: Path | None
) -> None:
    checkpoint = checkpoints and checkpoints / "network.pt"
    optimise(
        network,
        lambda rng: feature_loss(network, animals, rng),
        steps=steps,
        rate=rate,
        seed=seed,
        checkpoint=checkpoint,
    )


def train_network(preset: str, animals: Examples, steps: int, seed: int, checkpoints: Path, out: Path) -> None:
    if preset == "compact":
        save_network(train_compact(animals, steps, seed, checkpoints), out)
        return
    network, genera = train_paper(animals, steps, seed, checkpoints)
    save_network(network, out)
    export_network(network.hybrid, out / SOFTMAX, "genera")
    (out / GENERA).write_text("\n".join(genera) + "\n", encoding="utf-8")


def save_network(network: Hybrid | Projected, folder: Path) -> None:
    """Write a network as ONNX for the daemon, and as weights to train on from."""
    weights = {name: values.numpy() for name, values in network.state_dict().items()}
    export_network(network, folder / NETWORK)
    stamp(folder / NETWORK, digest(*weights.values()))
    preset = "compact" if isinstance(network, Hybrid) else "paper"
    with replacing(folder / WEIGHTS) as file:
        np.savez(file, allow_pickle=False, format=FORMAT, preset=preset, **weights)


def load_network(folder: Path) -> Hybrid | Projected:
    path = folder / WEIGHTS
    if not path.is_file():
        raise SettingError(f"{folder} has no {WEIGHTS}, which `taxastream train classifier` writes")
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            if (version := int(arrays["format"])) != FORMAT:
                raise SettingError(f"{path} has format {version}, and this release reads {FORMAT}. Upgrade taxastream.")
            compact = arrays["preset"] == "compact"
            network = Hybrid(COMPACT) if compact else Projected(PaperHybrid(len(arrays["hybrid.output.bias"])))
            network.load_state_dict({name: torch.from_numpy(arrays[name]) for name in network.state_dict()})
    except (ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a model's weights, or is damaged") from error
    return network
