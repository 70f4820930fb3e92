"""The routes under /api/, which docs/api.md describes."""

import json
import threading
from collections.abc import Callable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from taxastream.store.results import MARKS
from taxastream.web.answers import Answers, compact

MOST_RUNS = 100  # of a worker, that are listed: the latest


class Reply(NamedTuple):
    body: bytes
    content_type: str = "application/json"
    status: HTTPStatus = HTTPStatus.OK


def refusal(status: HTTPStatus, text: str) -> Reply:
    return Reply(json.dumps({"error": text}).encode(), status=status)


class Api:
    """The API of one OUT: a run's, or a worker's with its runs in `runs/`. Threads may share one."""

    def __init__(self, out: Answers, trouble: Callable[[], str | None]) -> None:
        self._out, self._trouble, self._lock = out, trouble, threading.Lock()
        self._runs: dict[str, Answers] = {}  # by folder, the latest first
        self._listed = 0  # when the folder of runs last changed

    def answer(self, method: str, path: list[str], query: Mapping[str, str], body: bytes) -> Reply:
        runs = self._worker_runs()
        name = query.get("run") or next(iter(runs), "")
        if name and name not in runs:
            return refusal(HTTPStatus.NOT_FOUND, "there is no such run; /api/runs lists them")
        results = runs.get(name, self._out)
        match method, path:
            case "GET", ["runs"]:
                return _json([_entry(folder, each) for folder, each in runs.items()])
            case "GET", ["status"]:
                return _json(results.status() | {"run": name, "trouble": self._trouble()})
            case "GET", ["taxa"]:
                return Reply(results.taxa().encode())
            case "GET", ["report"]:
                return Reply(results.report().encode(), "text/html; charset=utf-8")
            case "GET", ["alerts"]:
                after = query.get("after", "0")
                if not (after.isdecimal() and len(after) < 19):
                    return refusal(HTTPStatus.BAD_REQUEST, "`after` must be a number of events")
                return _json(results.alerts(int(after)))
            case _, ["alerts", alert, *_] if not results.evidence([alert]):
                return refusal(HTTPStatus.NOT_FOUND, "there is no such alert")
            case "GET", ["alerts", alert]:
                return _json(results.evidence([alert])[alert])
            case "PUT", ["alerts", alert, "mark"]:
                return _mark(results, alert, body)
        return refusal(HTTPStatus.NOT_FOUND, "there is no such route")

    def _worker_runs(self) -> dict[str, Answers]:
        """A worker's latest runs. A run is only ever looked up among these, so its name is never taken as a path."""
        folder = self._out.folder / "runs"
        if (self._out.folder / "reads.tsv").is_symlink() and folder.is_dir():
            with self._lock:
                if (changed := folder.stat().st_mtime_ns) != self._listed:
                    latest = sorted(filter(Path.is_dir, folder.iterdir()), key=lambda each: -each.stat().st_mtime)
                    self._runs = {each.name: self._out.of_run(each.name) for each in latest[:MOST_RUNS]}
                    self._listed = changed
        return self._runs


def _json(value: object) -> Reply:
    return Reply(compact(value).encode())


def _entry(folder: str, results: Answers) -> dict[str, object]:
    about = results.about()
    return {"run": folder, "title": about["title"] or folder, "state": about["state"], "unseen": results.unseen()}


def _mark(results: Answers, alert: str, body: bytes) -> Reply:
    try:
        mark = json.loads(body)["mark"]
    except (ValueError, TypeError, KeyError):
        mark = None
    if mark not in MARKS:
        return refusal(HTTPStatus.BAD_REQUEST, f'send {{"mark": M}}, where M is one of {", ".join(MARKS)}')
    results.mark(alert, mark)
    if results.about()["state"] == "finished":  # or else the run writes it again soon
        results.write_report()
    return _json({"mark": mark})
