import json
import os
import re
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

from support.needs import PROJECT
from support.page import add_alert, lineage, synthetic_out
from support.runs import COMMAND, final_alerts, summary, table
from taxastream.cli.main import main
from taxastream.metrics import Metrics
from taxastream.output.terminal import summary_text
from taxastream.sequence.batch import ReadBatch
from taxastream.store.health import MOST_POINTS, Health
from taxastream.web.answers import Answers
from taxastream.web.server import serving


@pytest.fixture
def web():
    with requests.Session() as session:
        session.trust_env = False
        yield session


@pytest.fixture
def small(tmp_path):
    add_alert(synthetic_out(tmp_path, [("a", lineage(1), 20)]), "one")
    with serving(Metrics(), 0, out=Answers(tmp_path)) as url:
        yield f"{url}/api"


def test_the_api_says_what_the_files_say_and_is_documented(web, cod_out):
    with serving(Metrics(), 0, out=Answers(cod_out)) as url:
        status, taxa, alerts = (web.get(f"{url}/api/{route}").json() for route in ("status", "taxa", "alerts"))
        evidence = web.get(f"{url}/api/alerts/{alerts['alerts'][0]['id']}").json()
    assert (status["state"], status["by_status"]) == ("finished", summary(cod_out)["by_status"])
    assert sum(status["lengths"]["counts"]) == status["timeline"][-1][1] == 1157
    assert dict(zip(taxa["rows"]["taxon_id"], taxa["rows"]["reads"], strict=True)) == {
        row["taxon_id"]: int(row["reads"]) for row in table(cod_out / "taxa.tsv")
    }
    assert {alert["id"] for alert in alerts["alerts"]} == set(final_alerts(cod_out))
    assert evidence["alignment"]["name"] == evidence["nearest"][0]["name"]

    documented = set(re.findall(r"`(\w+)`", (PROJECT / "docs/api.md").read_text()))
    parts = status, taxa, taxa["rows"], taxa["taxa"][0], alerts, alerts["alerts"][0], evidence["alignment"]
    assert not {field for part in parts for field in part} - documented


def test_alerts_are_ranked_and_can_be_followed(web, small, tmp_path):
    add_alert(tmp_path, "two", priority=60)
    with (tmp_path / "alerts.jsonl").open("a") as file:
        file.write('{"id": "half written')
    for after, expected in ((0, ["two", "one"]), (1, ["two"]), (2, [])):
        answer = web.get(f"{small}/alerts?after={after}").json()
        assert (answer["events"], [alert["id"] for alert in answer["alerts"]]) == (2, expected)

    (tmp_path / "alerts.jsonl").unlink()
    for name in ("three", "four", "five"):
        add_alert(tmp_path, name)
    assert {alert["id"] for alert in web.get(f"{small}/alerts").json()["alerts"]} == {"three", "four", "five"}


def test_a_mark_outlasts_the_server_and_reaches_the_report(web, small, tmp_path):
    assert web.put(f"{small}/alerts/one/mark", json={"mark": "dismissed"}).ok
    assert Answers(tmp_path).alerts()["marks"] == {"one": "dismissed"}
    assert '"marks":{"one":"dismissed"}' in (tmp_path / "report.html").read_text()
    assert web.put(f"{small}/alerts/one/mark", json={"mark": "new"}).ok
    assert Answers(tmp_path).alerts()["marks"] == {}

    (tmp_path / "marks.json").write_text('{"format": 2}')
    assert "upgrade" in web.put(f"{small}/alerts/one/mark", json={"mark": "seen"}).json()["error"]
    assert (tmp_path / "marks.json").read_text() == '{"format": 2}'


