from dataclasses import dataclass
from pathlib import Path

from taxastream.base.settings import ClassifierSettings, OutSettings, SheetSettings, SurveySettings, setting
from taxastream.run.shard_process import started_early


@dataclass(frozen=True, kw_only=True)
class Reads:
    reads: tuple[Path, ...] = setting(
        "FASTQ, FASTA or unaligned BAM files, gzipped or not; folders of them; or - for standard input", positional=True
    )


def main(
    given: Reads, out: OutSettings, sheets: SheetSettings, core: ClassifierSettings, survey: SurveySettings
) -> int:
    """Name the reads in finished files or folders."""
    with started_early(given.reads if core.threads > 1 and not out.calls_only else ()) as spare:
        from taxastream.run.files import classify_files

        return classify_files(given.reads, out, core, survey, sheets, spare=spare)
