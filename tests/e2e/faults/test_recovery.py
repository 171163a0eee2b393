"""Crashes and outages. The fleet has no warm pool, so its VMs and its sandboxes must match."""

import contextlib
import os
import signal
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

import pytest

from harness import Fleet, wait_until
from harness.footprint import footprint, settled_footprint
from harness.holding import frozen
from harness.ports import PAGE, WEB_PORT, fetch_page, start_web_server
from paddock import (
    AbortedError,
    Client,
    Event,
    NoCapacityError,
    Sandbox,
    SandboxInfo,
    SandboxNotRunningError,
    UnavailableError,
)

WORKER = "host-worker-1"


@pytest.fixture(scope="module")
def own_fleet() -> Iterator[Fleet]:
    with Fleet("--pool-size=0") as fleet:
        fleet.up()
        # The first create boots the template.
        Sandbox.create(client=Client(fleet.url, fleet.api_key)).delete()
        yield fleet


@pytest.fixture
def client(own_fleet: Fleet) -> Iterator[Client]:
    """Afterwards it deletes every sandbox, which must leave no VM and no memory counted as used."""
    own_fleet.up()
    client = Client(own_fleet.url, own_fleet.api_key, retry_for=120)
    yield client
    for info in client.sandboxes.list():
        Sandbox(info.id, client=client).delete()
    wait_until(lambda: not own_fleet.vmm_pids(), "every VM to end")
    assert [(host.sandbox_count, host.memory_used_mib) for host in client.hosts.list()] == [(0, 0)]


def create(client: Client) -> Sandbox:
    """Ephemeral, because a host's first snapshot runs a VM of its own for a moment."""
    return Sandbox.create(ephemeral=True, on_timeout="delete", client=client)


def await_state(client: Client, state: str) -> SandboxInfo:
    return wait_until(lambda: next(client.sandboxes.list(states=[state]), None), f"one {state}")


def events_of(events: Iterator[Event], sandbox_id: str) -> Iterator[Event]:
    """Those of the test before may still have been on their way when the watch began."""
    return (event for event in events if event.sandbox.id == sandbox_id)


def cut_create_short(fleet: Fleet, client: Client, *, kill_worker: bool = False) -> str:
    """Kills the scheduler after it has recorded a create, and before the worker has answered."""
    pids = [fleet.pid("scheduler"), fleet.pid(WORKER)]
    once = Client(fleet.url, fleet.api_key, retry_for=0)
    with ThreadPoolExecutor() as pool, frozen(fleet.pid(WORKER)):
        call = pool.submit(Sandbox.create, **cut_request(), client=once)
        starting = await_state(client, "starting")
        for pid in pids if kill_worker else pids[:1]:
            os.kill(pid, signal.SIGKILL)
        assert isinstance(call.exception(), UnavailableError)
        assert not fleet.vmm_pids()
    fleet.up()
    return starting.id


def cut_request() -> dict[str, Any]:
    return {"env": {"MARK": "kept"}, "idempotency_key": os.environ["PYTEST_CURRENT_TEST"]}


@pytest.mark.parametrize("kill_worker", [False, pytest.param(True, marks=pytest.mark.full)])
def test_a_retry_after_sigkill_in_mid_create_gives_one_vm(
    own_fleet: Fleet, client: Client, kill_worker: bool
) -> None:
    with client.sandboxes.events() as events:
        first_id = cut_create_short(own_fleet, client, kill_worker=kill_worker)
        sandbox = Sandbox.create(**cut_request(), client=client)
        assert sandbox.id == first_id
        assert sandbox.run("echo $MARK").stdout == "kept\n"
        assert [info.id for info in client.sandboxes.list()] == [first_id]
        assert len(own_fleet.vmm_pids()) == 1
        sandbox.delete()
        assert [event.type for event in islice(events_of(events, first_id), 3)] == [
            "created",
            "started",
            "deleted",
        ]