def test_wrong_and_foreign_requests_are_refused(web, small, tmp_path):
    seen = json.dumps({"mark": "seen"})
    for status, method, route, body, headers in [
        (400, "GET", "alerts?after=x", "", {}),
        (400, "PUT", "alerts/one/mark", '{"mark": []}', {}),
        (400, "PUT", "alerts/one/mark", "[" * 256, {}),
        (413, "PUT", "alerts/one/mark", " " * 257, {}),
        (404, "PUT", "alerts/none/mark", seen, {}),
        (404, "GET", "alerts/one/mark", "", {}),
        (404, "GET", "taxa?run=..", "", {}),
        (403, "GET", "taxa", "", {"Host": "rebound.example"}),
        (403, "PUT", "alerts/one/mark", seen, {"Origin": "http://other.example"}),
        (403, "PUT", "alerts/one/mark", seen, {"Sec-Fetch-Site": "same-site"}),
    ]:
        reply = web.request(method, f"{small}/{route}", data=body, headers=headers)
        assert (reply.status_code, list(reply.json())) == (status, ["error"]), route
    assert not (tmp_path / "marks.json").exists()


@given(st.lists(st.lists(st.tuples(st.integers(0, 3000), st.integers(2, 60)), min_size=1, max_size=9), max_size=5))
def test_health_counts_each_read_once_across_restarts(batches):
    record = None
    for reads in batches:
        health = Health(record)
        batch = ReadBatch.of("a", ["r"] * len(reads), ["A" * length for length, _ in reads])
        errors = np.array([10 ** (-quality / 10) for _, quality in reads], np.float32)
        health.add(batch, errors, SimpleNamespace(status=np.zeros(len(reads), "u1")))
        record = json.loads(json.dumps(health.record()))
    record, reads = Health(record).record(), [read for batch in batches for read in batch]
    assert record["lengths"] == [sum(min(length // 25, 80) == at for length, _ in reads) for at in range(81)]
    assert record["qualities"] == [sum(min(quality, 45) == at for _, quality in reads) for at in range(46)]


def test_the_timeline_stays_short_and_keeps_its_ends():
    health, batch = Health(None), ReadBatch.of("a", ["r"], ["A"])
    for _ in range(3 * MOST_POINTS):
        health.add(batch, np.full(1, np.nan), SimpleNamespace(status=np.zeros(1, "u1")))
        reads = [point[1] for point in health.record()["timeline"]]
    assert (len(reads), reads[:2], reads[-1]) == (MOST_POINTS, [0, 1], 3 * MOST_POINTS)


def test_the_summary_is_for_a_terminal_only(cods, tmp_path, capsys, monkeypatch):
    command = ["classify", str(cods), "-o", str(tmp_path)]
    assert (main(command), capsys.readouterr().out) == (0, "")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert main(command) == 0
    text = capsys.readouterr().out
    assert re.search(r"\d+  Gadus .* <img src", text)
    assert "No alerts" in text
    assert str(tmp_path / "report.html") in text


def test_a_name_does_not_steer_the_terminal(tmp_path):
    text = summary_text(synthetic_out(tmp_path, [("a\x1b[2J\x9b", lineage(1), 20)]))
    assert "a [2J" in text
    assert text.replace("\n", "").isprintable()


def test_calls_only_makes_no_report(cods, tmp_path):
    assert main(["classify", str(cods), "-o", str(tmp_path), "--calls-only"]) == 0
    status = Answers(tmp_path).status()
    assert (status["reads"], status["surveyed"]) == (1157, False)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"reads.tsv", "summary.json", "run.sqlite"}


@pytest.mark.slow
def test_the_demo_opens_its_page_and_stays_until_ctrl_c(web, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "opened $1" >&2\n')
    browser.chmod(0o755)
    environment = {**os.environ, "BROWSER": str(browser)}
    with subprocess.Popen([*COMMAND, "demo"], cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as demo:
        try:
            lines = []
            for line in demo.stderr:
                lines.append(line)
                if "until Ctrl-C" in line:
                    break
            url = re.search(r"http://\S+", lines[-1])[0]
            assert len(web.get(f"{url}api/alerts").json()["alerts"]) == 1
        finally:
            demo.send_signal(signal.SIGINT)
        assert f"opened {url}\n" in [*lines, *demo.stderr]
    assert demo.returncode == 0
