"""Rules by name, and the ways in which a guest might pass one host off as another."""

import pytest

from harness.guest import Guest
from harness.probe import GuestError
from harness.world import World
from paddock import Rule

SCHEMES = ["http", "https"]


def test_a_denied_name_is_never_looked_up_and_gets_a_readable_403(
    guest: Guest, world: World
) -> None:
    guest.allow("a.test", "first.a.test")
    assert guest.lookup("x.b.test") != [world.b.address]
    for scheme in SCHEMES:
        refusal = guest.request(f"{scheme}://x.b.test/page")
        assert refusal.status == 403
        assert "allow: x.b.test" in refusal.text

    assert guest.request("https://first.a.test/").text == "a.test"
    assert set(world.resolver.queries) == {"first.a.test"}
    assert world.b.untouched
    guest.logged(host="x.b.test", protocol="dns", verdict="denied")
    entry = guest.logged(host="x.b.test", port=443, verdict="denied", status=403)
    assert (entry.method, entry.path, entry.rule, entry.address) == ("GET", "/page", "default", "")


def test_rules_match_by_wildcard_port_method_and_path(guest: Guest, world: World) -> None:
    guest.allow(
        Rule(action="deny", hosts="shut.a.test"),
        Rule(action="deny", hosts="b.test", paths="/repos/acme/keys/**"),
        Rule(hosts="b.test", methods="GET", paths="/repos/acme/**"),
        "*.a.test",
        "http://a.test:8080/docs",
    )
    expected = {
        "GET https://x.a.test/": 200,
        "GET http://x.y.a.test/": 200,
        "GET https://shut.a.test/": 403,
        "GET https://a.test/": 403,
        "GET https://x.a.test:8443/": 403,
        "GET http://a.test:8080/docs": 200,
        "GET http://a.test:8080/docs/page?query": 200,
        "GET http://a.test:8080/docs-secret": 403,
        "GET https://b.test/repos/acme/code": 200,
        "POST https://b.test/repos/acme/code": 403,
        "GET https://b.test/repos/other/code": 403,
        "GET https://b.test/repos/acme/keys/1": 403,
    }
    seen = {line: guest.request(line.split()[1], line.split()[0]).status for line in expected}
    assert seen == expected
    assert len(world.a.requests + world.b.requests) == list(expected.values()).count(200)


def test_case_a_final_dot_and_an_international_name_work(guest: Guest) -> None:
    guest.allow(" A.Test. ", "Bücher.a.test", "HTTPS://B.test/")
    hosts = [rule.hosts for rule in guest.sandbox.policy().rules]
    assert hosts == [("a.test",), ("xn--bcher-kva.a.test",), ("b.test",)]
    for url in ("http://A.TEST./", "https://A.Test:443/", "https://xn--bcher-kva.a.test/"):
        assert guest.request(url).text == "a.test", url


def test_an_allowed_name_that_does_not_exist_is_not_found(guest: Guest) -> None:
    guest.allow("missing.test")
    with pytest.raises(GuestError, match="not known"):
        guest.lookup("missing.test")
