import os
from dataclasses import dataclass
from pathlib import Path

from taxastream.base import settings
from taxastream.base.settings import setting
from taxastream.cli.main import known_settings
from taxastream.cli.options import PREFIX


@dataclass(frozen=True, kw_only=True)
class Reads:
    reads: tuple[Path, ...] = setting("files or folders whose first reads to try the sheets on", (), positional=True)


def main(
    given: Reads,
    out: settings.OutSettings | None,
    sheets: settings.SheetSettings,
    core: settings.ClassifierSettings,
    survey: settings.SurveySettings,
    server: settings.ServerSettings,
    kafka: settings.BrokerSettings | None,
) -> int:
    """Find before a run what would fail in it. Give it the run's options; it checks those that it is given."""
    from taxastream.cli.preflight import Checks

    known = {PREFIX + name.upper() for name in (*known_settings(), "config")}
    checks = Checks(print)
    checks.variables([name for name in os.environ if name.startswith(PREFIX)], known)
    checks.sheets(sheets.samples)
    checks.reads(given.reads, out.out if out else None)
    checks.library(core)
    checks.survey(survey)
    checks.disk(out.out if out else Path())
    checks.port(server)
    checks.broker(kafka)
    return checks.exit_status
