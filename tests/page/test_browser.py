"""The page and the report, in headless Chromium."""

import re
import shutil
import signal
from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect

from support.page import VIEWS, add_alert, large_table, lineage, synthetic_out
from support.runs import final_alerts, start, table
from taxastream.metrics import Metrics
from taxastream.store.database import KeyValues, open_store
from taxastream.web.answers import Answers
from taxastream.web.server import serving

expect.set_options(timeout=60_000)


def go(page, view):
    page.get_by_role("link", name=view, exact=True).click()
    expect(page.locator("nav [aria-current]")).to_have_text(view)


def open_report(page, out):
    Answers(out).write_report()
    page.goto((out / "report.html").as_uri())


def tab_to(page, text):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == text:
            return
    pytest.fail(f"the keyboard does not reach {text}")


def test_a_watched_run_from_before_its_first_read_to_after_its_end(page, cods, library_without_gadidae, tmp_path):
    run, out = tmp_path / "run", tmp_path / "out"
    with start("watch", run, "-o", out, "--library", library_without_gadidae, "--port", 0) as watch:
        try:
            page.goto(next(found[0] for line in watch.stderr if (found := re.search(r"http://\S+", line))))
            expect(page.locator("#state")).to_contain_text("Waiting for reads")
            for view in reversed(VIEWS):
                go(page, view)
            expect(page.locator("main")).to_contain_text("Waiting for the first reads")

            shutil.copytree(cods, run)
            expect(page.locator("#state")).to_contain_text("1,157 reads")
            expect(page.locator(".alert .confirmed")).to_have_count(3)
            expect(page.locator(".shares .bar > [title]").nth(2)).to_be_visible()
            page.get_by_role("button", name="Dismiss").first.click()
            expect(page.locator(".alert")).to_have_count(2)
            page.reload()
            expect(page.locator(".alert")).to_have_count(2)
            go(page, "Methods")
            with page.expect_download() as download:
                page.get_by_role("button", name="Download the report").click()
            assert '"dismissed"}' in download.value.path().read_text()
        finally:
            watch.send_signal(signal.SIGINT)
        assert "Traceback" not in watch.stderr.read()
    expect(page.locator("#banner")).to_contain_text("taxastream does not answer")
    assert (out / "exports/counts.biom").exists()

    page.goto((out / "report.html").as_uri())
    expect(page.locator("#state")).to_contain_text("Unfinished")
    expect(page.locator(".alert")).to_have_count(2)


def test_the_report_shows_every_view_with_names_as_text_and_asks_for_nothing(page, cod_out, cods):
    requests, names = [], [folder.name for folder in (cods / "fastq_pass").iterdir()]
    page.on("request", lambda request: requests.append(request.url))
    page.goto((cod_out / "report.html").as_uri())
    for view in VIEWS:
        go(page, view)
        if view in ("Overview", "Compare", "Table", "Accumulation"):
            assert all(name in page.locator("main").text_content() for name in names)
        assert not re.search(r"NaN|undefined|null|\[object", page.locator("body").inner_text())
    expect(page.locator("main")).to_contain_text("1,157 reads were analysed with taxastream")
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
    assert len(requests) == 1
    assert (cod_out / "report.html").stat().st_size < 500_000
    assert str(cods.parent) not in (cod_out / "report.html").read_text()

    page.set_viewport_size({"width": 360, "height": 700})
    for view in VIEWS:
        go(page, view)
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")


def test_the_keyboard_reaches_the_evidence_and_a_mark_lasts(page, cod_out):
    page.goto((cod_out / "report.html").as_uri())
    first = min(final_alerts(cod_out).values(), key=lambda alert: (-alert["priority"], -alert["reads"]))
    tab_to(page, "Evidence")
    page.keyboard.press("Enter")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(first["sample"])
    expect(dialog).to_contain_text(first["checks"]["stop_codons"]["detail"])
    differing, compared = map(int, re.search(r"(\d+) of (\d+) bases differ", dialog.inner_text()).groups())
    assert 100 * (1 - differing / compared) == pytest.approx(first["identity"], abs=1.5)
    assert dialog.locator("mark").count() == 2 * differing

    tab_to(page, "Copy FASTA")
    page.keyboard.press("Enter")
    tab_to(page, "Seen")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    expect(page.locator(".alert.seen button:focus")).to_have_text("Evidence")
    page.get_by_role("searchbox").press("ControlOrMeta+v")
    expect(page.get_by_role("searchbox")).to_have_value(re.compile(f">{first['taxon_id']}.{first['consensus']}"))
    page.reload()
    expect(page.locator(".alert.seen")).to_have_count(1)

    go(page, "Table")
    expect(page.locator("tbody tr")).to_have_count(len(table(cod_out / "taxa.tsv")))