def test_the_reconciler_finishes_a_create_that_nobody_retries(
    own_fleet: Fleet, client: Client
) -> None:
    first_id = cut_create_short(own_fleet, client, kill_worker=True)
    assert await_state(client, "running").id == first_id
    assert Sandbox(first_id, client=client).run("echo $MARK").stdout == "kept\n"
    assert len(own_fleet.vmm_pids()) == 1


@pytest.mark.concurrent
def test_racing_creates_never_overfill_a_host(own_fleet: Fleet, client: Client) -> None:
    over_half = next(client.hosts.list()).total_memory_mib // 2 + 1
    with ThreadPoolExecutor(8) as pool, frozen(own_fleet.pid(WORKER)):
        calls = {pool.submit(Sandbox.create, memory_mib=over_half, client=client) for _ in range(8)}
        while len(calls) > 1:
            refused, calls = wait(calls, return_when=FIRST_COMPLETED)
            assert all(isinstance(call.exception(), NoCapacityError) for call in refused)
        (winner,) = client.sandboxes.list(states=["starting"])
        deletion = pool.submit(Sandbox(winner.id, client=client).delete)
        assert isinstance(calls.pop().exception(), AbortedError)
        own_fleet.kill(WORKER)  # before it can boot so large a VM
        deletion.result()
    own_fleet.up()


def test_a_killed_vmm_fails_only_its_own_sandbox(own_fleet: Fleet, client: Client) -> None:
    victim = create(client)
    (vmm,) = own_fleet.vmm_pids()
    neighbour = create(client)
    with client.sandboxes.events(sandbox_id=victim.id) as events:
        os.kill(vmm, signal.SIGKILL)
        event = next(event for event in events if event.type == "failed")
    assert event.detail
    assert (victim.info().state, victim.info().failure) == ("failed", event.detail)
    with pytest.raises(SandboxNotRunningError, match="has failed"):
        victim.run("true")
    with pytest.raises(SandboxNotRunningError, match="has failed"):
        Sandbox.connect(victim.id, client=client)
    assert neighbour.run("echo alive").stdout == "alive\n"

    neighbour.set_timeout(0)
    wait_until(lambda: not own_fleet.vmm_pids(), "the expired sandbox's VM to end")


@pytest.mark.parametrize("count", [3, pytest.param(10, marks=pytest.mark.full)])
def test_sandboxes_outlive_a_killed_worker(own_fleet: Fleet, client: Client, count: int) -> None:
    doomed, *sandboxes = (create(client) for _ in range(count + 1))
    for sandbox in sandboxes:
        sandbox.files.write("/dev/shm/id", sandbox.id)
    vmms = own_fleet.vmm_pids()
    own_fleet.kill(WORKER)
    doomed.delete()
    own_fleet.up()
    for sandbox in sandboxes:
        assert sandbox.run("cat /dev/shm/id").stdout == sandbox.id
    wait_until(lambda: len(own_fleet.vmm_pids()) == count, "the deleted sandbox's VM to end")
    assert own_fleet.vmm_pids() < vmms


@pytest.mark.full
def test_a_templates_boot_that_hangs_starts_over(own_fleet: Fleet, client: Client) -> None:
    def booting() -> set[int]:
        return own_fleet.vmm_pids() if any(own_fleet.host_dir().glob("started/*")) else set()

    with ThreadPoolExecutor() as pool:
        call = pool.submit(Sandbox.create, memory_mib=384, ephemeral=True, client=client)
        (vmm,) = wait_until(booting, "the boot of a new shape")
        os.kill(vmm, signal.SIGSTOP)
        assert call.result().run("echo alive").stdout == "alive\n"
    assert "has stalled, so it starts over" in own_fleet.log(WORKER)


