"""What is relayed unread, and what stays closed whatever a policy says."""

import socket

import pytest

from harness import Fleet, wait_until
from harness.guest import Guest
from harness.probe import GuestError
from harness.world import World
from harness.world.site import BANNER
from paddock import Grant, OpenRange, Rule


def echoes(guest: Guest, host: str, port: int) -> bool:
    try:
        with guest.connect(host, port) as connection:
            return connection.echoes()
    except GuestError:
        return False


def test_an_address_rule_relays_without_inspection(guest: Guest, world: World) -> None:
    guest.allow("203.0.113.8/29")
    with guest.open(f"https://{world.a.address}") as connection:
        assert connection.issuer == "world-ca"
        assert connection.request().text == "a.test"
    assert echoes(guest, world.a.address, 7000)
    assert not echoes(guest, world.b.address, 7000)
    assert world.b.untouched
    entry = guest.logged(host=world.a.address, port=7000, protocol="tcp", verdict="allowed")
    assert (entry.sent_bytes, entry.received_bytes) == (5, 5)


def test_allowing_everything_relays_all_but_what_is_denied(guest: Guest, world: World) -> None:
    guest.allow(default="allow")
    assert guest.lookup("a.test") == [world.a.address]
    assert guest.open("https://a.test").issuer == "world-ca"
    assert guest.connect("a.test", 7000, udp=True).echoes()

    guest.allow(Rule(action="deny", hosts="b.test"), default="allow")
    assert guest.open("https://a.test").issuer == "world-ca"
    assert guest.connect("a.test", 22).receive() == BANNER
    for scheme in ("http", "https"):
        assert not guest.reaches(f"{scheme}://b.test/")
        assert not guest.reaches(f"{scheme}://b.test/", address=world.b.address)
    assert world.b.requests == []


def test_plain_tcp_goes_by_name_and_port(guest: Guest, world: World) -> None:
    guest.allow(Rule(hosts="b.test", ports=7000, protocol="tcp"), "a.test:22", "*.a.test:5432")
    with guest.connect("a.test", 22) as server_first:
        assert server_first.receive() == BANNER
        assert server_first.echoes()
    with guest.connect("db.a.test", 5432) as client_first:
        client_first.send(b"last words")
        client_first.finish()
        assert client_first.rest() == b"last words"
    assert echoes(guest, "b.test", 7000)

    world.forget()
    for host, port in (("a.test", 5432), ("b.test", 5432), (world.b.address, 7000)):
        assert not echoes(guest, host, port), (host, port)
    assert world.a.untouched and world.b.untouched


def test_a_rule_for_http_carries_no_other_protocol(guest: Guest, world: World) -> None:
    guest.allow("a.test:7000")
    with guest.connect("a.test", 7000) as connection:
        connection.send(b"\0\0\0\x08not a request\r\n\r\n")
        connection.rest()
    assert world.a.received == b""


def test_udp_goes_by_address_rule_only(guest: Guest, world: World) -> None:
    guest.allow(Rule(cidrs=world.a.address, ports=7000, protocol="udp"), "b.test:7000")
    for host in ("b.test", world.b.address):
        guest.connect(host, 7000, udp=True).send(b"denied")
    with guest.connect(world.a.address, 7000, udp=True) as datagrams:
        assert datagrams.echoes()
        assert datagrams.echoes(bytes(range(256)) * 16)
    assert not echoes(guest, world.a.address, 7000)
    guest.logged(host=world.b.address, protocol="udp", verdict="denied")
    assert world.b.untouched


def test_ipv6_and_icmp_are_closed(guest: Guest, world: World) -> None:
    address = world.a.addresses[1]
    socket.create_connection((address, 7000)).close()  # from the host, it is there
    wait_until(lambda: world.a.peers, "the mock to notice")
    guest.allow(default="allow")
    world.forget()
    with pytest.raises(GuestError):
        guest.lookup("a.test", socket.AF_INET6)
    guest.sandbox.run("ip -6 address add 2001:db8::2/64 dev eth0 nodad", user="root")
    assert not echoes(guest, address, 7000)
    guest.sandbox.run("ip -6 address del 2001:db8::2/64 dev eth0", user="root")
    ping = guest.sandbox.run(f"ping -c1 -W2 {world.a.address}", user="root")
    assert " 0 received" in ping.stdout
    assert world.a.untouched


def test_private_ranges_and_the_host_are_closed(guest: Guest, world: World, fleet: Fleet) -> None:
    closed = (world.private, world.host, world.loopback)
    by_name = [f"{site.name}{port}" for site in closed for port in ("", ":5432")]
    for rules in (by_name, ["0.0.0.0/0"]):
        guest.allow(*rules, default="allow")
        for site in closed:
            assert not guest.reaches(f"http://{site.name}/"), site.name
            assert not echoes(guest, site.name, 5432), site.name
        for site in (world.private, world.host):
            assert not guest.reaches(f"http://{site.address}/"), site.name
            guest.connect(site.address, 7000, udp=True).send(b"closed")
        assert guest.connect(world.a.address, 7000, udp=True).echoes()
    assert all(site.untouched for site in closed)
    assert guest.logged(host="private.test", port=80, verdict="denied").rule == "closed range"

    guest.grant(Grant(static_hosts={"fleet.test": "127.0.0.1"}))
    api = fleet.url.replace("127.0.0.1", "fleet.test")
    guest.allow(api)
    assert guest.request(api).status == 403


def test_a_grant_opens_a_range_to_one_tenant(guest: Guest, world: World, fleet: Fleet) -> None:
    grant = Grant([OpenRange("10.99.0.8/29", (80, 5432))], {"intranet.test": world.private.address})
    guest.allow("private.test", "private.test:5432", "intranet.test")
    guest.operator.network.set_grant(grant, tenant=fleet.new_tenant().id)
    assert guest.request("http://private.test/").status == 403

    guest.grant(grant)
    assert guest.client.network.bounds().grant.open_ranges[0].ports == ("80", "5432")
    assert guest.request("http://private.test/").text == "private.test"
    assert guest.request("http://intranet.test/").text == "private.test"
    assert "intranet.test" not in world.resolver.queries
    assert guest.request("https://private.test/").status == 403
    assert not guest.reaches(f"http://{world.private.address}/")

    database = guest.connect("private.test", 5432)
    assert database.echoes()
    guest.grant(Grant())
    assert not database.echoes()
    assert guest.request("http://private.test/").status == 403


def test_a_name_with_a_closed_and_an_open_address_gets_the_open_one(
    guest: Guest, world: World, monkeypatch: pytest.MonkeyPatch
) -> None:
    addresses = [world.private.address, world.a.address, world.loopback.address]
    monkeypatch.setitem(world.resolver.names, "mixed.test", addresses)
    guest.allow("mixed.test")
    assert guest.request("http://mixed.test/").text == "a.test"
    assert world.private.untouched and world.loopback.untouched
