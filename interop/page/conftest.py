from contextlib import closing

import pytest

from support.browser import Browser


@pytest.fixture(scope="session")
def chromium():
    with closing(Browser()) as opened:
        yield opened


@pytest.fixture
def browser(chromium):
    """With no page open. The test fails if a script fails, or if `MARKUP` has become elements."""
    yield chromium
    elements = chromium.texts("main img, main b, dialog img, dialog b")
    chromium.leave()
    assert (elements, chromium.errors()) == ([], [])


@pytest.fixture
def page(browser, shared_server):
    """Logged in to the module's server as guest."""
    browser.open(shared_server)
    return browser
