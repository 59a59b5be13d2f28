"""The live page, in a real browser."""

import json
import re
from http.client import HTTPConnection
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest
from lab import wait_for

from seqgrid.errors import UsageError
from seqgrid.views.dashboard import serving


def column(page, name):
    return page.locator(f"#leaderboard td[data-column={name}]").all_inner_texts()


def test_the_page_follows_a_real_run(lab, page, cli):
    (hold := lab.path / "hold-16.0").touch()
    (lab.path / "fail-4.0").touch()
    slow = lab.spec()["model"][0] | {"name": "slow"}
    lab.out.mkdir()
    address = lab.start("seqgrid", "dashboard", lab.out, "--port", 0).stdout.readline().strip()
    page.goto(address)
    page.get_by_text("There is no run in this folder yet").wait_for()
    page.evaluate("window.neverReloaded = true")

    assert lab.start_run(lab.spec(model=[{"kind": "prior"}]), "--workers", 1).wait() == 0
    page.select_option("select[name=level]", "fragment")
    page.click("th[data-column=top1] button")
    assert set(column(page, "model")) == {"prior"}

    run = lab.start_run(lab.spec(model=[slow]), "--workers", 1)
    page.get_by_text(re.compile("running: .* left")).wait_for()
    with urlopen(page.get_by_role("link", name="Dask's dashboard").get_attribute("href")) as dask:
        assert b"bokeh" in dask.read().lower() and dask.url.endswith("/status")
    hold.unlink()
    assert run.wait() == 1
    page.get_by_text("finished with failures").wait_for()
    page.get_by_text("4 × ArithmeticError: asked to <b>fail</b>").wait_for()  # noqa: RUF001

    rows = json.loads(cli("table", lab.out, "--format", "json").stdout)
    rows = [row for row in rows if (row["subset"], row["level"]) == ("test", "fragment")]
    expected = [f"{100 * top1:.1f}" for top1 in sorted((row["top1"] for row in rows), reverse=True)]
    wait_for(lambda: column(page, "top1") == expected, 30)
    intervals = {f"{100 * row['ci_low']:.1f} to {100 * row['ci_high']:.1f}" for row in rows}
    assert set(column(page, "interval")) == intervals
    assert page.input_value("select[name=level]") == "fragment"
    assert page.evaluate("window.neverReloaded")
    page.locator("#figure-heat-map", has_text=re.compile(r"fragment\s*level")).wait_for()


def test_a_folder_of_runs_is_listed_and_leads_to_each(awkward, page):
    with serving(awkward.folder.path.parent, 0) as address:
        page.goto(address)
        page.locator("#figure-runs svg.marks").wait_for()
        page.get_by_role("link", name="<i>a #1").click()
        page.locator("#figure-confusion svg.marks").wait_for()
        assert page.inner_text(".answer").startswith("The best model is <img")


def test_it_serves_its_views_and_nothing_else(awkward):
    folder = awkward.folder.path
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    with serving(folder, 0) as address:

        def reply(method, path, **headers):
            connection = HTTPConnection(urlsplit(address).netloc)
            connection.request(method, path, headers=headers)
            return connection.getresponse().status

        assert reply("GET", "/") == reply("GET", "/state.json", Host="localhost:9000") == 200
        assert {reply("GET", path) for path in ("/run.json", "/../genes.tsv", "/runs/../", "/results/")} == {
            404
        }
        assert reply("GET", "/", Host="elsewhere.invalid") == 403
        assert reply("POST", "/") == 501
        with pytest.raises(UsageError, match="another --port"), serving(folder, urlsplit(address).port):
            pass
    assert before == {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
