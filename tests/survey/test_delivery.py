"""Receivers on loopback: mocks of a webhook and of Slack, and the real Alertmanager."""

import json
import shutil
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from support.kafka import free_port
from support.needs import require
from support.runs import put, wait_for
from support.survey import Surveyed, fastq_of, reads_of, stranger, survey
from taxastream.base.errors import SettingError
from taxastream.cli.main import main
from taxastream.notify import notifier
from taxastream.notify.notifier import Notifiers
from taxastream.notify.receivers import receivers
from taxastream.output.taxa import AlertFile
from taxastream.store.alerts import alert_json

ALERTMANAGER = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.open.wait()
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status == 200:
            self.server.bodies.append(body)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def mock(monkeypatch):
    monkeypatch.setattr(notifier, "FIRST_PAUSE", 0.01)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.statuses, server.open = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/hook/s3cret"
        server.open.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.open.set()
        server.shutdown()


def deliver(run, patience=10, webhook=None, slack=None, alertmanager=None):
    sending = Notifiers(run.stored, receivers(webhook, slack, alertmanager))
    sending.step()
    return sending.close(patience)


def test_a_webhook_gets_each_line_of_alerts_jsonl_once_and_its_url_is_not_written(mock, tmp_path):
    reads, out = put(tmp_path / "pond.fastq", fastq_of(reads_of(stranger(), 40))), tmp_path / "out"
    for _ in range(2):
        assert main(["classify", str(reads), "-o", str(out), "--webhook", mock.url]) == 0
    assert len(mock.bodies) == 3
    assert mock.bodies == list(map(json.loads, (out / "alerts.jsonl").read_text().splitlines()))
    assert not any(b"s3cret" in path.read_bytes() for path in out.rglob("*") if path.is_file())


def test_failures_and_redirects_are_tried_again_in_order(mock):
    mock.statuses = [503, 200, 429, 302, 404]
    assert deliver(survey(reads_of(stranger(), 40)), webhook=mock.url) == []
    assert [body["reads"] for body in mock.bodies] == [10, 25, 40]


def test_alerts_wait_in_the_store_for_a_receiver_that_is_down(mock, caplog):
    run, mock.statuses = survey(reads_of(stranger(), 40)), [200] + [500] * 1000
    [problem] = deliver(run, patience=1, webhook=mock.url)
    assert "2 alert events (HTTP 500)" in problem
    assert "s3cret" not in problem + caplog.text
    wait_for(lambda: "webhook" not in {thread.name for thread in threading.enumerate()})
    mock.statuses.clear()
    assert deliver(run, webhook=mock.url) == []
    assert [body["reads"] for body in mock.bodies] == [10, 25, 40]


def test_a_receiver_that_is_down_holds_up_no_other(mock):
    [problem] = deliver(survey(reads_of(stranger(), 40)), 1, slack=f"http://127.0.0.1:{free_port()}", webhook=mock.url)
    assert problem.startswith("the slack receiver has not got 3 alert events (ConnectionError)")
    assert len(mock.bodies) == 3


def test_a_receiver_that_hangs_does_not_hold_up_the_run(mock):
    mock.open.clear()
    run, reads = Surveyed(), reads_of(stranger(), 40)
    sending = Notifiers(run.stored, receivers(mock.url, None, None))
    for start in range(0, 40, 10):
        run.add(reads[start : start + 10])
        sending.step()
    assert (len(run.events), mock.bodies) == (2, [])
    mock.open.set()
    assert sending.close() == []
    assert len(mock.bodies) == 2


def test_slack_gets_changes_of_level_and_a_sample_name_stays_text(mock):
    assert deliver(survey(reads_of(stranger(), 40, sample="<!channel> & *co*")), slack=mock.url) == []
    assert [body["text"].split()[0] for body in mock.bodies] == ["Provisional", "Confirmed"]
    message = mock.bodies[-1]
    assert "&lt;!channel&gt; &amp; *co*" in message["text"]
    assert {block["text"]["type"] for block in message["blocks"]} == {"plain_text"}
    assert message["blocks"][-1]["text"]["text"] == stranger()


@pytest.mark.slow
def test_alertmanager_fires_an_alert_at_its_level_until_it_is_withdrawn(tmp_path):
    require(ALERTMANAGER, "Alertmanager is missing")
    url = f"http://127.0.0.1:{free_port()}"
    config = put(tmp_path / "config.yml", "route: {receiver: none}\nreceivers: [{name: none}]\n")
    options = [f"--config.file={config}", f"--storage.path={tmp_path}", f"--web.listen-address={url[7:]}"]
    run, reads = Surveyed(controls={"blank"}), reads_of(stranger(), 30, sample='étang "1"')

    def firing():
        assert deliver(run, patience=30, alertmanager=url) == []
        time.sleep(0.01)
        alerts = requests.get(f"{url}/api/v2/alerts", timeout=10).json()
        return [[alert["labels"][label] for label in ("id", "level", "sample")] for alert in alerts]

    with subprocess.Popen([ALERTMANAGER, *options, "--cluster.listen-address="], stderr=subprocess.DEVNULL) as server:
        try:
            [alert] = run.add(reads[:10]).alerts
            assert firing() == [[alert.id, "provisional", 'étang "1"']]
            run.add(reads[10:])
            assert firing() == [[alert.id, "confirmed", 'étang "1"']]
            run.add(reads_of(stranger(), 30, sample="blank"))
            assert firing() == []
        finally:
            server.kill()


@pytest.mark.parametrize("url", ["localhost:9093", "file:///tmp/alerts", "http://", "http://localhost:port/s3cret"])
def test_a_wrong_url_is_refused_without_being_shown(url):
    with pytest.raises(SettingError, match=r"^--webhook must be a URL that starts with http:// or https://$"):
        receivers(url, None, None)


@pytest.mark.parametrize("damage", [lambda text: text[:-50], lambda text: "", lambda text: "x" + text])
def test_alerts_jsonl_is_mended_from_the_store(tmp_path, damage):
    run, path = survey(reads_of(stranger(), 40)), tmp_path / "alerts.jsonl"
    whole = "".join(alert_json(event) + "\n" for event in run.events)
    path.write_text(damage(whole))
    AlertFile(tmp_path, run.stored).sync()
    assert path.read_text() == whole
