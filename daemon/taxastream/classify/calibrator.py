"""The calibrator: a small network from a read's evidence to probabilities. Its model names its inputs and outputs."""

import json
from pathlib import Path

from taxastream.base.arrays import Floats, NamedColumns, Names
from taxastream.base.errors import SettingError
from taxastream.base.files import replace_file
from taxastream.networks.sessions import Graph
from taxastream.sequence.taxonomy import RANKS

FORMAT = 2  # of a model's folder; format 1 has no description
DESCRIPTION = "model.json"
OUTPUTS = (*RANKS, "novel", "not_animal")
NOVEL, NOT_ANIMAL = OUTPUTS.index("novel"), OUTPUTS.index("not_animal")

_MEASURES = ("share", "distance", "rival_distance", "log_votes", "log_rival_votes")
FORMAT_1_INPUTS = (
    *(f"{rank}_{each}" for rank in ("phylum", "class", "order", "family", "genus", "species") for each in _MEASURES),
    *("third_transitions", "third_transversions", "other_transitions", "other_transversions"),
    *("seen_in_relatives", "sides_with_rival", "sides_with_chosen"),
    *("log_group_records", "log_species_records", "log_species_groups", "log_genus_species", "log_family_genera"),
    *("log_family_groups", "log_library_groups", "own_species_gap", "other_species_gap", "other_genus_gap"),
    *("other_family_gap", "species_gap_in_genus", "species_gap_in_family", "genus_gap_in_family"),
    *(f"{kind}_in_{rank}" for rank in ("class", "order") for kind in ("shared", "misplaced", "split")),
    *("rival_log_group_records", "rival_log_species_records", "gap", "overlap", "spread", "log_support"),
    *("least_distance", "least_gap", "mean_distance", "decoy_gap", "covered_share", "sure_share", "animal_bits"),
    *("profile_start", "profile_end", "fit", "indel_rate", "no_qualities", "stated_error"),
)
INPUTS = FORMAT_1_INPUTS  # all that this release works out, and that a new calibrator is trained on


class Calibrator:
    def __init__(self, path: Path) -> None:
        self._graph, self.inputs = Graph(path, "cpu"), read_inputs(path.parent)
        if self._graph.width != len(self.inputs):
            raise SettingError(f"{path} takes {self._graph.width} inputs, but its model names {len(self.inputs)}")

    def __call__(self, evidence: NamedColumns) -> Floats:
        """[read, OUTPUTS]: the probabilities, from the columns of the evidence that the model names."""
        return self._graph(evidence.pick(*self.inputs))


def read_inputs(folder: Path) -> Names:
    """The names of the inputs of a model's calibrators, in their order."""
    if not (path := folder / DESCRIPTION).exists():
        return FORMAT_1_INPUTS
    try:
        if (described := json.loads(path.read_bytes()))["format"] != FORMAT:
            raise ValueError(f"it is in format {described['format']}, not {FORMAT}")
        inputs, outputs = (tuple(described["calibrator"][side]) for side in ("inputs", "outputs"))
        if unknown := [name for name in inputs if name not in INPUTS] + list(outputs) * (outputs != OUTPUTS):
            raise ValueError(f"its calibrator has {', '.join(unknown)}")
    except (ValueError, LookupError, TypeError) as error:
        raise SettingError(f"{path} is damaged, or of a later release: {error}") from error
    return inputs


def write_inputs(folder: Path, inputs: Names) -> None:
    described = {"format": FORMAT, "calibrator": {"inputs": inputs, "outputs": OUTPUTS}}
    replace_file(folder / DESCRIPTION, json.dumps(described, indent=2) + "\n")
