from dataclasses import dataclass
from pathlib import Path

from taxastream.base.settings import ClassifierSettings, OutSettings, SheetSettings, SurveySettings, setting


@dataclass(frozen=True, kw_only=True)
class Reads:
    reads: tuple[Path, ...] = setting(
        "FASTQ, FASTA or unaligned BAM files, gzipped or not; folders of them; or - for standard input", positional=True
    )


def main(
    given: Reads, out: OutSettings, sheets: SheetSettings, core: ClassifierSettings, survey: SurveySettings
) -> int:
    """Name the reads in finished files or folders."""
    from taxastream.run.files import classify_files

    return classify_files(given.reads, out, core, survey, sheets)
