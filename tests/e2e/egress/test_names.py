"""Rules by name, and the ways in which a guest might pass one host off as another."""

import socket
from contextlib import suppress

import pytest

from harness.guest import Guest
from harness.output import output_of
from harness.probe import GuestError
from harness.world import World
from harness.world.resolver import TXT, query, reply
from paddock import Rule

GUEST_RESOLVER = "169.254.0.1"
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


def test_a_query_of_any_type_to_any_resolver_stays_inside(guest: Guest, world: World) -> None:
    guest.allow("a.test")
    for resolver in (GUEST_RESOLVER, world.resolver.address):
        for asked in (query("leak.b.test"), query("leak.b.test", TXT), query("leak.a.test", TXT)):
            with guest.connect(resolver, 53, udp=True) as datagrams:
                datagrams.send(asked)
                assert datagrams.receive()[:2] == asked[:2]
            with guest.connect(resolver, 53) as stream:
                stream.send(len(asked).to_bytes(2, "big") + asked)
                assert stream.receive_until(b"leak")[2:4] == asked[:2]
    assert world.resolver.queries == []


@pytest.mark.parametrize("allowed", [["a.test"], ["a.test", "b.test"]], ids=["a", "both"])
def test_tls_to_one_host_cannot_name_another(
    guest: Guest, world: World, allowed: list[str]
) -> None:
    token = guest.new_secret("a.test", "b.test")
    guest.allow(*allowed, using=token)
    with guest.open("https://a.test") as connection:
        assert connection.request().status == 200
        refusal = connection.request("/", headers={"Host": "b.test", **token.bearer})
    assert refusal.status == 403
    assert "b.test" in refusal.text
    with guest.open("https://a.test") as connection:
        assert connection.request("https://b.test/", headers=token.bearer).status in (400, 403)

    curl = "curl -s -o /dev/null -w '%{http_version} %{response_code}' -H 'Host: b.test'"
    over_http2 = f"{curl} --oauth2-bearer {token.placeholder} https://a.test/"
    assert output_of(guest.sandbox, over_http2) == f"2 {refusal.status}"
    assert [request.credentials for request in world.a.requests] == [set()]
    assert world.b.untouched


@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_allowed_name_does_not_open_another_address(
    guest: Guest, world: World, scheme: str
) -> None:
    guest.allow("a.test")
    for address in (world.b.address, *guest.lookup("b.test")):
        assert not guest.reaches(f"{scheme}://a.test/", address=address)
    assert guest.reaches(f"{scheme}://a.test/")
    assert world.b.untouched


@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_allowed_address_gets_no_secret_by_claiming_a_name(
    guest: Guest, world: World, scheme: str
) -> None:
    token = guest.new_secret("a.test", allow_plain_http=True)
    guest.allow("a.test", world.b.address, using=token)
    guest.reaches(f"{scheme}://a.test/private", address=world.b.address, headers=token.bearer)
    assert guest.reaches(f"{scheme}://a.test/private", headers=token.bearer)
    assert token.value not in repr(world.b.requests)


def test_a_guests_own_dns_reply_moves_no_name(guest: Guest, world: World) -> None:
    guest.allow("forged.a.test", "forged.a.test:5432")
    asked = query("forged.a.test")
    for resolver in (GUEST_RESOLVER, world.resolver.address):
        with guest.connect(resolver, 53, udp=True) as datagrams:
            for message in (reply(asked, [world.b.address]), asked) * 2:
                datagrams.send(message)
            assert socket.inet_aton(world.b.address) not in datagrams.receive()

    for scheme in SCHEMES:
        assert not guest.reaches(f"{scheme}://forged.a.test/", address=world.b.address)
        assert guest.request(f"{scheme}://forged.a.test/").text == "a.test"
    with suppress(GuestError):
        assert not guest.connect(world.b.address, 5432).echoes()
    assert world.b.untouched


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
        "GET https://b.test/repos/acme/../other/code": 403,
        "GET https://b.test/repos/acme/%2e%2e/other/code": 403,
        "GET https://b.test/repos/acme/%6beys/1": 403,
        "GET https://b.test/repos/acme//keys/1": 403,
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


def test_a_redirect_is_judged_like_any_request(guest: Guest, world: World) -> None:
    guest.allow("a.test")
    page = output_of(guest.sandbox, "curl -sL 'http://a.test/redirect?to=http://b.test/'")
    assert "allow: b.test" in page
    assert world.b.untouched
