"""The plot of `taxastream forecast`: for each of a few sequences, the bits of its bases and its residuals."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from taxastream.base.arrays import Floats
from taxastream.base.files import replacing
from taxastream.forecast.base_scores import BaseScores
from taxastream.forecast.series import TRANSFORMS
from taxastream.forecast.surprise import Surprise

POINTS, LEAST_BIN = 300, 9  # the points of a curve; the fewest bases in one
STYLES = (("#0072b2", "-"), ("#e69f00", "--"), ("#009e73", ":"))
LONGEST_TITLE = 70


class Panel(NamedTuple):
    name: str
    surprise: Surprise | None
    positions: Floats  # [bin]
    bits: Floats  # [bin]
    squares: Sequence[Floats]  # [transform][bin]: the mean squared residual

    @classmethod
    def of(cls, name: str, scores: BaseScores) -> Self:
        known = ~np.isnan(scores.bits)
        squares = [np.square(scores.residuals[:, part]).mean(axis=1) for part in TRANSFORMS.values()]
        rows = np.stack([scores.positions, scores.bits, *squares])[:, known]
        size = max(LEAST_BIN, rows.shape[1] // POINTS)
        whole = rows[:, : rows.shape[1] // size * size].reshape(len(rows), rows.shape[1] // size, size)
        positions, bits, *squares = whole.mean(axis=2)
        return cls(name, scores.surprise, positions, bits, squares)


def plot(panels: Sequence[Panel], title: str, path: Path) -> None:
    # Names stay plain text, not formulas or outlines. The viewer's fonts draw them, so glyphs that ours lack are fine.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none", "font.size": 9}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(11, (height := 1.2 + 1.7 * len(panels))))
        margins = {"left": 0.06, "right": 0.98, "top": 1 - 0.85 / height, "bottom": 0.5 / height, "hspace": 0.55}
        grid = figure.subplots(len(panels), 2, squeeze=False, gridspec_kw=margins)
        for (name, surprise, positions, bits, squares), (left, right) in zip(panels, grid, strict=True):
            shown = "".join(letter if letter.isprintable() else " " for letter in name[:LONGEST_TITLE])
            left.set_title(shown + (f": surprise {surprise.bits:+.1f} bits" if surprise else ""), loc="left")
            left.plot(positions, bits, color="#332288")
            left.axhline(2, color="#999", linestyle=":")  # a blind guess
            if surprise:
                left.axvspan(surprise.start, surprise.end, color="#d55e00", alpha=0.2, linewidth=0)
            for transform, square, (colour, style) in zip(TRANSFORMS, squares, STYLES, strict=True):
                right.plot(positions, np.sqrt(square), style, color=colour, label=transform)
            left.set(ylabel="Bits a base", ylim=(0, None))
            right.set(ylabel="RMS residual", ylim=(0, None))
        for axes in grid[-1]:
            axes.set_xlabel("Position")
        figure.legend(*grid[0, 1].get_legend_handles_labels(), ncols=len(TRANSFORMS), frameon=False)
        figure.suptitle(title, x=0.06, y=1 - 0.15 / height, ha="left")
        with replacing(path) as file:
            figure.savefig(file, format="svg", metadata={"Date": None})
