import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from rigs.console import BROWSER_FLAGS, MACHINE, Console

PATIENCE_MS = 60_000


# Not for the session: Playwright keeps an event loop running, and other tests start their own.
@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def new_console(browser):
    """Opens tabs that share nothing, not yet signed in."""

    def make(server, host=MACHINE, **options):
        context = browser.new_context(reduced_motion="reduce", **options)
        context.set_default_timeout(PATIENCE_MS)
        tabs.callback(context.close)
        console = Console(context, server, host)
        tabs.callback(console.check)
        return console

    with ExitStack() as tabs:
        yield make


@pytest.fixture
def console(new_console, server):
    """Signed in as root."""
    return new_console(server).sign_in(server.endpoint)
