import logging
import re
from dataclasses import dataclass
from pathlib import Path

from taxastream.base.errors import SettingError
from taxastream.base.settings import setting

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class WhichLibrary:
    library: Path | None = setting("the library (default: the one that ships)", None, metavar="LIB")
    model: Path | None = setting("the model's folder (default: the one that ships)", None, metavar="DIR")


@dataclass(frozen=True, kw_only=True)
class BuildSettings:
    references: tuple[Path, ...] = setting(
        "reference files in any of the usual formats, gzipped or not", positional=True
    )
    output: Path = setting("the library file to write", short="-o", metavar="LIB")
    decoys: tuple[Path, ...] = setting(
        "COI of other things than animals, beside the model's own decoys", (), metavar="FASTA"
    )
    model: Path | None = setting("the model's folder (default: the one that ships)", None, metavar="DIR")


def build(given: BuildSettings) -> None:
    """Build a library from reference barcodes."""
    from taxastream.references.build import build_library
    from taxastream.references.report import write_report

    built = build_library(given.references, given.decoys, given.model, given.output)
    print(write_report(built, given.output))


@dataclass(frozen=True, kw_only=True)
class AddSettings:
    sources: tuple[Path, ...] = setting(
        "reference files; or the OUT of a run, and then taxon ids or alert ids of that run", positional=True
    )
    name: str | None = setting("for findings: a species, higher taxon, label or lineage (default: a placeholder)", None)
    output: Path = setting("the library file to write; it may be the same", short="-o", metavar="LIB")


def add(given: AddSettings, which: WhichLibrary) -> None:
    """Add reference records, or findings of a run, to a library."""
    from taxastream.classify.classifier import Classifier
    from taxastream.references.add import add_otus
    from taxastream.references.build import add_references
    from taxastream.references.report import count_lines

    run, *otu_ids = given.sources
    if run.is_dir() and not otu_ids:
        raise SettingError(f"after {run}, give a taxon_id of its taxa.tsv or an alert's id")
    if given.name and not run.is_dir():
        raise SettingError(f"--name is for findings, and {run} is not the OUT of a run")
    classifier = Classifier.open(which.library, which.model, "cpu")
    if run.is_dir():
        for lineage in add_otus(run, list(map(str, otu_ids)), given.name, classifier, given.output):
            log.info("%s now has %s", given.output, " > ".join(filter(None, lineage)))
    else:
        built = add_references(classifier.library, given.sources, classifier.model, given.output)
        print(*count_lines(built), sep="\n")


@dataclass(frozen=True, kw_only=True)
class InfoSettings:
    names: tuple[str, ...] = setting("species or higher taxa to look up", (), positional=True, metavar="NAME")


def info(given: InfoSettings, which: WhichLibrary) -> None:
    """Say what a library holds, and whether it has a taxon and can tell it apart."""
    from taxastream.classify.classifier import Classifier
    from taxastream.references.info import describe

    print(*describe(Classifier.open(which.library, which.model, "cpu").library, given.names), sep="\n")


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


SUBCOMMANDS = {"build": build, "add": add, "info": info, "fetch": fetch}
