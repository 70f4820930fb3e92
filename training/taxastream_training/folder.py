"""The folder that a training writes: it notes its arguments, so that the same command can go on in it."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from taxastream.base.digests import digest
from taxastream.base.errors import SettingError
from taxastream.base.files import replacing

ARGUMENTS = "training.json"
CHECKPOINTS = "checkpoints"

log = logging.getLogger("taxastream.training")


def claim(out: Path, arguments: Mapping[str, object], inputs: Iterable[Path]) -> Path:
    """Start in a new folder, or go on in one that has the same arguments. Gives the folder for checkpoints."""
    noted = out / ARGUMENTS
    arguments = {**arguments, "inputs": [{"name": path.name, "sha256": digest(path.read_bytes())} for path in inputs]}
    if out.exists() and any(out.iterdir()) and not (noted.exists() and json.loads(noted.read_text()) == arguments):
        raise SettingError(f"{out} holds something else than a training with these arguments. Give another -o.")
    out.mkdir(parents=True, exist_ok=True)
    write_json(noted, arguments)
    (out / CHECKPOINTS).mkdir(exist_ok=True)
    return out / CHECKPOINTS


def write_json(path: Path, value: object) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value, indent=2).encode() + b"\n")


def once(path: Path, experiment: Callable[..., Any], *arguments: Any) -> Any:
    """The experiment's result, from the file if an earlier call got that far."""
    if not path.exists():
        log.info("Running %s", path.stem)
        write_json(path, experiment(*arguments))
    return json.loads(path.read_text())
