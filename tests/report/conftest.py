import pytest

from tests.rigs.chromium import chromium


@pytest.fixture(scope="package")
def browser():
    with chromium() as tab:
        yield tab


@pytest.fixture
def show(browser, tmp_path):
    def open_page(page, **options):
        path = tmp_path / "page.html"
        path.write_text(page, encoding="utf-8")
        browser.open(path, **options)
        return browser

    yield open_page
    assert browser.errors == []
    assert browser.requests == []
