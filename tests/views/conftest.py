import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

# Chromium otherwise calls home as it starts.
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if not path:
        (pytest.fail if "CI" in os.environ else pytest.skip)("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report. The test fails if the page logs an error or asks for anything."""
    trouble, pages = [], []

    def open_page(text, **options):
        file = tmp_path / "report.html"
        file.write_text(text, encoding="utf-8")
        page = browser.new_page(**options)
        pages.append(page)
        page.on("console", lambda m: m.type == "error" and trouble.append(m.text))
        page.on("pageerror", trouble.append)
        page.on("request", lambda r: r.url != file.as_uri() and trouble.append(r.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []
