"""`library fetch` against a loopback stand-in for NCBI's E-utilities. No request leaves this machine."""

import re
import sqlite3
import threading
import time
import urllib.request
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest
from Bio import Entrez

from support.references import genbank
from support.runs import dna
from taxastream.cli.main import main
from taxastream.references import fetch
from taxastream.references.formats import read_references
from taxastream.sequence.taxonomy import Taxonomy

NCBI = "https://eutils.ncbi.nlm.nih.gov/entrez/eutils/"
KEY = "0123secret"
RESULT = """<?xml version="1.0" encoding="UTF-8" ?>
<!DOCTYPE eSearchResult PUBLIC "-//NLM//DTD esearch 20060628//EN" "esearch.dtd">
<eSearchResult>{}</eSearchResult>"""


class Eutils(BaseHTTPRequestHandler):
    def do_GET(self):
        ncbi, (tool, _, query) = self.server.ncbi, self.path[1:].partition("?")
        query = query or self.rfile.read(int(self.headers["Content-Length"])).decode()
        ask = dict(parse_qsl(query), utility=tool.removesuffix(".fcgi"))
        ncbi.requests.append(ask)
        fault = ncbi.faults.get(len(ncbi.requests), ncbi.down if len(ncbi.requests) >= ncbi.down_from else None)
        kind, body = ("text/xml", self.search(ask)) if ask["utility"] == "esearch" else ("text/plain", self.fetch(ask))
        length = len(body)
        if fault == "silent":
            time.sleep(0.5)
            return
        if fault == "cut":
            body = body[: length // 2]
        elif fault == "ended early":
            body = body[: length - 20]
        elif fault == "error":
            body = RESULT.format("<ERROR>Search Backend failed</ERROR>") if kind == "text/xml" else "Error: failed\n"
        elif fault == "page":
            kind, body = "text/html", "<html><body>Down for maintenance"
        elif fault:
            kind, body = "application/json", f'{{"error":"refused","api-key":"{KEY}"}}'
        self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(length if fault == "cut" else len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    do_POST = do_GET

    def search(self, ask):
        ncbi, phrase = self.server.ncbi, ask["term"].partition(" AND ")[0]
        found = ncbi.taxa.get(re.sub(r'"|\[.*', "", phrase))
        warning = f"<WarningList><QuotedPhraseNotFound>{phrase}</QuotedPhraseNotFound></WarningList>" * (found is None)
        found = ncbi.taxa["Gadidae"] if found is None else found
        start = int(ask.get("retstart", 0))
        page = found[start : start + min(int(ask.get("retmax", 20)), ncbi.most_listed)]
        assert ask["idtype"] == "acc"
        return RESULT.format(
            f"<Count>{len(found)}</Count><RetMax>{len(page)}</RetMax><RetStart>{start}</RetStart><IdList>"
            + "".join(f"<Id>{accession}</Id>" for accession in page)
            + f"</IdList><TranslationSet/><QueryTranslation>all</QueryTranslation>{warning}"
        )

    def fetch(self, ask):
        sent = [accession for accession in ask["id"].split(",") if accession not in self.server.ncbi.withdrawn]
        return "\n".join(genbank(accession[:-2], dna(120, int(accession[2:-2]))) for accession in sent)

    def log_message(self, *_):
        pass


def accessions(numbers):
    return [f"AB{number:06}.1" for number in numbers]


@pytest.fixture(autouse=True)
def ncbi(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Eutils)
    taxa = {"Gadidae": accessions(range(7)), "Gadus morhua": accessions(range(5, 9)), "txid8049": accessions([3])}
    server.ncbi = ncbi = SimpleNamespace(
        taxa=taxa, withdrawn=(), most_listed=4, requests=[], times=[], faults={}, down=None, down_from=0
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def to_loopback(request):
        assert request.full_url.startswith(NCBI)
        ncbi.times.append(time.monotonic())
        return opener.open(f"http://127.0.0.1:{server.server_port}/{request.full_url.removeprefix(NCBI)}", request.data)

    monkeypatch.setattr(Entrez, "urlopen", to_loopback)
    monkeypatch.setattr("Bio.Entrez.Parser.urlopen", None)  # it would fetch a DTD that it lacks
    monkeypatch.setattr(fetch, "FETCH_PAGE", 3)
    monkeypatch.setattr(fetch, "PAUSES", (0.01, 0.01))
    monkeypatch.setenv("TAXASTREAM_NCBI_API_KEY", KEY)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield ncbi
    server.shutdown()
    server.server_close()


@pytest.fixture
def output(tmp_path):
    return tmp_path / "cods.gb.gz"


def run(output, *taxa):
    return main(["library", "fetch", *(taxa or ["Gadidae"]), "-o", str(output), "--email", "lab@example.org"])


def fetched(output):
    records = list(read_references([output], Taxonomy.of([])[0]))
    assert all(record.sequence == dna(120, int(record.name[2:-2])) for record in records)
    return [record.name for record in records]


def asked_for(ncbi):
    return [accession for ask in ncbi.requests if "id" in ask for accession in ask["id"].split(",")]


def test_every_page_of_every_taxon_is_fetched_once(ncbi, output):
    assert run(output, "Gadidae", "Gadus_morhua", "8049") == 0
    assert fetched(output) == asked_for(ncbi) == accessions(range(9))
    assert [path.name for path in output.parent.iterdir()] == [output.name]
    assert {(ask["tool"], ask["email"], ask["api_key"]) for ask in ncbi.requests} == {
        ("taxastream", "lab@example.org", KEY)
    }


def test_pages_of_the_real_size_are_posted(ncbi, output, monkeypatch):
    monkeypatch.setattr(fetch, "FETCH_PAGE", 200)
    ncbi.taxa["Gadidae"], ncbi.most_listed = accessions(range(210)), 10_000
    assert run(output) == 0
    assert fetched(output) == accessions(range(210))


def test_without_a_key_even_retries_keep_to_three_requests_a_second(ncbi, output, monkeypatch):
    monkeypatch.delenv("TAXASTREAM_NCBI_API_KEY")
    ncbi.faults = {1: 429, 2: 429}
    assert run(output, "8049") == 0
    assert len(ncbi.times) == 4
    assert ncbi.times[-1] - ncbi.times[0] > 0.9


@pytest.mark.parametrize("fault", [429, 502, "cut", "ended early", "error", "page", "silent"])
@pytest.mark.slow
def test_a_failed_search_or_fetch_is_tried_again(ncbi, output, monkeypatch, fault):
    if fault == "silent":
        monkeypatch.setattr(fetch, "TIMEOUT", 0.4)
    ncbi.faults = {1: fault, 3: fault}
    assert run(output, "Gadus morhua") == 0
    assert fetched(output) == accessions(range(5, 9))
    assert len(ncbi.requests) >= 5


def test_a_broken_download_goes_on_although_genbank_has_changed(ncbi, output, caplog):
    ncbi.down, ncbi.down_from = 503, 5
    assert run(output) == 1
    assert "The same command goes on" in caplog.text
    assert not output.exists()
    ncbi.down, ncbi.taxa["Gadidae"] = None, accessions([20, *range(1, 7)])
    ncbi.requests.clear()
    assert run(output) == 0
    assert asked_for(ncbi) == accessions([6, 20])
    assert fetched(output) == accessions([*range(1, 7), 20])


def test_a_download_that_a_release_began_goes_on(ncbi, output):
    with closing(sqlite3.connect(output.with_name(output.name + ".part"))) as part, part:
        part.execute("CREATE TABLE records (accession TEXT PRIMARY KEY, text TEXT NOT NULL)")
        part.execute("INSERT INTO records VALUES ('AB000000.1', ?)", [genbank("AB000000", dna(120, 0))])
    assert run(output) == 0
    assert asked_for(ncbi) == accessions(range(1, 7))
    assert fetched(output) == accessions(range(7))


def test_records_that_are_listed_but_not_sent_are_named(ncbi, output, caplog):
    ncbi.withdrawn = accessions([4])
    assert run(output) == 1
    assert "did not send them: AB000004.1" in caplog.text
    assert fetched(output) == accessions([0, 1, 2, 3, 5, 6])


def test_a_refusal_is_not_repeated_and_the_key_is_not_shown(ncbi, output, caplog):
    ncbi.down = 400
    assert run(output) == 1
    assert len(ncbi.requests) == 1
    assert "refuses" in caplog.text
    assert KEY not in caplog.text


@pytest.mark.parametrize(
    ("taxon", "message"),
    [
        ("Gadiade", "check its spelling"),
        ("Empty", "has no COI"),
        ('Gadus" OR "Mus', "neither one taxon's name"),
        ("Gadidae", "over the limit of 5"),
    ],
)
def test_a_wrong_taxon_downloads_nothing(ncbi, output, caplog, monkeypatch, taxon, message):
    monkeypatch.setattr(fetch, "MOST_RECORDS", 5)
    ncbi.taxa["Empty"] = []
    assert run(output, taxon) == 2
    assert message in caplog.text
    assert not asked_for(ncbi)
    assert not list(output.parent.iterdir())


def test_no_file_is_overwritten(ncbi, output, caplog):
    output.write_text("mine")
    assert run(output) == 2
    output.rename(part := output.with_name(output.name + ".part"))
    assert run(output) == 1
    assert f"{part}, where a download gathers, can't be used" in caplog.text
    assert part.read_text() == "mine"
