"""From PyTorch to ONNX, with a dynamic batch axis."""

import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from taxastream.classify.model import VERSION
from taxastream.library.centres import ZERO
from taxastream.sequence.coi import PROFILE_LENGTH
from taxastream_training.network import Hybrid

OPSET = 17

FreeAxes = dict[str, dict[int, str]]  # of each input or output, by name


class _Trained(nn.Module):
    """The network with its codon table worked out once."""

    def __init__(self, network: Hybrid) -> None:
        super().__init__()
        self.network = network
        self.codon_table = nn.Parameter(network.codon_table().detach())

    def forward(self, codes: Tensor) -> Tensor:
        return self.network.features(codes, self.codon_table)


def export_network(network: nn.Module, path: Path, result: str = "features") -> None:
    served = _Trained(network) if isinstance(network, Hybrid) else network
    export(served, torch.zeros(1, PROFILE_LENGTH, dtype=torch.uint8), "frames", result, path)


def export(module: nn.Module, example: Tensor, source: str, result: str, path: Path) -> None:
    export_graph(module, (example,), {source: {0: "read"}}, {result: {0: "read"}}, path)


def export_graph(
    module: nn.Module, examples: tuple[Tensor, ...], inputs: FreeAxes, outputs: FreeAxes, path: Path
) -> None:
    # The tracing exporter writes the LSTM as one ONNX node with a free batch axis. Its warnings are about its age.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            examples,
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=inputs | outputs,
            opset_version=OPSET,
            dynamo=False,
        )


def stamp(path: Path, version: str) -> None:
    """Write a network's version into its metadata. Libraries stay valid for a new export with the same version."""
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {VERSION: version})
    onnx.save(model, path)


def products_graph() -> bytes:
    """The graph that ships as taxastream_models.PRODUCTS: one product of two matrices of bytes."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": {OPSET}]>
        products (uint8[row, feature] rows, int8[feature, column] columns) => (int32[row, column] products)
        <uint8 zero = {{{ZERO}}}>
        {{ products = MatMulInteger(rows, columns, zero) }}
    """)
    return bytes(model.SerializeToString())
