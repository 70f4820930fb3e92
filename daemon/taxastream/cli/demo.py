import logging
import os
import signal
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from taxastream.base import settings
from taxastream.base.settings import setting

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class DemoSettings:
    out: Path = setting("the folder for the results", Path("taxastream-demo"), short="-o", metavar="OUT")
    exit: bool = setting("end with the run, and open no browser", False)


def main(demo: DemoSettings, survey: settings.SurveySettings, server: settings.ServerSettings) -> int:
    """Take a simulated run, with known animals and a novel one, through the whole pipeline, and show its page."""
    log.info("This run is SIMULATED: its barcodes are invented and no animal was sequenced.")
    from taxastream.cli.demo_reads import write_reads
    from taxastream.metrics import Metrics
    from taxastream.output.terminal import summary_text
    from taxastream.run.files import classify_files
    from taxastream.web.answers import Answers
    from taxastream.web.server import serving

    metrics, answers, reads = Metrics(), Answers(demo.out), write_reads(demo.out)
    with ExitStack() as stack:
        if server.port is not None or not demo.exit:
            address = stack.enter_context(serving(metrics, server.port or 0, server.host, server.token, out=answers))
            log.info("Serving the page at %s/", address)
        if not demo.exit:
            _open_browser(address)
        out, labels = settings.OutSettings(out=demo.out), {"simulated": True}
        status = classify_files(
            reads, out, settings.ClassifierSettings(), survey, settings.SheetSettings(), None, metrics, answers, labels
        )
        if not sys.stdout.isatty():  # where the run itself has kept quiet; a demo is there to be seen
            print(summary_text(demo.out), flush=True)
        if not demo.exit:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.default_int_handler)
            with suppress(KeyboardInterrupt):
                log.info("The page stays at %s/ until Ctrl-C", address)
                threading.Event().wait()
    return status


def _open_browser(address: str) -> None:
    """Without a desktop, `webbrowser` would start a text browser in this terminal."""
    import webbrowser

    if sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        threading.Thread(target=webbrowser.open, args=(f"{address}/",), daemon=True).start()
