"""What the gateway serves to a browser."""

import re

import pytest
from playwright.sync_api import Error, Page

from harness import Fleet
from harness.api import curl


def test_every_address_has_the_page_under_a_strict_policy(fleet: Fleet) -> None:
    home, deep = (curl(f"{fleet.url}/console/{path}") for path in ("", "sandboxes/x/files?path=/"))
    assert (home.status, deep.status, deep.body) == (200, 200, home.body)
    (policy,) = deep.headers["content-security-policy"]
    directives = dict(each.split(" ", 1) for each in policy.split("; "))
    assert directives.pop("img-src") == "'self' blob:"  # a sandbox's picture, made by the script
    assert set(directives.values()) == {"'none'", "'self'", "'script'"}
    assert directives["default-src"] == directives["frame-ancestors"] == "'none'"

    for path in re.findall(r'(?:src|href)="(.*?)"', home.body.decode()):
        asset = curl(fleet.url + path)
        assert (asset.status, asset.headers["x-content-type-options"]) == (200, ["nosniff"])
        again = curl(fleet.url + path, "--header", f"If-None-Match: {asset.headers['etag'][0]}")
        assert (again.status, again.body) == (304, b"")
        assert curl(fleet.url + path, "--header", 'If-None-Match: "old"').body == asset.body


def test_other_requests(fleet: Fleet) -> None:
    assert curl(f"{fleet.url}/console").headers["location"] == ["/console/"]
    assert curl(fleet.url, "--header", "Accept: text/html,*/*").headers["location"] == ["/console/"]
    assert "location" not in curl(fleet.url).headers
    assert curl(f"{fleet.url}/console/", body=b"").status == 405
    for name in ("nothing.js", "../../etc/passwd", ""):
        assert curl(f"{fleet.url}/console/assets/{name}", "--path-as-is").status == 404


@pytest.mark.parametrize("port", [8000, 49983])
def test_a_sandboxes_name_has_no_console(fleet: Fleet, port: int) -> None:
    host = f"Host: {port}-{'a' * 20}.{fleet.variables['PADDOCK_DOMAIN']}"
    reply = curl(f"{fleet.url}/console/", "--header", host)
    assert reply.status >= 400 and b"console.js" not in reply.body


def test_the_browser_enforces_the_policies(page: Page, faults: list[str]) -> None:
    page.goto("/console/")
    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>text</b>'")

    page.goto("/console/assets/terminal.html")
    assert page.evaluate("origin") == "null"
    with pytest.raises(Error, match="sandboxed"):
        page.evaluate("sessionStorage.length")
    with page.expect_console_message(lambda message: "Security Policy" in message.text):
        assert page.evaluate("fetch('/healthz').then(() => 'sent', () => 'refused')") == "refused"
    page.context.close()
    assert faults
    faults.clear()
