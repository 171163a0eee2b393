"""Quotas through each API and under concurrency, and usage as it is exported."""

import csv
import functools
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from typing import TypeVar

import e2b
import httpx
import pytest

from harness import Fleet, Tenant, wait_until
from harness.api import Api
from harness.envd import control_plane, http_client
from harness.rpc import Rpc
from harness.world import World
from paddock import Client, QuotaExceededError, Sandbox, Usage

T = TypeVar("T")
MIB = 2**20
# A test may run across the start of a month.
SINCE = datetime.now(timezone.utc) - timedelta(hours=1)


@pytest.fixture
def tenant(fleet: Fleet) -> Iterator[Tenant]:
    with fleet.temporary_tenant("admin") as made:
        yield made


@pytest.fixture
def client(fleet: Fleet, tenant: Tenant) -> Iterator[Client]:
    with Client(fleet.url, tenant.api_key) as opened:
        yield opened


def at_once(calls: list[Callable[[], T]]) -> list[T]:
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))


@pytest.mark.concurrent
def test_of_creates_at_once_through_every_api_just_the_quota_succeeds(
    fleet: Fleet, tenant: Tenant, client: Client
) -> None:
    fleet.cli("quota", "update", tenant.name, "--sandboxes", "2", "--memory", "1G")

    def by_grpc() -> bool:
        try:
            return bool(Sandbox.create(client=client))
        except QuotaExceededError:
            return False

    def by_connect() -> bool:
        reply = Api(fleet.url, tenant.api_key).call("CreateSandbox")
        assert reply.status == 200 or reply.headers["paddock-reason"] == ["QUOTA_EXCEEDED"]
        return reply.status == 200

    def by_e2b() -> bool:
        try:
            return bool(e2b.Sandbox.create(api_key=tenant.api_key))
        except e2b.RateLimitException as error:
            assert "quota of 2 sandboxes" in str(error)
            return False

    assert sum(at_once([by_grpc, by_connect, by_e2b] * 5)) == 2
    assert not any(create() for create in (by_grpc, by_connect, by_e2b))
    assert "quota of 2 sandboxes" in tenant.cli.fails("sandbox", "create")
    shown = [line.split() for line in tenant.cli("quota", "show").stdout.splitlines()]
    assert ["sandboxes", "2", "2"] in shown and ["vcpus", "2", "none"] in shown

    fleet.cli("quota", "update", tenant.name, "--sandboxes", "none")
    assert "quota of 1024 MiB of memory" in tenant.cli.fails("sandbox", "create")
    assert len(list(client.sandboxes.list())) == client.quotas.get().use.sandboxes == 2


@pytest.mark.concurrent
def test_stored_bytes_hold_for_uploads_at_once_a_mount_and_a_pause(
    fleet: Fleet, tenant: Tenant, client: Client
) -> None:
    Client().quotas.update(tenant.id, stored_bytes=3 * MIB)
    rpc = Rpc(fleet.url, tenant.api_key)
    volumes = [rpc("CreateVolume", name=f"v{number}").volume for number in range(8)]

    def upload(volume_id: str, token: str) -> int:
        with http_client({"Authorization": f"Bearer {token}"}) as http:
            reply = http.put(f"/volumecontent/{volume_id}/file?path=/f", content=os.urandom(4096))
        return reply.status_code

    def write(volume_id: str) -> bool:
        try:
            client.volumes.get(volume_id).write("/f", os.urandom(MIB))
        except QuotaExceededError:
            return False
        return True

    fits = at_once([functools.partial(write, volume.id) for volume in volumes])
    assert (sum(fits), client.quotas.get().use.stored_bytes) == (3, 3 * MIB)
    full, empty = volumes[fits.index(True)], volumes[fits.index(False)]
    assert upload(empty.id, empty.access_token) == 429

    sandbox = Sandbox.create(client=client, volumes={"/v": empty.id}, ephemeral=True)
    append = "echo x | dd of=/v/f conv=fsync"
    assert "No space left" in sandbox.run(append).stderr
    with pytest.raises(QuotaExceededError, match=f"quota of {3 * MIB} stored bytes"):
        sandbox.pause()
    rpc("RemoveVolumeFile", volume=full.id, path=b"/f")
    assert sandbox.run(append).exit_code == 0
    Client().quotas.update(tenant.id, stored_bytes=None)
    sandbox.pause()
    assert client.quotas.get().use.stored_bytes > 2 * MIB + 2


def test_one_rate_covers_keys_and_tokens_on_every_api(fleet: Fleet, tenant: Tenant) -> None:
    volume = Rpc(fleet.url, tenant.api_key)("CreateVolume", name="v").volume
    fleet.cli("quota", "update", tenant.name, "--calls-per-second", "1")
    bearer = {"Authorization": f"Bearer {volume.access_token}"}
    with control_plane(tenant.api_key) as http:
        listing = "/paddock.v1.SandboxService/ListSandboxes"
        for ask in (
            lambda: http.get(f"/volumecontent/{volume.id}/path?path=/", headers=bearer),
            lambda: http.get("/sandboxes"),
            lambda: http.post(
                listing, json={}, headers={"Authorization": f"Bearer {tenant.api_key}"}
            ),
        ):
            wait_until(functools.partial(is_limited, ask), "the tenant's rate to be reached")
    assert control_plane().get("/sandboxes").is_success


def is_limited(ask: Callable[[], httpx.Response]) -> bool:
    reply = ask()
    return reply.status_code == 429 and "1 calls a second" in reply.text


def test_usage_follows_a_sandbox_and_outlasts_its_tenant(fleet: Fleet, world: World) -> None:
    tenant = fleet.new_tenant("admin")
    client = Client(fleet.url, tenant.api_key)
    before = time.monotonic()
    sandbox = Sandbox.create(client=client, allow="a.test")
    running = time.monotonic()
    sandbox.run(
        "head -c 100000 /dev/zero | curl -fs --data-binary @- http://a.test/echo >/dev/null"
    )
    wait_until(
        lambda: next(client.tenants.usage(since=SINCE)).egress_sent_bytes >= 100000, "egress"
    )
    least = time.monotonic() - running
    sandbox.pause()
    most = time.monotonic() - before

    def paused_usage() -> Usage | None:
        (row,) = client.tenants.usage(since=SINCE)
        return row if row.storage_mib_seconds else None

    used = wait_until(paused_usage, "the snapshot to count")
    assert least - 0.01 <= used.vcpu_seconds == used.sandbox_seconds <= most
    assert used.memory_mib_seconds == pytest.approx(512 * used.vcpu_seconds, abs=1)
    assert "operator's key" in tenant.cli.fails("tenant", "usage", "--all-tenants")

    fleet.cli("tenant", "delete", tenant.name)
    options = ("--all-tenants", "--since", SINCE.date().isoformat())
    rows = csv.DictReader(fleet.cli("tenant", "usage", *options, "--csv").stdout.splitlines())
    (row,) = (each for each in rows if each["tenant_name"] == tenant.name)
    listed = fleet.cli.json("tenant usage", *options)["usage"]
    (item,) = (each for each in listed if each["tenantId"] == tenant.id)
    assert float(row["vcpu_seconds"]) == item["vcpuSeconds"] == used.vcpu_seconds
    assert float(row["storage_mib_seconds"]) == item["storageMibSeconds"]
    assert 100000 <= int(row["egress_sent_bytes"]) < 110000
