"""What a report says of how its results were made."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any


def title(summary: Mapping[str, Any]) -> str:
    """The run's title. A report is sent on, so it names the input without its folders."""
    inputs = summary["inputs"]
    if inputs.get("simulated"):
        return "Simulated run"
    if "run" in inputs:
        return str(inputs["run"])
    names = ["Standard input" if path == "-" else PurePath(path).name for path in inputs.get("input", [])]
    return f"{names[0]} and {len(names) - 1:,} more" if len(names) > 2 else " and ".join(names) or "Run"


def methods(summary: Mapping[str, Any]) -> str:
    versions, library = summary["versions"], summary["settings"].get("library")
    controls = sum(bool(sample.get("control")) for sample in summary["samples"].values())
    weights = f", weights {versions['weights']}" if "weights" in versions else ""
    sentences = [
        "The reads of this run are simulated: its barcodes are invented and no animal was sequenced."
        * bool(summary["inputs"].get("simulated")),
        f"{summary['reads']:,} reads were analysed with taxastream {versions['taxastream']}.",
        "Each read was placed in the 658 bp Folmer region of COI with its primers masked, turned into features by a "
        f"convolutional and LSTM network (model {versions['model']}{weights}), and compared with "
        f"{f'the library {PurePath(library).name}' if library else 'the default library'} ({versions['library']}).",
        "It was named to the deepest rank whose calibrated confidence passed.",
    ]
    if not summary["settings"].get("calls_only"):
        sentences += [
            "The reads of each sample were clustered, and each cluster was resolved into haplotypes under error rates "
            "that were learned from its reads. Each haplotype was classified, and those of one species were counted "
            "together. They were checked for stop codons, frameshifts, nuclear copies, chimeras and cross-talk between "
            "samples.",
            f"Findings were compared with {controls} negative control{'s' * (controls > 1)}."
            if controls
            else "The run had no negative control.",
            "A consensus was called novel where the library probably holds nothing within 3% of it.",
        ]
    return " ".join(filter(None, sentences))
