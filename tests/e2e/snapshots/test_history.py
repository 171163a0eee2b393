"""Sandboxes' histories: retention, time travel, purging, and faults of the store and of hosts."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harness import Fleet, wait_until
from harness.hosts import lose_host
from harness.logger import log, start_logger
from harness.packs import packs_of
from harness.rpc import Rpc
from paddock import Client, PaddockError, Sandbox, Snapshot, UnavailableError

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
TIERS = ((MINUTE, HOUR), (HOUR, DAY), (6 * HOUR, 7 * DAY))
EPOCH = datetime.fromtimestamp(0, UTC)


@pytest.fixture(scope="module")
def two_hosts() -> Iterator[Fleet]:
    with Fleet("--hosts=2", "--pool-size=0") as fleet:
        fleet.configure("scheduler", f"clock: {{offset_file: {fleet.scratch}/offset}}")
        yield fleet.up()


@pytest.fixture
def tenant_key(two_hosts: Fleet) -> Iterator[str]:
    """A tenant for each test, so that one's damage and packs are not another's."""
    tenant = two_hosts.new_tenant("admin")
    yield tenant.api_key
    Client(two_hosts.url, two_hosts.api_key).tenants.delete(tenant.id)
    wait_until(lambda: not two_hosts.vmm_pids(), "the tenant's VMs to end")


@pytest.fixture
def client(two_hosts: Fleet, tenant_key: str) -> Client:
    return Client(two_hosts.url, tenant_key, retry_for=0)


def marked(client: Client, mark: str = "kept") -> Sandbox:
    sandbox = Sandbox.create(ephemeral=True, env={"NAME": "inherited"}, client=client)
    sandbox.files.write("/dev/shm/mark", mark)
    return sandbox


def mark_of(sandbox: Sandbox) -> str:
    return sandbox.run("cat /dev/shm/mark", check=True).stdout


def copies_on_hosts(fleet: Fleet, snapshot_id: str) -> list[Path]:
    return list((fleet.state_dir / "hosts").rglob(f"*{snapshot_id}*"))


def promised(taken: list[Snapshot], now: datetime) -> set[str]:
    kept = set()
    for interval, keep_for in TIERS:
        last = {(each.create_time - EPOCH) // interval: each for each in taken}
        kept |= {each.id for each in last.values() if now - each.create_time < keep_for}
    return kept


def test_eight_days_leave_the_promised_snapshots(two_hosts: Fleet, client: Client) -> None:
    sandbox = Sandbox.create(client=client)
    taken: dict[Snapshot, int] = {}
    offset = timedelta()
    for step, leap in enumerate([8 * MINUTE, 30 * HOUR, 80 * HOUR, 70 * HOUR] + [7 * HOUR] * 2):
        sandbox.files.write("/dev/shm/mark", str(step))
        offset += leap
        since = datetime.now(UTC) + offset
        (two_hosts.scratch / "next").write_text(f"{offset.total_seconds():.0f}\n")
        (two_hosts.scratch / "next").replace(two_hosts.scratch / "offset")
        wait_until(
            lambda: any(each.create_time >= since for each in sandbox.snapshots()),  # noqa: B023
            "a rolling snapshot",
            timeout=300,
        )
        taken |= {each: step for each in reversed(sandbox.snapshots()) if each not in taken}
    assert offset > 8 * DAY
    sandbox.delete()

    expected = promised(list(taken), datetime.now(UTC) + offset)
    assert 1 < len(expected) < len(taken)
    wait_until(lambda: {each.id for each in sandbox.snapshots()} == expected, "the rest to expire")
    *_, oldest = sandbox.snapshots()
    (child,) = sandbox.fork(at=oldest.create_time)
    assert mark_of(child) == str(taken[oldest])
    with pytest.raises(PaddockError, match=f"are from {oldest.create_time:%FT%T.%f}Z to "):
        sandbox.fork(at=oldest.create_time - MINUTE)

    stored = f"SELECT id FROM snapshots WHERE root IS NOT NULL AND id = '{next(iter(taken)).id}'"
    wait_until(lambda: not two_hosts.sql(stored, "store"), "the store to drop the first")


def test_idle_and_timeout_pause(client: Client) -> None:
    with client.sandboxes.events() as events:
        pauses = (event for event in events if event.type == "paused")
        idle = Sandbox.create(idle_timeout=1, client=client)
        assert next(pauses).detail == "idle"
        assert idle.info().state == "paused"
        timed = marked(client)
        timed.set_timeout(0)
        assert next(pauses).detail == "timeout"
    assert timed.info().expire_time is None
    assert timed.resume(timeout=HOUR).expire_time
    assert mark_of(timed) == "kept"


def test_purge_erases_history_and_spares_what_was_kept(two_hosts: Fleet, client: Client) -> None:
    sandbox = marked(client)
    sandbox.pause()
    (pause,) = sandbox.snapshots()
    with pytest.raises(PaddockError, match="is paused in"):
        client.snapshots.delete(pause)
    kept = sandbox.snapshot("my_template")
    sandbox.delete(purge=True)
    assert sandbox.snapshots() == [kept]

    child = Sandbox.create("my_template", ephemeral=True, client=client)
    client.snapshots.delete(kept)
    assert child.run("cat /dev/shm/mark; echo $NAME").stdout == "keptinherited\n"
    child.pause()
    (last,) = child.snapshots()
    assert copies_on_hosts(two_hosts, last.id)
    packs = packs_of(two_hosts, client)
    assert packs and all(pack.exists() for pack in packs)

    client.tenants.update(purge_on_delete=True)
    child.delete()
    assert not list(client.snapshots.list())
    assert not any(pack.exists() for pack in packs)
    assert not copies_on_hosts(two_hosts, pause.id) + copies_on_hosts(two_hosts, last.id)


def test_snapshots_are_private_and_calls_can_be_repeated(
    two_hosts: Fleet, client: Client, tenant_key: str
) -> None:
    owner, stranger = Rpc(two_hosts.url, tenant_key), Rpc(two_hosts.url, two_hosts.api_key)
    sandbox = marked(client)
    for method in ("CreateSnapshot", "ForkSandbox", "PauseSandbox", "ResumeSandbox"):
        first = owner(method, sandbox_id=sandbox.id, idempotency_key=method)
        assert owner(method, sandbox_id=sandbox.id, idempotency_key=method) == first
    assert [each.kind for each in sandbox.snapshots()] == ["pause", "fork", "manual"]
    assert len(list(client.sandboxes.list())) == 2

    snapshot = sandbox.snapshots()[-1].id
    for method in ("GetSnapshot", "DeleteSnapshot"):
        assert stranger.refusal(method, snapshot=snapshot).startswith("NOT_FOUND SNAPSHOT_NOT")
    assert stranger.refusal("CreateSandbox", template=snapshot).startswith("NOT_FOUND TEMPLATE")
    for info in client.sandboxes.list():  # or the other host would have to boot the template
        Sandbox(info.id, client=client).delete()
    theirs = stranger("CreateSandbox").sandbox.id
    for method in ("ForkSandbox", "RollbackSandbox"):
        refusal = stranger.refusal(method, sandbox_id=theirs, point={"snapshot": snapshot})
        assert refusal.startswith("NOT_FOUND SNAPSHOT_NOT_FOUND")
    stranger("DeleteSandbox", sandbox_id=theirs)
    assert not stranger("ListSnapshots").snapshots


@contextlib.contextmanager
def mounted(kind: str, options: str, point: Path) -> Iterator[None]:
    subprocess.run(["mount", "-t", kind, "-o", options, kind, point], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", point], check=True)


@contextlib.contextmanager
def full(folder: Path, scratch: Path) -> Iterator[None]:
    """Its files stay readable, and there is room for no more."""
    with mounted("tmpfs", "size=16k", scratch):
        for name in ("upper", "work"):
            (scratch / name).mkdir()
        shutil.chown(scratch / "upper", folder.owner())
        layers = f"lowerdir={folder},upperdir={scratch}/upper,workdir={scratch}/work"
        with mounted("overlay", layers, folder):
            yield


def test_a_full_or_unreachable_store_fails_the_pause_alone(
    two_hosts: Fleet, client: Client, tenant_key: str, tmp_path: Path
) -> None:
    sandbox = marked(client)
    with full(two_hosts.state_dir / "store", tmp_path), pytest.raises(PaddockError) as refusal:
        sandbox.pause()
    assert refusal.value.reason == "STORE_FULL"
    assert (sandbox.info().state, mark_of(sandbox)) == ("running", "kept")

    two_hosts.kill("snapshot-store")
    with pytest.raises(UnavailableError, match="cannot save sandbox"):
        sandbox.pause()
    assert (sandbox.info().state, mark_of(sandbox)) == ("running", "kept")
    assert not sandbox.snapshots()
    two_hosts.up()
    Sandbox(sandbox.id, client=Client(two_hosts.url, tenant_key)).pause()


def test_a_damaged_snapshot_is_named_and_can_be_deleted(two_hosts: Fleet, client: Client) -> None:
    operator = Client(two_hosts.url, two_hosts.api_key)
    sandbox = marked(client)
    sandbox.pause()
    packs = packs_of(two_hosts, client)
    for pack in packs:
        pack.write_bytes(bytes(pack.stat().st_size))
    two_hosts.restart("snapshot-store")
    for host in operator.hosts.list():
        operator.hosts.clear_cache(host.id)

    with pytest.raises(PaddockError) as refusal:
        sandbox.resume()
    assert refusal.value.reason == "SNAPSHOT_DAMAGED"
    assert any(pack.name in str(refusal.value) for pack in packs)
    assert sandbox.info().state == "paused"
    assert [each.snapshot_id for each in operator.snapshots.verify().damage] == [
        sandbox.snapshots()[0].id
    ]
    sandbox.delete(purge=True)
    assert not packs_of(two_hosts, client)


def test_a_paused_sandbox_and_a_volume_outlive_their_host_and_its_disk(
    two_hosts: Fleet, client: Client
) -> None:
    """The last of this file, because the fleet then has one host."""
    mounts = {"/data": client.volumes.create("data").name}
    sandbox = Sandbox.create(volumes=mounts, ephemeral=True, client=client)
    sandbox.files.write("/dev/shm/mark", "kept")
    start_logger(sandbox, "/data/log")
    assert log(sandbox, "first host") == "ok"
    lost = sandbox.pause().host_id
    lose_host(two_hosts, lost)

    assert sandbox.resume().host_id != lost
    assert mark_of(sandbox) == "kept"
    assert log(sandbox, "second host") == "ok"
    assert sandbox.files.read_text("/data/log") == "first host\nsecond host\n"
