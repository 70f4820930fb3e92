"""What any study writes: a report of tables and plots."""

import csv
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from tabulate import tabulate

REPORT = "report.md"

log = logging.getLogger("taxastream.training")


class Report:
    """A Markdown page. Each of its tables is also a TSV file, and each plot a PNG file."""

    def __init__(self, folder: Path, title: str, text: str) -> None:
        self.folder, self.parts = folder, [f"# {title}", text]

    def section(self, title: str, text: str) -> None:
        self.parts += [f"## {title}", text]

    def table(self, name: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        with (self.folder / f"{name}.tsv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows([header, *rows])
        self.parts.append(tabulate(rows, header, "github", disable_numparse=True))

    @contextmanager
    def plot(self, name: str, title: str) -> Iterator[Axes]:
        figure = Figure(figsize=(8, 5), layout="constrained")
        yield figure.add_subplot(title=title)
        figure.savefig(self.folder / f"{name}.png", dpi=110)
        self.parts.append(f"![{title}]({name}.png)")

    def save(self) -> None:
        (self.folder / REPORT).write_text("\n\n".join(self.parts) + "\n", encoding="utf-8")
        log.info("The report is %s", self.folder / REPORT)
