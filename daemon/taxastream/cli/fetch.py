import logging
import re
from dataclasses import dataclass
from pathlib import Path

from taxastream.base.errors import SettingError
from taxastream.base.settings import setting

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class FetchSettings:
    taxa: tuple[str, ...] = setting("names of any rank, or NCBI's numbers for them", positional=True, metavar="TAXON")
    output: Path = setting("the GenBank file to write, gzipped if it ends in .gz", short="-o", metavar="FILE")
    email: str = setting("where NCBI can reach you before it blocks heavy use", metavar="ADDRESS", private=True)
    ncbi_api_key: str | None = setting("allows 10 requests a second in place of 3", None, secret=True)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^@\s]+@[^@\s]+", self.email):
            raise SettingError(f"--email must be an address, not {self.email!r}")


def fetch(given: FetchSettings) -> int:
    """Download the COI records of some taxa from GenBank. An interrupted download goes on where it stopped."""
    from taxastream.references.fetch import fetch_taxa

    count, missing = fetch_taxa(given.taxa, given.output, given.email, given.ncbi_api_key)
    log.info("%s: %s records, ready for `taxastream library build`", given.output, f"{count:,}")
    if missing:
        log.error("error: NCBI listed %d more but did not send them: %s", len(missing), ", ".join(missing[:20]))
    return 1 if missing else 0
