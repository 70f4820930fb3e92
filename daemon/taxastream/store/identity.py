"""A run's identity: all that decides its results. A store keeps it, so that results of two never mix."""

import json
import logging
import shutil
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from taxastream.base.digests import digest
from taxastream.base.errors import SettingError
from taxastream.store.database import RESULTS, STORE, KeyValues, Store, read_store
from taxastream.store.results import MARKS_FILE, Results

Identity = Mapping[str, Any]  # JSON, by the name that a refusal gives each part
SHIPPED = "shipped"  # not a part: the names of those that came with the release, and not from the user
PRIMERS = "sheet primers"  # a part; in format 1 they were not cut off the reads

# Format 1 did not record the parts below, which in its release were always these; the weights, with its own model.
_FORMAT_1 = {"method": "1", "survey_method": "1", "forecaster": "13764ccaa993"}
_FORMAT_1_WEIGHTS = {"adde1d5d5234": "50b0402191cf"}
LATER_PARTS = ("weights", *_FORMAT_1)

log = logging.getLogger(__name__)


class OtherRun(SettingError):
    """OUT holds a run with other input, settings or library."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(f"{cause}. {advice}")
        self.cause = cause


class Upgraded(OtherRun):
    """OUT holds the run of this very command, but an upgrade has changed what its results rest on."""


def shipped_parts(settings: Mapping[str, Any]) -> list[str]:
    """The parts that an upgrade may change under a command with these settings."""
    of_model = [] if settings.get("model") else ["model", "weights", *["library"] * (not settings.get("library"))]
    return ["method", "survey_method", "forecaster", *of_model]


def with_later_parts(recorded: Identity, present: Identity) -> Identity:
    """What format 1 recorded, with what it left out. Where that can't be known, it is taken to be as at present."""
    known = _FORMAT_1 | {"weights": _FORMAT_1_WEIGHTS.get(present["model"])}
    return {**{name: known[name] or present[name] for name in LATER_PARTS if name in present}, **recorded}


def claim(store: Store, out: Path, identity: Identity, call_again: bool = False) -> None:
    """Note the identity, and refuse a store that holds work under another.

    Where an upgrade alone has changed it, `call_again` starts the run over.
    """
    stored, now = KeyValues[Any](store, "identity"), json.loads(json.dumps(identity))
    before = _from_format_1(stored, now, out) if store.format == 1 and SHIPPED in now else stored
    changed = [name for name in sorted({*before, *now} - {SHIPPED}) if before.get(name) != now.get(name)]
    if changed and (KeyValues(store, "counts") or KeyValues(store, "positions")):
        upgradable = set(before.get(SHIPPED, ())).intersection(now.get(SHIPPED, ()))
        upgradable.update([PRIMERS] * (store.format == 1))
        name = min(changed, key=upgradable.__contains__)
        other = f"{out} holds a run with other {name}: {_show(before.get(name))} then, {_show(now.get(name))} now"
        if name not in upgradable:
            raise OtherRun(other, "Repeat its command to resume it, or choose another OUT")
        if not call_again:
            raise Upgraded(other, "An upgrade has changed that. The run has ended, so choose another OUT")
        cause = f"an upgrade has changed the {' and the '.join(changed)}"
        _start_over(store, out, f"before-upgrade-{digest(json.dumps(before, sort_keys=True).encode())[:6]}", cause)
    for name in {*stored, *now}:
        stored.put(name, now.get(name))


def _from_format_1(stored: Identity, now: Identity, out: Path) -> Identity:
    settings = Results(out).summary().get("settings")  # the clusters of a worker have none
    shipped = now[SHIPPED] if settings is None else shipped_parts(settings)
    own_weights = {} if "weights" in shipped else {"weights": now["weights"]}
    return {**with_later_parts(stored, now), **own_weights, SHIPPED: shipped}


def _start_over(store: Store, out: Path, folder: str, cause: str) -> None:
    """Set the results aside, since their input may be gone. Alerts and marks stay, so receivers hear what changes."""
    log.warning("%s: %s, so its reads are called again. The earlier results are in %s", out, cause, out / folder)
    (out / folder).mkdir(exist_ok=True)
    with read_store(out) as committed, closing(Store.connect(out / folder / STORE)) as copy:
        committed.backup(copy)
    for name in filter(lambda name: (out / name).exists(), (*RESULTS, MARKS_FILE)):
        (shutil.copy if name in ("alerts.jsonl", MARKS_FILE) else shutil.move)(out / name, out / folder / name)
    earlier = store.look_up("upgrade", "earlier") or {"reads": 0, "sources": []}
    reads = sum(store.look_up("page", "health")["statuses"]) if store.look_up("page", "health") else 0
    sources = sorted({*KeyValues(store, "positions"), *earlier["sources"]})
    for (table,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        if table not in ("run", "alerts", "deliveries"):
            store.execute(f"DELETE FROM {table}")
    store.execute("DELETE FROM run WHERE shelf NOT IN ('identity', 'evidence')")
    KeyValues[Any](store, "upgrade").put("earlier", {"reads": max(reads, earlier["reads"]), "sources": sources})
    KeyValues[str](store, "notes").put(folder, f"{cause}, so the reads were called again; the earlier results are here")


def _show(value: Any) -> str:
    text = "none" if value is None else ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if len(text) <= 300 else text[:300] + "..."
