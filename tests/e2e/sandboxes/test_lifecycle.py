"""The lifecycle of sandboxes: creates, lists, timeouts, events and idempotency."""

import re
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import islice
from typing import Any

import pytest

from harness import Fleet, Tenant, wait_until
from harness.rpc import Rpc
from paddock import Client, NoCapacityError, Sandbox, SandboxInfo, SandboxNotFoundError

HOUR = timedelta(hours=1)
ODD_TEXT = "'; DROP TABLE sandboxes; -- \" \\ % \n 雪"


@pytest.fixture
def tenant(fleet: Fleet) -> Iterator[Tenant]:
    """One for each test, whose lists and events then hold only what that test did."""
    created = fleet.new_tenant()
    yield created
    Client().tenants.delete(created.id)


@pytest.fixture
def client(tenant: Tenant) -> Client:
    return Client(api_key=tenant.api_key)


@pytest.fixture
def api(fleet: Fleet, tenant: Tenant) -> Rpc:
    return Rpc(fleet.url, tenant.api_key)


def ids(sandboxes: Iterator[SandboxInfo]) -> list[str]:
    return [sandbox.id for sandbox in sandboxes]


def test_a_life_from_create_to_delete(client: Client, api: Rpc) -> None:
    with client.sandboxes.events() as events:
        created = api(
            "CreateSandbox", env={"A": ODD_TEXT}, labels={ODD_TEXT: ODD_TEXT}, id_variables=["ME"]
        ).sandbox
        sandbox = Sandbox(created.id, client=client)
        info = sandbox.info()
        assert (info.state, info.template, info.generation) == ("running", "base", 1)
        assert (info.vcpus, info.memory_mib, info.disk_mib) == (1, 512, 10240)
        assert (info.labels, info.expire_time) == ({ODD_TEXT: ODD_TEXT}, None)
        printed = sandbox.run('printf %s "$A|$ME|$PADDOCK_SANDBOX_ID"').stdout
        assert printed == f"{ODD_TEXT}|{sandbox.id}|{sandbox.id}"
        sandbox.set_timeout(HOUR)
        sandbox.delete()
        seen = list(islice(events, 4))

    assert [(event.type, event.sandbox.state) for event in seen] == [
        ("created", "starting"),
        ("started", "running"),
        ("timeout_changed", "running"),
        ("deleted", "deleted"),
    ]
    assert seen[1].sandbox == info
    for use in (sandbox.info, sandbox.delete, lambda: sandbox.run("true")):
        with pytest.raises(SandboxNotFoundError):
            use()
    assert not ids(client.sandboxes.list())
    with client.sandboxes.events(sandbox_id=sandbox.id, cursor=seen[1].cursor) as rest:
        assert list(islice(rest, 2)) == seen[2:]


def test_lists_filter_and_page(client: Client, api: Rpc) -> None:
    labels = [{"team": "red", "job": "a"}, {"team": "red", "job": "b"}, {"team": "blue"}]
    a, b, c = (Sandbox.create(labels=each, client=client) for each in labels)

    def listed(**filters: Any) -> list[str]:
        return ids(client.sandboxes.list(**filters))

    assert listed() == listed(page_size=1) == listed(template="base") == [c.id, b.id, a.id]
    assert listed(oldest_first=True, page_size=2) == [a.id, b.id, c.id]
    assert listed(labels={"team": "red"}, page_size=1) == [b.id, a.id]
    assert listed(labels={"team": "red", "job": "a"}, states=["failed", "running"]) == [a.id]
    assert listed(created_since=b.info().create_time) == [c.id, b.id]
    assert listed(states=["failed"]) == listed(template="other") == listed(labels={"x": ""}) == []
    assert api("ListSandboxes", page_size=3).next_page_token == ""

    token = api("ListSandboxes", page_size=1).next_page_token
    c.delete()
    assert [each.id for each in api("ListSandboxes", page_token=token).sandboxes] == [b.id, a.id]
    assert "INVALID_ARGUMENT: page_token" in api.refusal("ListSandboxes", page_token="' OR true")
    assert "the limit is 1000" in api.refusal("ListSandboxes", page_size=1001)


def test_timeouts(client: Client) -> None:
    sandbox = Sandbox.create(timeout=HOUR, on_timeout="delete", client=client)

    def deadline_after_connect(min_timeout: timedelta | None) -> Any:
        return (
            Sandbox.connect(sandbox.id, min_timeout=min_timeout, client=client).info().expire_time
        )

    first = sandbox.info().expire_time
    assert first
    assert first > sandbox.info().create_time + HOUR
    assert deadline_after_connect(None) == deadline_after_connect(HOUR / 2) == first
    assert deadline_after_connect(2 * HOUR) > first + HOUR
    assert sandbox.set_timeout(None).expire_time is None
    assert deadline_after_connect(HOUR) is None

    with client.sandboxes.events(sandbox_id=sandbox.id) as events:
        deadline = sandbox.set_timeout(1).expire_time
        end = next(event for event in events if event.type == "deleted")
    assert deadline
    assert end.time >= deadline
    assert end.detail == "timeout"
    with pytest.raises(SandboxNotFoundError):
        Sandbox.connect(sandbox.id, min_timeout=HOUR, client=client)


