import os
import shutil

import pytest
from lab import AWKWARD, Lab, write_genes

import seqgrid


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs a browser: install chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = [
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        yield playwright.chromium.launch(
            executable_path=chromium, args=flags, chromium_sandbox=os.getuid() != 0
        )


@pytest.fixture
def page(browser):
    """A page that fails its test on any console error, dialog or request to another host."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(60_000)
    faults = []
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    own = ("http://127.0.0.1:", "file:", "data:", "blob:")
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="session")
def awkward(tmp_path_factory, client):
    """A finished run whose classes and model are named like code."""
    lab = Lab(tmp_path_factory.mktemp("awkward"))
    write_genes(lab.genes, AWKWARD, each=12)
    model = lab.spec([1.0, 2.0], seconds=[0.0, 0.001])["model"][0] | {"name": AWKWARD[0]}
    spec = lab.spec(model=[model], fragments={"length": [20, 30], "overlap": [0, 0.5]}, split={})
    return seqgrid.run(spec, lab.path / "runs" / "<i>a #1", client)
