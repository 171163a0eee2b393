"""Which host takes a sandbox, what a full one answers, and how its warm pool moves."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness import Cli, Fleet, wait_until
from harness.api import Api, curl
from paddock import Client, NoCapacityError, NoMatchingHostError, Placement, Sandbox

SETTINGS = {
    "labels": "zone=a, disk=ssd",
    "capacity.memory": "1536M",
    "overcommit.memory_percent": 134,  # room for a fourth sandbox
    "pool.extra": 2,
}


def test_a_sandbox_can_ask_for_a_runtime(cli: Cli) -> None:
    (host,) = Client().hosts.list()
    with Sandbox.create(placement=Placement(runtime=host.runtime)) as sandbox:
        assert sandbox.info().placement == Placement(runtime=host.runtime)
        assert "needs runtime" in cli("sandbox", "show", sandbox.id).stdout
    other = "qemu-kvm" if host.runtime == "firecracker" else "firecracker"
    with pytest.raises(NoMatchingHostError, match=f"the runtime {other}"):
        Sandbox.create(placement=Placement(runtime=other))
    refused = cli("sandbox", "create", "--host-label=zone=b", "--cpu-feature=avx9", check=False)
    assert "no host has the label zone=b, the CPU feature avx9" in refused.stderr


@pytest.mark.usefixtures("sandbox_id")
def test_a_refusal_for_lack_of_room_says_when_to_retry(fleet: Fleet) -> None:
    (host,) = Client().hosts.list()
    reply = Api(fleet.url, fleet.api_key).call("CreateSandbox", memoryMib=host.total_memory_mib)
    assert (reply.status, reply.headers["paddock-reason"]) == (429, ["NO_CAPACITY"])
    assert reply.headers["retry-after"] == ["1"]


@pytest.fixture(scope="module")
def small() -> Iterator[Fleet]:
    with Fleet("--pool-size=1") as own:
        own.configure("host-worker", json.dumps(SETTINGS))
        yield own.up()


@pytest.fixture
def client(small: Fleet) -> Iterator[Client]:
    with Client(small.url, small.api_key) as connected:
        yield connected


def pool_aim(client: Client) -> int:
    (host,) = client.hosts.list()
    return host.pool_size


def grow_pool(client: Client, size: int, memory_mib: int = 512) -> None:
    """Bursts of creates, until the host aims for that many warm VMs."""

    def has_grown() -> bool:
        with ThreadPoolExecutor() as threads:
            burst = [
                threads.submit(Sandbox.create, memory_mib=memory_mib, client=client)
                for _ in range(3)
            ]
        for created in burst:
            created.result().delete()
        return pool_aim(client) >= size

    wait_until(has_grown, "the pool to follow demand", timeout=300)


def test_the_pool_gives_way_and_a_full_host_refuses(small: Fleet, client: Client) -> None:
    wanted = Placement(host_labels={"zone": "a"})
    small.wait_for_pool()
    with ExitStack() as stack:
        for _ in range(4):
            last = Sandbox.create(placement=wanted, skip_pool=True, client=client)
            stack.enter_context(last)
        wait_until(lambda: not small.vmms_by_sandbox()[None], "the warm VMs to go")
        (host,) = client.hosts.list()
        assert (host.memory_used_mib, host.vcpus_used) == (2048, 4)
        assert host.labels == {"zone": "a", "disk": "ssd"}

        with pytest.raises(NoCapacityError):
            Sandbox.create(idempotency_key="again", client=client)
        headers = ("-H", f"X-API-Key: {small.api_key}", "-H", "Content-Type: application/json")
        e2b = curl(f"{small.url}/sandboxes", *headers, body=b'{"templateID": "base"}')
        assert (e2b.status, e2b.headers["retry-after"]) == (503, ["1"])
        last.delete()
        with Sandbox.create(idempotency_key="again", client=client) as retried:
            assert retried.run("echo room").stdout == "room\n"
    wait_until(lambda: small.vmms_by_sandbox()[None], "the pool to refill")


@pytest.mark.full
@pytest.mark.concurrent
def test_the_pool_follows_demand_up_and_down(small: Fleet, client: Client) -> None:
    grow_pool(client, 3, memory_mib=256)

    def is_served_warm() -> bool:
        small.wait_for_pool()
        created = Api(small.url, small.api_key).call("CreateSandbox", memoryMib=256).json
        Sandbox(created["sandbox"]["id"], client=client).delete()
        return bool(created.get("pooled"))

    wait_until(is_served_warm, "a warm VM of the new shape")

    # Longer than a burst takes on a busy machine, or the pool would shrink before it is looked at.
    small.configure("host-worker", json.dumps({**SETTINGS, "pool.cooldown": "20s"}))
    small.restart("host-worker-1")
    grow_pool(client, 2)
    wait_until(lambda: pool_aim(client) == 1, "the pool to shrink")
    assert len(small.wait_for_pool()) == 1
