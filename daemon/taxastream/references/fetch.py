"""Download GenBank's COI records of some taxa, through NCBI's E-utilities."""

import gzip
import http.client
import logging
import re
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar
from urllib.error import HTTPError

from Bio import Entrez
from tqdm import tqdm

from taxastream.base.errors import InputError, SettingError, TaxastreamError
from taxastream.base.files import replacing
from taxastream.references.formats.genbank import split_records
from taxastream.references.formats.names import typed_name
from taxastream.store.downloads import PartialDownload, open_download

# Animals only, since a plant may share a genus's name; and nothing longer than a mitogenome.
BARCODES = (
    "txid33208[Organism:exp] AND (COI[Gene] OR CO1[Gene] OR COX1[Gene] OR COXI[Gene]) AND 100:50000[Sequence Length]"
)
SEARCH_PAGE, FETCH_PAGE = 10_000, 200  # accessions, and records, in one answer
MOST_RECORDS = 2_000_000
PAUSES = (2.0, 5.0, 15.0, 30.0, 60.0)  # seconds, before each further try
TIMEOUT = 120.0  # seconds of silence
VERSION = re.compile(r"^VERSION +(\S+)", re.MULTILINE)

T = TypeVar("T")
log = logging.getLogger(__name__)


def fetch_taxa(taxa: Sequence[str], output: Path, email: str, api_key: str | None) -> tuple[int, list[str]]:
    """Write a GenBank file. Returns how many records it has, and the accessions that NCBI listed but did not send.

    Records are kept in a database beside the output, by accession, so that another call asks only for the rest, even
    if GenBank has changed in between.
    """
    terms = {taxon: _term(taxon) for taxon in taxa}
    if output.exists():
        raise SettingError(f"{output} exists; give another name with -o, or delete it")
    output.parent.mkdir(parents=True, exist_ok=True)
    part = output.with_name(f"{output.name}.part")
    identity = {"tool": "taxastream", "email": email, "api_key": api_key}
    with _entrez_limits():
        wanted = sorted({each for taxon, term in terms.items() for each in _accessions(taxon, term, identity)})
        with open_download(part) as download:
            _fetch_missing(wanted, download, identity)
            with suppress(TaxastreamError):  # a request for withdrawn records alone is an error
                _fetch_missing(wanted, download, identity)
            missing, zipped = download.missing(wanted), output.suffix == ".gz"
            with replacing(output) as file, gzip.open(file, "wb", 6) if zipped else nullcontext(file) as out:
                out.writelines(text.encode() for text in download.texts(wanted))
    part.unlink()
    return len(wanted) - len(missing), missing


def _term(taxon: str) -> str:
    name = typed_name(taxon)
    if number := re.fullmatch(r"(?:txid)?([0-9]+)", name, re.IGNORECASE):
        return f"txid{number[1]}[Organism:exp] AND {BARCODES}"
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9 .'-]*", name):
        raise SettingError(f"{taxon!r} is neither one taxon's name nor its number at NCBI")
    return f'"{name}"[Organism] AND {BARCODES}'


@contextmanager
def _entrez_limits() -> Iterator[None]:
    """Give Bio.Entrez a timeout, which it lacks, and turn off its retries, which ignore NCBI's rate limit."""
    tries, timeout = Entrez.max_tries, socket.getdefaulttimeout()
    Entrez.max_tries = 1
    socket.setdefaulttimeout(TIMEOUT)
    try:
        yield
    finally:
        Entrez.max_tries = tries
        socket.setdefaulttimeout(timeout)


def _retried(request: Callable[[], T]) -> T:
    pauses = iter(PAUSES)
    while True:
        try:
            return request()
        # NCBI also reports trouble under status 200: Bio.Entrez then raises RuntimeError, or ValueError for a page.
        except (OSError, http.client.HTTPException, RuntimeError, ValueError, InputError) as error:
            if isinstance(error, HTTPError) and error.code < 500 and error.code != HTTPStatus.TOO_MANY_REQUESTS:
                raise TaxastreamError(f"NCBI refuses the request ({error}); if you gave an API key, check it") from None
            if (pause := next(pauses, None)) is None:
                raise TaxastreamError(f"NCBI fails ({error}). The same command goes on from here.") from None
            log.warning("NCBI fails (%s); trying again in %g s", error, pause)
            time.sleep(pause)


def _accessions(taxon: str, term: str, identity: dict[str, Any]) -> Iterator[str]:
    start, count = 0, 1
    while start < count:
        page = _retried(partial(_search, term, start, identity))
        count = int(page["Count"])
        # Entrez may search on without a phrase that it doesn't know, and would then list every animal.
        notes = {**page.get("ErrorList", {}), **page.get("WarningList", {})}
        dropped = [*notes.get("PhraseNotFound", ()), *notes.get("QuotedPhraseNotFound", ())]
        if not count or any("[gene" not in phrase.lower() for phrase in dropped):
            raise SettingError(f"GenBank has no COI of an animal taxon {taxon!r}; check its spelling")
        if count > MOST_RECORDS:
            raise SettingError(f"{taxon} has {count:,} records, over the limit of {MOST_RECORDS:,}; fetch parts of it")
        yield from map(str, page["IdList"])
        start += len(page["IdList"])


def _search(term: str, start: int, identity: dict[str, Any]) -> Any:
    with Entrez.esearch("nuccore", term, idtype="acc", retstart=start, retmax=SEARCH_PAGE, **identity) as answer:
        page = Entrez.read(answer)
    if "Count" not in page or (start < int(page["Count"]) and not page.get("IdList")):
        raise ValueError("its list ends early")
    return page


def _fetch_missing(wanted: Sequence[str], download: PartialDownload, identity: dict[str, Any]) -> None:
    accessions = download.missing(wanted)
    with tqdm(total=len(accessions), unit=" records", disable=None, leave=False) as bar:
        for start in range(0, len(accessions), FETCH_PAGE):
            page = accessions[start : start + FETCH_PAGE]
            download.add(_retried(partial(_records, page, identity)))
            bar.update(len(page))


def _records(accessions: Sequence[str], identity: dict[str, Any]) -> dict[str, str]:
    with Entrez.efetch("nuccore", id=accessions, rettype="gbwithparts", retmode="text", **identity) as answer:
        text = answer.read()
    lines = text.splitlines(keepends=True) if isinstance(text, str) else []
    records = {
        found[1]: record for _, record in split_records(lines, "its answer") if (found := VERSION.search(record))
    }
    if not records:
        raise ValueError("its answer holds no records")
    return records
