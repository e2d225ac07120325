import shutil

import pytest
from playwright.sync_api import sync_playwright

from gpumatrix.report.site.build import site_files
from gpumatrix.report.site.folder import write_files
from support.site import CELLS, RELEASES


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / "under a" / "sub-path"
    write_files(site_files(CELLS, RELEASES), folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if found is None:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def page(browser, tmp_path_factory):
    """Any error in a script, and any request for more than a test's own files, fails the test."""
    opened = browser.new_page()
    trouble = []
    own = (tmp_path_factory.getbasetemp().as_uri(), "http://127.0.0.1:")
    opened.on("pageerror", lambda error: trouble.append(error))
    opened.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
    yield opened
    opened.close()
    assert not trouble


@pytest.fixture
def visit(page, site):
    def open_page(path):
        page.goto(f"{site.as_uri()}/{path}")
        return page

    return open_page
