"""With a part of the fleet dead, nothing leaks. When it is back, traffic flows again."""

import json
import os
import signal
import time
from collections.abc import Iterator

import pytest

import paddock
from harness import Fleet, wait_until
from harness.guest import SECRET_SECONDS, Credential, Guest
from harness.probe import GuestError
from harness.processes import process_may_end
from harness.world import World
from paddock import Client, Sandbox

GATEWAY = "egress-gateway-1"
PROXY = "paddock-egress-proxy"


@pytest.fixture
def token(guest: Guest, world: World, fleet: Fleet) -> Iterator[Credential]:
    """It is in use, and the fleet is made whole afterwards."""
    token = guest.new_secret("a.test")
    guest.allow("a.test", world.a.address, using=token)
    assert guest.reaches("https://a.test/private", headers=token.bearer)
    yield token
    fleet.up()


def assert_all_is_as_before(guest: Guest, world: World, token: Credential) -> None:
    wait_until(lambda: guest.reaches("https://a.test/private", headers=token.bearer), "traffic")
    assert guest.request("https://b.test/").status == 403
    assert world.b.untouched


def assert_nothing_gets_out(guest: Guest, world: World) -> None:
    world.forget()
    for site in (world.a, world.b):
        guest.connect(site.address, 7000, udp=True).send(b"leak")
        with pytest.raises(GuestError):
            connection = guest.connect(site.address, 7000)
            connection.send(b"leak")
            if not connection.receive(timeout=1):
                raise GuestError("closed")
    with pytest.raises(GuestError):
        guest.lookup("leak.a.test")
    assert world.a.untouched and world.b.untouched and not world.resolver.queries


def test_a_dead_gateway_means_no_traffic(
    guest: Guest, world: World, fleet: Fleet, token: Credential
) -> None:
    relayed = guest.connect(world.a.address, 7000)
    assert relayed.echoes()
    fleet.kill(GATEWAY)
    wait_until(lambda: not fleet.processes(PROXY), "the proxies to end with it")
    assert not relayed.echoes(timeout=1)
    assert_nothing_gets_out(guest, world)

    with (
        Client(fleet.url, guest.tenant.api_key, retry_for=0) as impatient,
        pytest.raises(paddock.PolicyNotInForceError),
    ):
        Sandbox(guest.sandbox.id, client=impatient).set_policy(allow="a.test", secrets=token.name)
    fleet.up()
    assert_all_is_as_before(guest, world, token)
    assert not guest.reaches(f"http://{world.a.address}/")


def test_a_dead_broker_means_no_secrets(
    guest: Guest, world: World, fleet: Fleet, token: Credential
) -> None:
    fleet.kill("credential-broker")
    time.sleep(SECRET_SECONDS)
    world.forget()
    assert guest.request("https://a.test/private", headers=token.bearer).status == 503
    assert world.a.requests == []
    assert guest.connect(world.a.address, 7000).echoes()
    fleet.up()
    assert_all_is_as_before(guest, world, token)


def test_a_dead_proxy_is_replaced(
    guest: Guest, world: World, fleet: Fleet, token: Credential
) -> None:
    for proxy in fleet.processes(PROXY):
        with process_may_end():
            os.kill(proxy.pid, signal.SIGKILL)
    assert_all_is_as_before(guest, world, token)


@pytest.mark.full
def test_a_proxy_that_keeps_crashing_opens_nothing(
    guest: Guest, world: World, fleet: Fleet, token: Credential
) -> None:
    """Its tenant's connections end with it, and what comes meanwhile is judged by the next."""
    for _ in range(5):
        relayed = guest.connect(world.a.address, 7000)
        assert relayed.echoes()
        world.forget()
        for proxy in fleet.processes(PROXY):
            with process_may_end():
                os.kill(proxy.pid, signal.SIGKILL)
        guest.connect(world.b.address, 7000, udp=True).send(b"leak")
        wait_until(lambda ended=relayed: not ended.echoes(timeout=1), "its connection to end")
        assert_all_is_as_before(guest, world, token)


def test_the_log_waits_for_a_dead_governor(guest: Guest, fleet: Fleet, token: Credential) -> None:
    fleet.kill("governor")
    assert guest.reaches("https://a.test/private/meanwhile", headers=token.bearer)
    fleet.up()
    assert guest.logged(path="/private/meanwhile").count == 1


FARTHER = ["postgres", "nats", "api-gateway", "snapshot-store", "template-builder"]


@pytest.mark.parametrize(
    "service",
    ["host-worker-1", "host-helper-1", "scheduler"]
    + [pytest.param(name, marks=pytest.mark.full) for name in FARTHER],
)
def test_rules_hold_through_a_restart(
    guest: Guest, world: World, fleet: Fleet, token: Credential, service: str
) -> None:
    fleet.restart(service, signal.SIGQUIT if service == "postgres" else signal.SIGKILL)
    assert_all_is_as_before(guest, world, token)


def test_a_company_proxy_carries_what_policy_allows(
    guest: Guest, world: World, fleet: Fleet, token: Credential
) -> None:
    def restart_with(settings: dict[str, str]) -> None:
        fleet.configure("egress-gateway", json.dumps(world.gateway_settings | settings))
        fleet.restart(GATEWAY, signal.SIGTERM)

    restart_with({"upstream.proxy": world.tunnel.url, "upstream.proxy_exceptions": "b.test"})
    try:
        world.forget()
        assert_all_is_as_before(guest, world, token)
        guest.allow("a.test:5432", "b.test", "private.test")
        assert guest.connect("a.test", 5432).echoes()
        assert guest.reaches("https://b.test/")
        assert guest.request("http://private.test/").status == 403
        assert set(world.a.peers) == {world.tunnel.address}
        assert world.b.peers == [world.host.address]
        assert {target.rpartition(":")[2] for target in world.tunnel.targets} == {"443", "5432"}
        assert world.tunnel.password not in fleet.log(GATEWAY)
    finally:
        restart_with({})


@pytest.mark.full
def test_egress_closes_when_the_hosts_lease_ends(world: World) -> None:
    with Fleet("--pool-size=0") as fleet:
        fleet.configure("scheduler", "host.lease: 8s")
        fleet.configure("egress-gateway", json.dumps(world.gateway_settings))
        with Guest(fleet.up(), world) as guest:
            guest.allow(world.a.address)
            relayed = guest.connect(world.a.address, 7000)
            assert relayed.echoes()
            fleet.kill("nats")  # It carries the heartbeats, and the API works without it.
            try:
                wait_until(lambda: not relayed.echoes(), "the end of the lease", timeout=30)
                assert_nothing_gets_out(guest, world)
            finally:
                fleet.up()
            wait_until(lambda: guest.reaches(f"http://{world.a.address}/"), "traffic")
