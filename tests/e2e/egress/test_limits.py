"""One sandbox cannot starve another, and one tenant's proxy is not another's."""

import pwd

from harness import Fleet, wait_until
from harness.guest import Guest
from harness.output import output_of
from harness.probe import Connection, GuestError, Probe
from harness.processes import unprivileged_uid
from harness.world import World
from paddock import EgressLimits, Grant, Sandbox


def echoing(probe: Probe) -> Connection | None:
    try:
        connection = probe.connect("a.test", 5432)
    except GuestError:
        return None
    return connection if connection.echoes() else None


def test_connections_are_limited_for_each_sandbox(guest: Guest) -> None:
    guest.grant(Grant(limits=EgressLimits(connections=4)))
    guest.allow("a.test:5432")
    held = [connection for _ in range(6) if (connection := echoing(guest))]
    assert len(held) == 4
    with Sandbox.create(allow="a.test:5432", client=guest.client) as neighbour:
        assert echoing(Probe(neighbour))
    assert "connections" in guest.logged(port=5432, verdict="failed").detail
    held[0].close()
    wait_until(lambda: echoing(guest), "room for a connection")


def test_new_connections_are_limited_in_rate(guest: Guest, world: World) -> None:
    guest.grant(Grant(limits=EgressLimits(connections_per_second=2)))
    guest.allow(world.a.address)
    burst = f"for i in {{1..40}}; do echo >/dev/tcp/{world.a.address}/7000; done; echo $SECONDS"
    seconds = int(guest.sandbox.run(["bash", "-c", burst]).stdout)
    wait_until(lambda: world.a.peers, "a connection")
    assert len(world.a.peers) <= 2 * (seconds + 4)


def test_bandwidth_is_limited_each_way(guest: Guest, world: World) -> None:
    rate = 200_000
    guest.grant(Grant(limits=EgressLimits(bytes_per_second=rate)))
    guest.allow("a.test", world.b.address)
    guest.sandbox.files.write("/tmp/upload", bytes(3 * rate))
    curl = "-sSf -o /dev/null -w '%{time_total} '"
    download = f"{curl} http://a.test/bytes?size={3 * rate}"
    upload = f"{curl} --data-binary @/tmp/upload http://{world.b.address}/"
    times = output_of(guest.sandbox, f"curl {download} --next {upload}").split()
    # A second's worth may go at once.
    assert [float(each) > 1.5 for each in times] == [True, True], times


def test_each_tenant_has_a_proxy_with_its_own_uid_and_no_privilege(
    guest: Guest, fleet: Fleet, world: World
) -> None:
    with Guest(fleet, world) as other:
        for each in (guest, other):
            each.allow("a.test")
            assert each.reaches("http://a.test/")
        proxies = fleet.processes("paddock-egress-proxy")
        uids = {unprivileged_uid(proxy) for proxy in proxies}
    assert len(uids) == len(proxies) >= 2
    assert not uids & {account.pw_uid for account in pwd.getpwall()}