@pytest.mark.full
def test_a_watcher_that_does_not_read_misses_nothing(client: Client, api: Rpc) -> None:
    labels = {f"label-{number}": "x" * 4000 for number in range(8)}
    sandbox = Sandbox.create(labels=labels, client=client)
    with client.sandboxes.events() as stalled, client.sandboxes.events() as reading:
        deadlines = [sandbox.set_timeout(HOUR).expire_time for _ in range(300)]
        for events in (reading, stalled):
            changes = (event for event in events if event.type == "timeout_changed")
            assert [event.sandbox.expire_time for event in islice(changes, 300)] == deadlines
    assert api.refusal("WatchEvents", cursor="yesterday").startswith("INVALID_ARGUMENT")
    assert api.refusal("WatchEvents", cursor="1.999999999").startswith("OUT_OF_RANGE")
    assert api.refusal("WatchEvents", sandbox_id="*").startswith("NOT_FOUND")


def test_a_repeat_gets_the_first_result(client: Client, api: Rpc) -> None:
    def twice(method: str, **fields: Any) -> Any:
        first = api(method, idempotency_key=method, **fields)
        assert api(method, idempotency_key=method, **fields) == first
        return first

    created = twice("CreateSandbox", timeout=HOUR)
    sandbox_id = created.sandbox.id
    twice("SetSandboxTimeout", sandbox_id=sandbox_id, timeout=2 * HOUR)
    connected = twice("ConnectSandbox", sandbox_id=sandbox_id, min_timeout=3 * HOUR)
    assert connected.access_token == created.access_token
    assert api("GetSandbox", sandbox_id=sandbox_id).sandbox == connected.sandbox
    for method, fields in (("CreateSandbox", {}), ("DeleteSandbox", {"sandbox_id": sandbox_id})):
        refusal = api.refusal(method, idempotency_key="CreateSandbox", **fields)
        assert refusal.startswith("INVALID_ARGUMENT IDEMPOTENCY_KEY_REUSED")
    assert "255 bytes" in api.refusal("CreateSandbox", idempotency_key="k" * 256)

    twice("DeleteSandbox", sandbox_id=sandbox_id)
    assert api("CreateSandbox", idempotency_key="CreateSandbox", timeout=HOUR) == created
    assert not ids(client.sandboxes.list())


def test_a_bad_create_says_why_and_leaves_nothing(client: Client, api: Rpc) -> None:
    host = next(Client().hosts.list())
    cases: list[tuple[dict[str, Any], str]] = [
        ({"template": "bsae"}, "NOT_FOUND TEMPLATE_NOT_FOUND: .*'bsae'.* have: base"),
        ({"template": "../base"}, "NOT_FOUND TEMPLATE_NOT_FOUND"),
        ({"vcpus": {"value": 0}}, "INVALID_ARGUMENT: vcpus is 0, but must be at least 1"),
        ({"vcpus": {"value": host.max_sandbox_vcpus + 1}}, "INVALID_ARGUMENT SHAPE_TOO_LARGE"),
        ({"memory_mib": {"value": host.total_memory_mib + 1}}, "INVALID_ARGUMENT SHAPE_TOO_LARGE"),
        ({"memory_mib": {"value": 64}}, "INVALID_ARGUMENT: .*at least 128"),
        ({"disk_mib": {"value": 1}}, "INVALID_ARGUMENT: .*ask for at least"),
        ({"env": {"A=B": ""}}, "INVALID_ARGUMENT: .*'A=B'"),
        ({"labels": {"big": "x" * 5000}}, "INVALID_ARGUMENT: .*the limit is 4096"),
        ({"timeout": -HOUR}, "INVALID_ARGUMENT: a timeout must be"),
    ]
    with client.sandboxes.events() as events:
        for fields, pattern in cases:
            assert re.match(pattern, api.refusal("CreateSandbox", idempotency_key="k", **fields))
        assert not ids(client.sandboxes.list())
        good = api("CreateSandbox", idempotency_key="k").sandbox
        assert next(events).sandbox.id == good.id


@pytest.mark.concurrent
def test_creates_at_once_with_retries_map_one_to_one(client: Client) -> None:
    check_one_to_one(client, 4)


@pytest.mark.full
@pytest.mark.timeout(1800)
@pytest.mark.concurrent
def test_a_hundred_creates_at_once_on_a_pool_of_ten() -> None:
    with Fleet("--pool-size=10") as fleet:
        fleet.up().wait_for_pool()
        check_one_to_one(Client(fleet.url, fleet.api_key, call_timeout=900), 100)
        wait_until(lambda: len(fleet.vmm_pids()) == 10, "only the pool's VMs to be left")


def check_one_to_one(client: Client, count: int) -> None:
    """Each create is made twice at once. Where the host is full, some wait for others' deletes."""

    def create(key: str) -> Sandbox | None:
        try:
            return Sandbox.create(idempotency_key=key, client=client)
        except NoCapacityError:
            return None

    def live(key: str) -> str:
        with ThreadPoolExecutor(2) as twins:
            one, other = twins.map(lambda _: wait_until(lambda: create(key), "room", 900), range(2))
        with one:
            assert one.id == other.id
            one.run(f"echo {key} >> marker", check=True)
            assert other.run("cat marker; echo $PADDOCK_SANDBOX_ID").stdout.split() == [key, one.id]
        return one.id

    with client.sandboxes.events() as events, ThreadPoolExecutor(count) as pool:
        created = set(pool.map(live, (secrets.token_hex(8) for _ in range(count))))
        assert len(created) == count
        # A full host may refuse a create that the scheduler has announced. That one never starts.
        started, undeleted = [], set(created)
        while undeleted:
            event = next(events)
            if event.type == "started":
                started.append(event.sandbox.id)
            elif event.type == "deleted":
                undeleted.discard(event.sandbox.id)
        assert sorted(started) == sorted(created)
    assert not ids(client.sandboxes.list())