@pytest.mark.full
def test_each_service_restarts_in_turn(own_fleet: Fleet, client: Client) -> None:
    """egress/test_outages.py has the rules of egress."""
    sandbox = create(client)
    start_web_server(sandbox)
    link = sandbox.ports.url(WEB_PORT)
    vmms = own_fleet.vmm_pids()
    gentle = {"scheduler": signal.SIGTERM, WORKER: signal.SIGTERM}
    # No checkpoint, so it recovers as after a crash.
    signals = {**gentle, "postgres": signal.SIGQUIT}
    names = [service["name"] for service in own_fleet.status()["services"]]
    restarts = [(name, signals.get(name, signal.SIGKILL)) for name in names]
    with client.sandboxes.events(sandbox_id=sandbox.id) as events:
        changes = (event for event in events if event.type == "timeout_changed")
        for service, signal_number in restarts:
            own_fleet.restart(service, signal_number)
            assert sandbox.run(f"echo {service}").stdout == f"{service}\n"
            assert fetch_page(link) == PAGE, service
            deadline = sandbox.set_timeout(3600).expire_time
            assert next(changes).sandbox.expire_time == deadline, service
            create(client).delete()
            assert own_fleet.vmm_pids() == vmms, service


def test_events_wait_in_postgres_while_nats_is_down(own_fleet: Fleet, client: Client) -> None:
    sandbox = create(client)
    with client.sandboxes.events(sandbox_id=sandbox.id) as events:
        own_fleet.kill("nats")
        deadlines = [sandbox.set_timeout(3600).expire_time for _ in range(3)]
        assert sandbox.run("echo alive").stdout == "alive\n"
        own_fleet.up()
        changes = (event for event in events if event.type == "timeout_changed")
        assert [event.sandbox.expire_time for event in islice(changes, 3)] == deadlines


@pytest.mark.full
def test_a_sandbox_comes_back_after_its_host_has_rebooted(own_fleet: Fleet, client: Client) -> None:
    sandbox = Sandbox.create(client=client)
    sandbox.files.write("/dev/shm/mark", "saved")
    saved = sandbox.snapshot()
    with client.sandboxes.events(sandbox_id=sandbox.id) as events:
        vmm = own_fleet.vmm_of(sandbox.id)
        own_fleet.kill(WORKER)
        os.kill(vmm.pid, signal.SIGKILL)
        wait_until(lambda: not vmm.lives, "the VM to end")
        own_fleet.up()
        lost = next(event for event in events if event.type in ("paused", "failed"))
        assert (lost.detail, next(events).type) == ("host_lost", "recovered")
    assert sandbox.files.read_text("/dev/shm/mark") == "saved"
    recovery = sandbox.info().recovery
    assert recovery and recovery.state_time >= saved.create_time


@pytest.mark.full
@pytest.mark.timeout(3600)
def test_500_lifecycles_leave_nothing_behind(own_fleet: Fleet, client: Client) -> None:
    def live(number: int) -> None:
        sandbox = Sandbox.create(client=client)
        assert sandbox.run(f"echo {number} | tee file").stdout == f"{number}\n"
        if number % 10 == 0:
            sandbox.pause()
            sandbox.resume()
        sandbox.delete(purge=True)

    # What is made on first use, such as connections and the base's upload, is no leak.
    for number in range(20):
        live(number)
    before = settled_footprint(own_fleet)
    for number in range(500):
        live(number)
    with contextlib.suppress(AssertionError):
        wait_until(lambda: not footprint(own_fleet).beyond(before), "the fleet to tidy up")
    assert footprint(own_fleet).beyond(before) == {}


@pytest.mark.full
def test_old_rows_are_purged(own_fleet: Fleet, client: Client) -> None:
    kept, deleted = create(client), create(client)
    deleted.delete()
    own_fleet.sql("UPDATE sandboxes SET update_time = update_time - interval '26 hours'")
    own_fleet.sql("UPDATE idempotency_keys SET expire_time = now()")
    rows = f"""SELECT id FROM sandboxes WHERE id IN ('{kept.id}', '{deleted.id}')
               UNION ALL SELECT 'key' FROM idempotency_keys"""
    wait_until(lambda: own_fleet.sql(rows) == kept.id, "the purge")
