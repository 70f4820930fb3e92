"""The files of deploy/, against the real Prometheus and Alertmanager."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest

from support.kafka import free_port, get
from support.needs import PROJECT, require
from support.runs import put

DEPLOY = PROJECT / "deploy"
ALERTMANAGER = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")


def promtool(*arguments, **options):
    require(shutil.which("promtool"), "promtool is missing")
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture
def serve(tmp_path):
    """Starts a server on loopback, and gives its address."""
    with ExitStack() as stack:

        def start(*command):
            address = f"127.0.0.1:{free_port()}"
            command = [*command, f"--web.listen-address={address}"]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return address

        yield start


@pytest.mark.slow
def test_the_rules_and_their_tests_pass():
    promtool("check", "config", "--syntax-only", DEPLOY / "prometheus/prometheus.yml")
    promtool("check", "rules", DEPLOY / "prometheus/rules.yml")
    promtool("test", "rules", DEPLOY / "prometheus/rules.test.yml")


@pytest.mark.slow
def test_a_novel_animal_ends_as_a_firing_alert_and_every_panel_has_data(
    topics, fish, library_without_gadidae, out, tmp_path, serve
):
    require(shutil.which("prometheus") and ALERTMANAGER, "prometheus or its alertmanager is missing")
    config = f"--config.file={DEPLOY / 'alertmanager.yml'}"
    alertmanager = serve(ALERTMANAGER, config, "--storage.path=alerts", "--cluster.listen-address=")
    worker = topics.worker("-o", out, "--library", library_without_gadidae, env={"TAXASTREAM_TOKEN": "t0ken"})

    config = (DEPLOY / "prometheus/prometheus.yml").read_text().partition("    dns_sd_configs:")[0]
    config += f"    static_configs: [{{targets: ['127.0.0.1:{worker.port}']}}]\n"
    for shipped, here in {
        "15s": "1s",
        "rules.yml": str(DEPLOY / "prometheus/rules.yml"),
        "alertmanager:9093": alertmanager,
        "/run/secrets/token": str(put(tmp_path / "token", "t0ken")),
    }.items():
        config = config.replace(shipped, here)
    prometheus = serve(
        "prometheus", f"--config.file={put(tmp_path / 'config.yml', config)}", "--storage.tsdb.path=tsdb"
    )

    def values(query):
        status, text = get(f"http://{prometheus}/api/v1/query?{urlencode({'query': query})}")
        assert status != 400, text
        found = [each["value"][1] for each in json.loads(text)["data"]["result"]] if status == 200 else []
        return [float(value) for value in found if value != "NaN"]

    def firing():
        alerts = json.loads(get(f"http://{alertmanager}/api/v2/alerts")[1] or "[]")
        return {each["labels"]["alertname"] for each in alerts if each["status"]["state"] == "active"}

    worker.until(lambda: values("taxastream_healthy") == [1])
    assert not firing()
    topics.feed(*fish)
    worker.until(lambda: firing() == {"TaxastreamNovelTaxon"})

    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    for query in (target["expr"] for panel in panels for target in panel["targets"]):
        worker.until(lambda query=query: values(query.replace("$__rate_interval", "5m").replace("$__range", "1h")), 10)
    worker.until(lambda: values(panels[0]["targets"][0]["expr"]) == [1157])

    assert get(f"{worker.url}/metrics")[0] == 401
    metrics = get(f"{worker.url}/metrics", "t0ken")[1]
    promtool("check", "metrics", input=metrics)
    assert "sample_c1" not in metrics
    names = {line.split()[2] for line in metrics.splitlines() if line.startswith("# TYPE")}
    page = (PROJECT / "docs/metrics.md").read_text()
    assert all(f"`{name}`" in page or name.startswith("taxastream_process_") for name in names)
