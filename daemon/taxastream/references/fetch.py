"""Download GenBank's COI records of some taxa, through NCBI's E-utilities."""

import gzip
import http.client
import logging
import re
import socket
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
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

    Records gather in a database beside the output, by accession, so that another call asks only for the rest, even if
    GenBank has changed in between.
    """
    terms = {taxon: _term(taxon) for taxon in taxa}
    if output.exists():
        raise SettingError(f"{output} exists; give another name with -o, or delete it")
    output.parent.mkdir(parents=True, exist_ok=True)
    part = output.with_name(f"{output.name}.part")
    identity = {"tool": "taxastream", "email": email, "api_key": api_key}
    with _patient_entrez():
        wanted = sorted({each for taxon, term in terms.items() for each in _accessions(taxon, term, identity)})
        try:
            with closing(sqlite3.connect(part)) as store:
                store.execute("CREATE TABLE IF NOT EXISTS records (accession TEXT PRIMARY KEY, text TEXT NOT NULL)")
                _download(_lacking(wanted, store), store, identity)
                with suppress(TaxastreamError):  # a request for withdrawn records alone is an error
                    _download(_lacking(wanted, store), store, identity)
                missing = _lacking(wanted, store)
                _write(wanted, store, output)
        except sqlite3.Error as error:
            raise InputError(f"{part}, where a download gathers, can't be used: {error}") from error
    part.unlink()
    return len(wanted) - len(missing), missing


def _term(taxon: str) -> str:
    name = " ".join(taxon.replace("_", " ").split())
    if number := re.fullmatch(r"(?:txid)?([0-9]+)", name, re.IGNORECASE):
        return f"txid{number[1]}[Organism:exp] AND {BARCODES}"
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9 .'-]*", name):
        raise SettingError(f"{taxon!r} is neither one taxon's name nor its number at NCBI")
    return f'"{name}"[Organism] AND {BARCODES}'


@contextmanager
def _patient_entrez() -> Iterator[None]:
    """Bio.Entrez keeps NCBI's rate limit, but not between its own tries, and it would wait for ever."""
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


def _lacking(wanted: Iterable[str], store: sqlite3.Connection) -> list[str]:
    held = {accession for (accession,) in store.execute("SELECT accession FROM records")}
    return [accession for accession in wanted if accession not in held]


def _download(accessions: Sequence[str], store: sqlite3.Connection, identity: dict[str, Any]) -> None:
    with tqdm(total=len(accessions), unit=" records", disable=None, leave=False) as bar:
        for start in range(0, len(accessions), FETCH_PAGE):
            page = accessions[start : start + FETCH_PAGE]
            records = _retried(partial(_records, page, identity))
            with store:
                store.executemany("INSERT OR REPLACE INTO records VALUES (?, ?)", records.items())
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


def _write(accessions: Iterable[str], store: sqlite3.Connection, output: Path) -> None:
    with replacing(output) as file, gzip.open(file, "wb", 6) if output.suffix == ".gz" else nullcontext(file) as out:
        for accession in accessions:
            for (text,) in store.execute("SELECT text FROM records WHERE accession = ?", (accession,)):
                out.write(text.encode())
