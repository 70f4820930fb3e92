"""`taxastream forecast`: from a FASTA file to three tables and a plot."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from ftfy import guess_bytes

from taxastream.align.profile import Profile, align_reads
from taxastream.base.errors import InputError
from taxastream.base.files import replacing
from taxastream.base.tsv import cell
from taxastream.classify.model import PROFILE
from taxastream.forecast.base_scores import Along, along
from taxastream.forecast.model import Forecaster
from taxastream.forecast.reading import Reading, aligned, unplaced
from taxastream.forecast.series import SERIES, encode
from taxastream.output.forecast_plot import Panel, plot
from taxastream.references.formats import read_fasta
from taxastream.sequence.alphabet import LETTERS
from taxastream.sequence.batch import ReadBatch
from taxastream_models import CLASSIFIER

MOST_SEQUENCES, MOST_BASES, LONGEST = 50_000, 10_000_000, 1_000_000
PLOTTED, AT_ONCE = 6, 4096  # sequences; rows
NOT_A_BASE = re.compile("[^ACGTURYSWKMBDHVNIX?]", re.IGNORECASE)

SEQUENCE_COLUMNS = (
    "sequence",
    "name",
    "bases",
    "strand",
    "bits",
    "right",
    "surprise",
    "surprise_start",
    "surprise_end",
)
RESIDUALS = tuple(f"{name}_residual" for name in SERIES)
RESIDUAL_COLUMNS = ("sequence", "position", "base", "likeliest", "bits", "ahead", *SERIES, *RESIDUALS)
RESIDUAL_ROW = "%d\t%d\t%c\t%c\t%.2f\t%d\t%g\t%.3f\t%.3f\t%d\t%d\t%d" + "\t%.3f" * len(SERIES) + "\n"

log = logging.getLogger(__name__)


def forecast_file(fasta: Path, forecaster: Forecaster, out: Path) -> None:
    names, sequences = _read(fasta)
    out.mkdir(parents=True, exist_ok=True)
    panels: list[Panel] = []
    framed = 0
    with (
        replacing(out / "sequences.tsv") as summary,
        replacing(out / "residuals.tsv") as residuals,
        replacing(out / "forecasts.tsv") as forecasts,
    ):
        summary.write(_line(*SEQUENCE_COLUMNS))
        residuals.write(_line(*RESIDUAL_COLUMNS))
        forecasts.write(_line("sequence", "ahead", *SERIES))
        for number, (name, (reading, strand)) in enumerate(
            zip(names, _readings(sequences, forecaster), strict=True), 1
        ):
            made = along(forecaster, reading)
            summary.write(_line(number, cell(name), len(sequences[number - 1]), strand, *_summary(made)))
            residuals.writelines(_residual_rows(number, made))
            for ahead, values in enumerate(made.beyond.tolist(), 1):
                forecasts.write(_line(number, ahead, *(f"{value:.3f}" for value in values)))
            framed += bool(strand)
            if len(panels) < PLOTTED or _rank(made) < _rank(panels[-1]):
                panels = sorted([*panels, Panel.of(name, made)], key=_rank)[:PLOTTED]
    which = f"the {len(panels)} most surprising" if framed else f"the first {len(panels)}"
    title = f"Forecasts along {which if len(names) > PLOTTED else 'each'} of {len(names):,} sequences"
    plot(panels, title if len(names) > 1 else "Forecasts along the sequence", out / "forecast.svg")
    if forecaster.barcodes and framed < len(names):
        log.warning(
            "%d of %d sequences are not COI, the only gene that this model knows.", len(names) - framed, len(names)
        )
    log.info("The tables and forecast.svg are in %s", out)


def _rank(made: Along | Panel) -> float:
    return -made.surprise.bits if made.surprise else math.inf


def _read(fasta: Path) -> tuple[list[str], list[str]]:
    names, sequences, total = [], [], 0
    for number, (header, sequence) in enumerate(read_fasta(fasta), 1):
        name = guess_bytes(header.encode(errors="surrogateescape"))[0].strip()
        where, sequence = f"{fasta}, record {number:,} ({name[:60]!r})", "".join(sequence.split())
        if not sequence:
            raise InputError(f"{where} has no bases")
        if len(sequence) > LONGEST:
            raise InputError(f"{where} has {len(sequence):,} bases, and the limit is {LONGEST:,}")
        if found := NOT_A_BASE.search(sequence):
            raise InputError(f"{where} has {found[0]!r} as base {found.end():,}, so it is not DNA")
        if number > MOST_SEQUENCES or (total := total + len(sequence)) > MOST_BASES:
            raise InputError(f"{fasta} has over {MOST_SEQUENCES:,} sequences or {MOST_BASES:,} bases: split it")
        names.append(name)
        sequences.append(sequence)
    return names, sequences


def _readings(sequences: Sequence[str], forecaster: Forecaster) -> Iterator[tuple[Reading, str]]:
    """Each with its strand, if it has a place in the frame."""
    if not forecaster.barcodes:
        yield from ((unplaced(encode(sequence)), "") for sequence in sequences)
        return
    alignment = align_reads(ReadBatch.of("", [""] * len(sequences), sequences), Profile.load(CLASSIFIER / PROFILE))
    for row, sequence in enumerate(sequences):
        strand = "reverse" if alignment.reverse[row] else "forward"
        yield aligned(encode(sequence), alignment, row), strand if alignment.aligned[row] else ""


def _summary(made: Along) -> list[object]:
    known = ~np.isnan(made.bits)
    right = made.likeliest[known] == made.bases[known]
    means = [f"{made.bits[known].mean():.3f}", f"{100 * right.mean():.1f}"] if known.any() else ["", ""]
    return [*means, *(made.surprise or ("", "", ""))]


def _residual_rows(number: int, made: Along) -> Iterator[bytes]:
    columns = [made.positions, LETTERS[made.bases], LETTERS[made.likeliest], made.bits, made.ahead]
    for start in range(0, len(made.positions), AT_ONCE):
        parts = [column[start : start + AT_ONCE].tolist() for column in (*columns, *made.values.T, *made.residuals.T)]
        rows = (RESIDUAL_ROW % (number, *row) for row in zip(*parts, strict=True))
        yield "".join(rows).replace("nan", "").encode()


def _line(*cells: object) -> bytes:
    return ("\t".join(map(str, cells)) + "\n").encode()
