"""A run whose reads come from files: finished ones, or a folder that is still being written."""

import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from taxastream.base.settings import (
    ClassifierSettings,
    FollowSettings,
    OutSettings,
    SheetSettings,
    SurveySettings,
    as_json,
)
from taxastream.classify.classifier import Classifier
from taxastream.metrics import Metrics
from taxastream.output.terminal import show_summary
from taxastream.reads.chunk import rounds_of
from taxastream.reads.following import follow
from taxastream.reads.inputs import Inputs
from taxastream.reads.sheets import read_sheets
from taxastream.reads.tags import Demultiplexer, too_close
from taxastream.reads.tail import STDIN
from taxastream.run.first_run import compiling_alongside
from taxastream.run.pipeline import Pipeline
from taxastream.run.run import Method, open_run
from taxastream.run.shard_process import Process
from taxastream.sequence.batch import NO_SAMPLE
from taxastream.store.database import KeyValues, holds_run, read_store
from taxastream.store.identity import PRIMERS, Upgraded
from taxastream.web.answers import Answers

log = logging.getLogger(__name__)


def classify_files(
    paths: Sequence[Path],
    out: OutSettings,
    core: ClassifierSettings,
    survey: SurveySettings,
    sheets: SheetSettings,
    following: FollowSettings | None = None,
    metrics: Metrics | None = None,
    answers: Answers | None = None,
    labels: Mapping[str, Any] | None = None,
    spare: list[Process] | None = None,
) -> int:
    """Gives the exit status. `metrics` and `answers` are a server's, and `labels` go into summary.json."""
    sheet = read_sheets(sheets.samples)
    if sheet.tags:
        for warning in too_close(Demultiplexer(sheet).close_tags(1)):
            log.warning("%s", warning)
    inputs = Inputs(paths, sheet, skip=out.out)
    if not following:
        inputs.require_reads()
    classifier = Classifier.open(core.library, core.model, core.device)
    log.info("Classifying on the %s, with %s", classifier.device.upper(), _count(core.threads, "thread"))
    identity: dict[str, Any] = {
        "input": [str(path if path == STDIN else path.resolve()) for path in paths],
        **(labels or {}),
    }
    identity |= {PRIMERS: sheet.primer_digest()} if sheet.primers else {}
    settings, answers = as_json(out, core, survey, sheets, *filter(None, [following])), answers or Answers(out.out)
    method = Method(classifier, None if out.calls_only else survey, sheet, settings)
    ended = holds_run(out.out) and answers.summary().get("finished") and STDIN not in paths
    with compiling_alongside(), ExitStack() as stack:
        opening = partial(open_run, answers, method, identity, metrics or Metrics())
        try:
            run = stack.enter_context(opening(not ended))
        except Upgraded as upgraded:
            if not _has_new_reads(Inputs(paths, sheet, skip=out.out), out.out):
                log.info(
                    "%s. It has ended and has no new reads, so it stays; another OUT would call them again",
                    upgraded.cause,
                )
                return int(not answers.summary()["complete"])
            run = stack.enter_context(opening(True))
        inputs.resume(run.positions)
        run.metrics.describe(classifier.device, classifier.versions)
        run.metrics.count_statuses(run.by_status)
        if reads := sum(run.by_status.values()):
            log.info("Resuming after %s", _count(reads, "read"))
        total = None if following else inputs.size
        bar = tqdm(total=total, unit="B", unit_scale=True, disable=None, leave=False)

        def progress(size: int, count: int) -> None:
            nonlocal reads
            reads += count
            bar.set_postfix_str(_count(reads, "read"), refresh=False)
            bar.update(size)

        def waiting_bytes() -> float:
            return math.inf if STDIN in paths else total or inputs.size or 0

        rounds = follow(inputs, following) if following else rounds_of(inputs.read())
        try:
            with bar, logging_redirect_tqdm():
                status = Pipeline(run, core.threads, progress, spare or []).process(rounds, waiting_bytes)
        except KeyboardInterrupt:  # the usual end of a run whose folder never says that it has ended
            show_summary(out.out)
            raise
        show_summary(out.out)
        counts = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in run.by_status.items())
        log.info("%s: %s. The results are in %s", _count(reads, "read"), counts, out.out)
        if lost := run.reads_of(NO_SAMPLE):
            log.info("%s (%.0f%%) had no pair of tags that the sheet lists", _count(lost, "read"), 100 * lost / reads)
        if run.problems:
            log.error("error: %s could be read only in part; summary.json says why", _count(len(run.problems), "input"))
        return status


def _has_new_reads(inputs: Inputs, out: Path) -> bool:
    with read_store(out) as store:
        inputs.resume(KeyValues[Any](store, "positions"))
    return any(chunk.records for chunk in inputs.read())


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