def test_a_large_run_is_searched_sorted_and_drilled_into_a_page_at_a_time(page, tmp_path):
    rows = large_table(1000, 50_000)
    with serving(Metrics(), 0, out=Answers(synthetic_out(tmp_path, rows))) as url:
        page.goto(url)
        expect(page.locator(".answers")).to_contain_text(f"{len({row[1] for row in rows}):,} taxa in 1,000 samples")
        for view in VIEWS:
            go(page, view)
            assert page.evaluate("document.querySelectorAll('*').length") < 3000

        go(page, "Table")
        page.get_by_role("searchbox").fill("SPECIES9999")
        reads = sorted(row[2] for row in rows if row[1] == lineage(9999))
        page.get_by_role("button", name="Reads").click()
        expect(page.locator("tbody td:nth-child(4)")).to_have_text([f"{each:,}" for each in reads])

        go(page, "Taxonomy")
        page.get_by_role("searchbox").fill("sample 998, sample 999")
        chosen = [row for row in rows if row[0] in ("sample 998", "sample 999")]
        phylum, expected = "Phylum1", sum(row[2] for row in chosen if row[1][1] == "Class1")
        if (clade := page.get_by_role("button", name=phylum)).get_attribute("aria-expanded") == "false":
            clade.press("Enter")
        cells = page.locator("tr", has=page.get_by_role("button", name="Class1", exact=True)).locator("td.number")
        expect(cells.first).to_have_text(f"{expected:,}")


def test_what_another_hour_would_add_is_near_what_it_does_add(page, tmp_path):
    rng = np.random.default_rng(0)
    abundances = rng.lognormal(1.5, 2, (20, 150))  # reads an hour
    first = rng.poisson(abundances)
    true_gain = np.sum(first + rng.poisson(abundances) >= 10) - np.sum(first >= 10)
    rows = [(f"s{sample}", lineage(at), int(first[sample, at])) for sample, at in np.argwhere(first >= 10)]
    out, reads = synthetic_out(tmp_path, rows, finished=False), int(first.sum())
    now = Answers(out).status()["now"]
    timeline = [[now - 3600 * (1 - share), round(reads * share), 0] for share in np.linspace(0, 1, 61).tolist()]
    with open_store(out) as store:
        record = {"statuses": [reads, 0, 0, 0, 0], "lengths": [0], "qualities": [0], "timeline": timeline}
        KeyValues(store, "page").put("health", record)
        store.commit()
    open_report(page, out)
    answer = page.locator(".answer").last.inner_text()
    assert "Keep going" in answer
    assert int(re.search(r"Another hour would add about (\d+)", answer)[1]) == pytest.approx(true_gain, rel=0.25)


def test_a_token_troubles_and_the_runs_of_a_worker(page, tmp_path):
    rows = [("pond", lineage(1), 500), ("blank", lineage(2), 40)]
    add_alert(synthetic_out(tmp_path / "runs/earlier", rows), "Gadus")
    synthetic_out(tmp_path / "runs/later", rows, {"blank": {"control": True}}, finished=False)
    (tmp_path / "reads.tsv").symlink_to("runs/later/reads.tsv")
    with serving(Metrics(), 0, token="t0ken", health=lambda: "out of touch", out=Answers(tmp_path)) as url:
        page.goto(url)
        for token, outcome in (("wrong", "That is not the token"), ("t0ken", "2 concerns")):
            page.get_by_label("TAXASTREAM_TOKEN").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("main")).to_contain_text(outcome)
        go(page, "Health")
        expect(page.locator(".concerns li")).to_contain_text(["out of touch", "the negative control blank"])
        go(page, "Overview")
        expect(page.locator("#runs")).to_contain_text("1 new alert in other runs")
        page.get_by_label("Run", exact=True).select_option("earlier")
        expect(page.locator(".alert .what")).to_have_text("Not in the library: Gadus")


def test_another_site_in_the_same_browser_reads_and_changes_nothing(browser, tmp_path):
    add_alert(synthetic_out(tmp_path, [("pond", lineage(1), 500)]), "one")
    attempts = """async (url) => {
        const read = (path, options) => fetch(url + path, options).then((reply) => reply.text(), () => "");
        const body = '{"mark": "dismissed"}', mark = "/api/alerts/one/mark";
        return [await read("/api/taxa"), await read("/metrics"), await read(mark, {method: "PUT", body}),
                await read(mark, {method: "POST", mode: "no-cors", body})].map((text) => text.length > 0);
    }"""
    with ExitStack() as stack:
        url = stack.enter_context(serving(Metrics(), 0, out=Answers(tmp_path)))
        other, page = stack.enter_context(serving(Metrics(), 0)), stack.enter_context(browser.new_page())
        page.goto(f"{other}/healthz")
        assert page.evaluate(attempts, url) == [False] * 4
        assert not (tmp_path / "marks.json").exists()
        page.goto(f"{url}/healthz")
        assert page.evaluate(attempts, url) == [True] * 4
        assert (tmp_path / "marks.json").exists()
