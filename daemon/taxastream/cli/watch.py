import logging
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from taxastream.base import settings
from taxastream.base.settings import setting


@dataclass(frozen=True, kw_only=True)
class RunFolder:
    run_dir: Path = setting("the folder that MinKNOW or Dorado writes to; it need not exist yet", positional=True)


def main(
    given: RunFolder,
    out: settings.OutSettings,
    sheets: settings.SheetSettings,
    core: settings.ClassifierSettings,
    survey: settings.SurveySettings,
    following: settings.FollowSettings,
    server: settings.ServerSettings,
) -> int:
    """Follow a run as it is written, until it has ended and all is read. The same command resumes it."""
    from taxastream.metrics import Metrics
    from taxastream.run.files import classify_files
    from taxastream.web.answers import Answers
    from taxastream.web.server import serving

    metrics, answers = Metrics(), Answers(out.out)
    with ExitStack() as stack:
        if server.port is not None:
            address = stack.enter_context(serving(metrics, server.port, server.host, server.token, out=answers))
            logging.getLogger(__name__).info("Serving the page at %s/", address)
        return classify_files([given.run_dir], out, core, survey, sheets, following, metrics, answers)
