"""What is relayed unread, and what stays closed whatever a policy says."""

from harness import Fleet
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


def test_a_grant_opens_a_range_to_one_tenant(guest: Guest, world: World, fleet: Fleet) -> None:
    grant = Grant([OpenRange("10.99.0.8/29", (80, 5432))], {"intranet.test": world.private.address})
    guest.allow("private.test", "private.test:5432", "intranet.test")
    guest.operator.network.set_grant(grant, tenant=fleet.new_tenant().id)
    assert guest.request("http://private.test/").status == 403

    guest.grant(grant)
    assert guest.client.network.get_tenant().grant.open_ranges[0].ports == ("80", "5432")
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
