"""`taxastream forecast`: from FASTA records to three tables and a plot."""

import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from ftfy import guess_bytes

from taxastream.align.profile import Profile, align_reads
from taxastream.base.errors import InputError
from taxastream.base.files import replacing
from taxastream.base.tsv import cell
from taxastream.classify.model import PROFILE
from taxastream.forecast.base_scores import BaseScores, score_bases
from taxastream.forecast.codons import CodonSequence, split_aligned, split_unaligned
from taxastream.forecast.model import Forecaster
from taxastream.forecast.series import SERIES, bases_of
from taxastream.output.forecast_plot import Panel, plot
from taxastream.sequence.alphabet import LETTERS
from taxastream.sequence.batch import batch_of
from taxastream_models import CLASSIFIER

MOST_SEQUENCES, MOST_BASES, LONGEST = 50_000, 10_000_000, 1_000_000
PLOTTED, AT_ONCE = 6, 4096  # sequences in the plot; rows that are formatted together
NOT_A_BASE = re.compile("[^ACGTURYSWKMBDHVNIX?]", re.IGNORECASE)

SUMMARY_COLUMNS = ("bits", "right", "surprise", "surprise_start", "surprise_end")
SEQUENCE_COLUMNS = ("sequence", "name", "bases", "strand", *SUMMARY_COLUMNS)
RESIDUALS = tuple(f"{name}_residual" for name in SERIES)
RESIDUAL_COLUMNS = ("sequence", "position", "base", "likeliest", "bits", "ahead", *SERIES, *RESIDUALS)
RESIDUAL_ROW = "%d\t%d\t%c\t%c\t%.2f\t%d\t%g\t%.3f\t%.3f\t%d\t%d\t%d" + "\t%.3f" * len(SERIES) + "\n"

log = logging.getLogger(__name__)


def forecast_file(records: Iterable[tuple[str, str]], fasta: Path, forecaster: Forecaster, out: Path) -> None:
    """Write the tables and the plot of (header, sequence) records. `fasta` is their file, for the messages."""
    names, sequences = _checked(records, fasta)
    out.mkdir(parents=True, exist_ok=True)
    panels: list[Panel] = []
    aligned = 0
    with (
        replacing(out / "sequences.tsv") as summary,
        replacing(out / "residuals.tsv") as residuals,
        replacing(out / "forecasts.tsv") as forecasts,
    ):
        summary.write(_line(*SEQUENCE_COLUMNS))
        residuals.write(_line(*RESIDUAL_COLUMNS))
        forecasts.write(_line("sequence", "ahead", *SERIES))
        for number, (codons, strand) in enumerate(_split(sequences, forecaster), 1):
            name, scores = names[number - 1], score_bases(forecaster, codons)
            summary.write(_line(number, cell(name), len(sequences[number - 1]), strand, *_summary(scores)))
            residuals.writelines(_residual_rows(number, scores))
            for ahead, values in enumerate(scores.beyond.tolist(), 1):
                forecasts.write(_line(number, ahead, *(f"{value:.3f}" for value in values)))
            aligned += bool(strand)
            if len(panels) < PLOTTED or _rank(scores) < _rank(panels[-1]):
                panels = sorted([*panels, Panel.of(name, scores)], key=_rank)[:PLOTTED]
    which = f"the {len(panels)} most surprising" if aligned else f"the first {len(panels)}"
    title = f"Forecasts along {which if len(names) > PLOTTED else 'each'} of {len(names):,} sequences"
    plot(panels, title if len(names) > 1 else "Forecasts along the sequence", out / "forecast.svg")
    if forecaster.barcodes and aligned < len(names):
        log.warning(
            "%d of %d sequences are not COI, the only gene that this model knows.", len(names) - aligned, len(names)
        )
    log.info("The tables and forecast.svg are in %s", out)


def _rank(scores: BaseScores | Panel) -> float:
    return -scores.surprise.bits if scores.surprise else math.inf


def _checked(records: Iterable[tuple[str, str]], fasta: Path) -> tuple[list[str], list[str]]:
    names, sequences, total = [], [], 0
    for number, (header, sequence) in enumerate(records, 1):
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


def _split(sequences: Sequence[str], forecaster: Forecaster) -> Iterator[tuple[CodonSequence, str]]:
    """The codons of each sequence, and its strand if it is aligned to the profile."""
    if not forecaster.barcodes:
        yield from ((split_unaligned(bases_of(sequence)), "") for sequence in sequences)
        return
    alignment = align_reads(batch_of(sequences), Profile.load(CLASSIFIER / PROFILE))
    for row, sequence in enumerate(sequences):
        strand = "reverse" if alignment.reverse[row] else "forward"
        yield split_aligned(bases_of(sequence), alignment, row), strand if alignment.aligned[row] else ""


def _summary(scores: BaseScores) -> list[object]:
    """The cells of SUMMARY_COLUMNS."""
    known = ~np.isnan(scores.bits)
    right = scores.likeliest[known] == scores.bases[known]
    means = [f"{scores.bits[known].mean():.3f}", f"{100 * right.mean():.1f}"] if known.any() else ["", ""]
    surprise = scores.surprise
    return [*means, *((surprise.bits, surprise.start, surprise.end) if surprise else ("", "", ""))]


def _residual_rows(number: int, scores: BaseScores) -> Iterator[bytes]:
    columns = [scores.positions, LETTERS[scores.bases], LETTERS[scores.likeliest], scores.bits, scores.ahead]
    columns += [*scores.values.T, *scores.residuals.T]
    for start in range(0, len(scores.positions), AT_ONCE):
        parts = [column[start : start + AT_ONCE].tolist() for column in columns]
        rows = (RESIDUAL_ROW % (number, *row) for row in zip(*parts, strict=True))
        yield "".join(rows).replace("nan", "").encode()


def _line(*cells: object) -> bytes:
    return ("\t".join(map(str, cells)) + "\n").encode()
