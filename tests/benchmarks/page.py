"""The page in headless Chromium.

usage: page.py alert | large | cost REFERENCE.fasta

alert   from an alert's event, and from its reads being written, to its row on the page of `watch`
large   1,000 samples and 50,000 invented rows: opening, each view, a search, and writing the report and the exports
cost    a run of simulated reads on one thread, with and without a page open
"""

import os
import re
import signal
import sys
import tempfile
import time
from datetime import datetime
from itertools import islice
from pathlib import Path
from statistics import median

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

from support.barcodes import barcode_of
from support.page import VIEWS, chromium, export, large_table, synthetic_out
from support.runs import put, start, summary
from taxastream.base.settings import ClassifierSettings, OutSettings, SheetSettings, SurveySettings
from taxastream.metrics import Metrics
from taxastream.references.formats import read_fasta
from taxastream.references.simulate import nanopore_fastq
from taxastream.references.synthetic import relative_of
from taxastream.run.files import classify_files
from taxastream.web.answers import Answers
from taxastream.web.server import serving

SHOWN = """(sample) => new Promise((resolve) => new MutationObserver(() =>
    document.querySelector(".alert")?.textContent.includes(sample) && resolve(Date.now() / 1000)
).observe(document.body, {childList: true, subtree: true}))"""


def alert(page, folder):
    rng, run, out, delays = np.random.default_rng(0), folder / "run", folder / "out", []
    with start("watch", run, "-o", out, "--port", 0) as watch:
        try:
            page.goto(next(found[0] for line in watch.stderr if (found := re.search(r"http://\S+", line))))
            for number in range(21):  # the first compiles
                sample, stranger = f"barcode{number + 1:02}", relative_of(barcode_of("Apis mellifera"), 0.12, rng)
                reads = nanopore_fastq([stranger] * 15, 0.02, rng, f"{sample}-")
                page.evaluate(f"(sample) => void (window.shown = ({SHOWN})(sample))", sample)
                time.sleep(rng.random())
                put(run / "fastq_pass" / sample / "FAX00000_pass_0a1b2c3d_4e5f6a7b_0.fastq", reads)
                written, shown = time.time(), page.evaluate("window.shown")
                [event] = (each for each in Answers(out).alerts()["alerts"] if each["sample"] == sample)
                delays.append((shown - datetime.fromisoformat(event["time"]).timestamp(), shown - written))
                page.get_by_role("button", name="Dismiss").click()
        finally:
            watch.send_signal(signal.SIGINT)
    for name, seconds in zip(("event", "reads"), zip(*delays[1:], strict=True), strict=True):
        print(f"from the {name} to the page: median {median(seconds):.2f} s, worst {max(seconds):.2f} s")


def large(page, folder):
    for samples in (2, 100, 1000):
        out = synthetic_out(folder / str(samples), large_table(samples, 50 * samples))
        for name, write in {"report": lambda out: Answers(out).write_report(), "exports": export}.items():
            before = time.process_time()
            write(out)
            print(f"{name}, {50 * samples:,} rows: {time.process_time() - before:.3f} CPU s")
        print(f"report.html: {(out / 'report.html').stat().st_size / 1e6:.2f} MB")

    def timed(name, action, *arguments):
        before, server, drawing = time.monotonic(), time.process_time(), busy()
        action(*arguments)
        page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
        wall, server, drawing = time.monotonic() - before, time.process_time() - server, busy() - drawing
        print(f"{name}: {wall:.2f} s; CPU: {drawing:.2f} s in the page, {server:.2f} s in Python")

    def open_at(url):
        page.goto(url)
        page.wait_for_selector(".shares")

    with serving(Metrics(), 0, out=Answers(out)) as url:
        # A run that is open has parsed its tables for report.html, as the server has after the first time.
        report = (out / "report.html").as_uri()
        for name, address in (("a worker's closed run", url), ("an open run", url), ("report.html", report)):
            page.close()
            page = page.context.browser.new_page()
            busy = meter(page)
            timed(f"opening {name}", open_at, address)
        for view in (*VIEWS[1:], "Table"):
            timed(view, page.evaluate, "(view) => void (location.hash = view)", view.lower())
        page.get_by_role("searchbox").focus()
        for key in "s99":
            timed("a key in the search", page.keyboard.press, key)


def meter(page):
    """Gives a function for the CPU seconds of the page's main thread."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    return lambda: next(
        each["value"] for each in session.send("Performance.getMetrics")["metrics"] if each["name"] == "TaskDuration"
    )


def cost(page, folder, reference):
    rng = np.random.default_rng(0)
    barcodes = [sequence for _, sequence in islice(read_fasta(Path(reference)), 0, 60_000, 300)]
    for sample in range(12):
        chosen = rng.choice(rng.choice(barcodes, 12), 12_000).tolist()
        put(folder / f"reads/sample{sample}.fastq", nanopore_fastq(chosen, 0.02, rng, f"{sample}-"))
    settings = ClassifierSettings(threads=1), SurveySettings(), SheetSettings()
    classify_files([folder / "reads/sample0.fastq"], OutSettings(out=folder / "compiling"), *settings)
    for number, watched in enumerate((False, True, True, False)):
        out = folder / str(number)
        with serving(Metrics(), 0, out=(answers := Answers(out))) as url:
            page.goto(url if watched else "about:blank")
            before, busy = np.array([time.monotonic(), time.process_time(), time.thread_time()]), meter(page)
            classify_files([folder / "reads"], OutSettings(out=out), *settings, answers=answers)
            wall, whole, own = np.array([time.monotonic(), time.process_time(), time.thread_time()]) - before
            reads = summary(out)["reads"]
            print(
                f"{'with' if watched else 'without'} a page: {reads / wall:,.0f} reads a second, "
                f"{reads / whole:,.0f} a CPU second; of a core, the server takes {(whole - own) / wall:.1%} "
                f"and the page {busy() / wall:.1%}"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        {"alert": alert, "large": large, "cost": cost}[sys.argv[1]](browser.new_page(), Path(scratch), *sys.argv[2:])
    print(f"load average {os.getloadavg()[0]:.1f}")
