"""The web console, in Debian's Chromium. Each test has a profile of its own."""

import shutil
from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, ConsoleMessage, Page, ViewportSize, expect, sync_playwright

from console.browsing import WIDE
from harness import Fleet, Tenant
from paddock import Client

# A fleet's first snapshot uploads the whole base.
PATIENCE_MS = 300_000


# Not for the session: Playwright keeps an event loop running, and other tests start their own.
@pytest.fixture(scope="package")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    assert chromium, "there is no chromium on PATH; tests/run.sh installs it"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def faults() -> list[str]:
    return []


@pytest.fixture
def page(browser: Browser, fleet: Fleet, faults: list[str]) -> Iterator[Page]:
    """It fails the test if a script throws, opens an alert, or runs into a security policy."""

    def note(message: ConsoleMessage) -> None:
        if "Content Security Policy" in message.text or "Trusted" in message.text:
            faults.append(message.text)

    size: ViewportSize = {"width": WIDE, "height": 800}
    # Ports' URLs have a certificate of the fleet's own.
    with browser.new_context(
        base_url=fleet.url, viewport=size, ignore_https_errors=True
    ) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", note)
        context.on("weberror", lambda error: faults.append(str(error.error.stack)))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield context.new_page()
    assert not faults


@pytest.fixture
def tenant(fleet: Fleet) -> Iterator[Tenant]:
    """With an admin's key."""
    with fleet.temporary_tenant("admin") as made:
        yield made


@pytest.fixture
def admin(fleet: Fleet, tenant: Tenant) -> Iterator[Client]:
    with Client(fleet.url, tenant.api_key) as client:
        yield client
