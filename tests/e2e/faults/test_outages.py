"""What keeps working while a part of the control plane is away.

PADDOCK_OUTAGE_SECONDS sets how long the long outages last.
"""

import contextlib
import os
import signal
import time
from collections.abc import Iterator

import pytest

from harness import Fleet, wait_until
from harness.cluster import Cluster
from harness.monitored import await_standby
from harness.ports import PAGE, WEB_PORT, fetch_page, start_web_server
from harness.world import World
from paddock import Client, Sandbox, SandboxNotRunningError, UnavailableError

KEY_CACHE_SECONDS = 5
LEASE_SECONDS = 20
GATEWAYS = ("api-gateway", "api-gateway-2")


class Busy:
    """A sandbox with a command that stays open, and a server behind a URL."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        start_web_server(sandbox)
        self._link = sandbox.ports.url(WEB_PORT)
        self._cat = sandbox.start(["cat"], open_stdin=True)
        self._echoes = self._cat.output()

    def assert_works(self) -> None:
        self._cat.write(b"x")
        assert next(self._echoes).data == b"x"
        assert self.sandbox.run("echo new").stdout == "new\n"
        assert fetch_page(self._link) == PAGE


def test_commands_and_ports_need_no_scheduler(fleet: Fleet) -> None:
    tenant = fleet.new_tenant()
    with Client(fleet.url, tenant.api_key) as client, Sandbox.create(client=client) as sandbox:
        busy = Busy(sandbox)
        busy.assert_works()
        fleet.kill("scheduler")
        try:
            end = time.monotonic() + KEY_CACHE_SECONDS
            wait_until(lambda: busy.assert_works() or time.monotonic() > end, "the key to be old")
            busy.assert_works()
            impatient = Client(fleet.url, tenant.api_key, retry_for=0)
            with impatient, pytest.raises(UnavailableError):
                Sandbox(sandbox.id, client=impatient).info()
        finally:
            fleet.up()


@pytest.fixture(scope="module")
def cluster(world: World) -> Iterator[Cluster]:
    with Cluster("--replicas=2", hosts=2, world=world) as made:
        made.fleet.configure("scheduler", f"host.lease: {LEASE_SECONDS}s")
        made.fleet.configure("api-gateway", "monitor.listen: 127.0.0.1:0")
        yield made.up()


@pytest.fixture
def client(cluster: Cluster) -> Iterator[Client]:
    with Client(cluster.fleet.url, cluster.fleet.api_key, retry_for=120) as operator:
        wait_until(lambda: all(host.ready for host in operator.hosts.list()), "every host")
        yield operator


def outage_seconds() -> float:
    return float(os.environ.get("PADDOCK_OUTAGE_SECONDS", 2 * LEASE_SECONDS))


def assert_never_given_up(sandbox: Sandbox, client: Client) -> None:
    """A recovery could begin until each host has been heard again."""
    since = time.time()

    def all_are_heard() -> bool:
        return all(host.heartbeat_time.timestamp() > since for host in client.hosts.list())

    wait_until(all_are_heard, "every host's heartbeat")
    assert (sandbox.info().state, sandbox.info().generation) == ("running", 1)


@pytest.mark.full
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("services", ["scheduler scheduler-2", "postgres", "nats"])
def test_a_long_outage_loses_no_sandbox(cluster: Cluster, client: Client, services: str) -> None:
    """Each page is fetched on a new connection, which may reach either gateway."""
    fleet = cluster.fleet
    for gateway in GATEWAYS:
        await_standby(fleet, gateway)
    with Sandbox.create(client=client) as sandbox, Sandbox.create(client=client) as unused:
        busy = Busy(sandbox)
        sandbox.snapshot()
        for gateway in GATEWAYS:
            await_standby(fleet, gateway)
        try:
            for name in services.split():
                fleet.kill(name, signal.SIGQUIT if name == "postgres" else signal.SIGKILL)
            end, rounds = time.monotonic() + outage_seconds(), 0
            while time.monotonic() < end:
                busy.assert_works()
                rounds += 1
                time.sleep(2)
            assert unused.run("echo first").stdout == "first\n"
        finally:
            fleet.up()
        print(f"{rounds} rounds of an open command, a new one and a page in {outage_seconds()} s")
        assert_never_given_up(sandbox, client)
        assert_never_given_up(unused, client)
        busy.assert_works()
        sandbox.pause()


@pytest.mark.full
def test_a_control_plane_that_is_cut_off_gives_no_host_up(cluster: Cluster, client: Client) -> None:
    with Sandbox.create(client=client) as sandbox:
        sandbox.snapshot()
        sandbox.files.write("/dev/shm/mark", "kept")
        for host in cluster.hosts:
            host.cut()
        time.sleep(2 * LEASE_SECONDS)
        for host in cluster.hosts:
            host.heal()
        assert_never_given_up(sandbox, client)
        assert sandbox.files.read_text("/dev/shm/mark") == "kept"
    assert "most hosts are silent" in cluster.fleet.log("scheduler")


@pytest.mark.full
def test_each_replica_in_turn_can_die(cluster: Cluster, client: Client) -> None:
    names = ("api-gateway", "scheduler", "snapshot-store", "credential-broker", "governor")
    with Sandbox.create(client=client) as sandbox:
        for suffix in ("", "-2"):
            for name in names:
                cluster.fleet.kill(name + suffix)
            sandbox.files.write("/dev/shm/mark", f"kept{suffix}")
            sandbox.pause()
            for host in client.hosts.list():
                client.hosts.clear_cache(host.id)
            sandbox.resume()
            assert sandbox.run("cat /dev/shm/mark").stdout == f"kept{suffix}"
            cluster.fleet.up()


@pytest.mark.full
def test_a_lost_hosts_sandboxes_come_back_or_fail(cluster: Cluster, client: Client) -> None:
    lost, spare = cluster.hosts
    with contextlib.ExitStack() as stack:
        cluster.fleet.cli("host", "cordon", spare.id)
        sandbox = stack.enter_context(Sandbox.create(client=client))
        unwilling = stack.enter_context(Sandbox.create(fail_on_host_loss=True, client=client))
        cluster.fleet.cli("host", "uncordon", spare.id)
        sandbox.files.write("/dev/shm/mark", "saved")
        saved = sandbox.snapshot()
        unwilling.snapshot()
        sandbox.files.write("/dev/shm/mark", "lost")
        waiting = sandbox.start(["cat"], open_stdin=True)
        events = stack.enter_context(client.sandboxes.events(sandbox_id=sandbox.id))
        lost.cut()
        stack.callback(lost.heal)

        recovered = next(event for event in events if event.type == "recovered")
        recovery = recovered.sandbox.recovery
        assert recovery and (recovery.host_id, recovery.state_time) == (lost.id, saved.create_time)
        assert recovery.lost_time.total_seconds() > LEASE_SECONDS / 2
        assert recovered.sandbox.host_id == spare.id
        assert sandbox.run("cat /dev/shm/mark").stdout == "saved"
        with pytest.raises(SandboxNotRunningError, match="lost its host"):
            waiting.wait()
        assert "asked not to be recovered" in wait_until(
            lambda: unwilling.info().failure, "failure"
        )
        assert f"with host {lost.id}" in cluster.fleet.cli("sandbox", "show", sandbox.id).stdout
    wait_until(lambda: not lost.vmm_pids(), "the host to stop the superseded VMs")
