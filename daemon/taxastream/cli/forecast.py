from dataclasses import dataclass
from pathlib import Path

from taxastream.base.settings import setting


@dataclass(frozen=True, kw_only=True)
class ForecastSettings:
    fasta: Path = setting("barcodes or other DNA, gzipped or not; up to 10 million bases", positional=True)
    output: Path = setting("the folder for the tables and the plot", short="-o", metavar="OUT")
    forecaster: Path | None = setting("a trained forecaster (default: the one for COI that ships)", None, metavar="DIR")


def main(given: ForecastSettings) -> None:
    """Forecast along each sequence: its residuals, how much it surprises the model and where, and a plot."""
    from taxastream.forecast.model import Forecaster
    from taxastream.output.forecast import forecast_file
    from taxastream.references.formats import read_fasta
    from taxastream_models import FORECASTER

    forecast_file(read_fasta(given.fasta), given.fasta, Forecaster(given.forecaster or FORECASTER), given.output)
