"""Cordoning and draining, with clients attached."""

import itertools
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait

import e2b
import pytest

from harness import wait_until
from harness.cluster import Cluster, Host
from paddock import Client, EventType, PaddockError, QuotaExceededError, Sandbox, SandboxState

# The count is in the shell's memory alone.
COUNTER = "n=0; until [ -e /tmp/enough ]; do echo $((n += 1)); sleep 0.1; done; exit 7"


@pytest.fixture
def sandbox(cluster: Cluster, operator: Client) -> Iterator[Sandbox]:
    """On the first host, which alone then has to boot the template."""
    operator.hosts.cordon(cluster.hosts[1].id)
    with Sandbox.create(timeout=3600, allow="a.test", client=operator) as created:
        yield created


def ends(cluster: Cluster) -> tuple[Host, Host]:
    return cluster.hosts[0], cluster.hosts[1]


def assert_counts_up(output: str, beyond: int) -> None:
    numbers = [int(line) for line in output.split()]
    assert numbers == list(range(1, len(numbers) + 1))
    assert numbers[-1] > beyond


@pytest.mark.concurrent
def test_a_drain_waits_for_room_then_moves_memory_and_attached_clients(
    cluster: Cluster, operator: Client, sandbox: Sandbox, monkeypatch: pytest.MonkeyPatch
) -> None:
    source, target = ends(cluster)
    cli, before = cluster.fleet.cli, sandbox.info()
    assert before.host_id == source.id
    for name, value in cluster.fleet.variables.items():
        monkeypatch.setenv(name, value)
    # E2B's SDK never attaches again by itself.
    handle = e2b.Sandbox.connect(sandbox.id, timeout=1).commands.run(
        COUNTER, background=True, timeout=0
    )
    output = (stdout or "" for stdout, _, _ in handle)
    seen = next(output)

    obstacle = f"sandbox {sandbox.id} cannot move: every host"
    wait_until(lambda: obstacle in cli.fails("host", "drain", source.id, "--timeout=0"), obstacle)
    with pytest.raises(PaddockError, match="is cordoned"):
        Sandbox.create(client=operator)

    operator.hosts.uncordon(target.id)
    with ThreadPoolExecutor(1) as thread:
        drain = thread.submit(cli, "host", "drain", source.id)
        for number in itertools.count():
            sandbox.files.write("/dev/shm/mark", str(number))
            sandbox.set_timeout(7200)
            if wait([drain], timeout=0.1).done:
                break
        assert "is drained" in drain.result().stdout

    after = sandbox.info()
    assert (after.host_id, after.state) == (target.id, SandboxState.RUNNING)
    wait_until(lambda: sandbox.id not in source.vmms_by_sandbox(), "the old VM to end")
    assert sandbox.run("cat /dev/shm/mark; sleep 0.3; touch /tmp/enough").stdout == str(number)
    assert_counts_up(seen + "".join(output), beyond=1)
    with pytest.raises(e2b.CommandExitException, match="code 7"):
        handle.wait()


@pytest.mark.full
def test_a_moved_sandbox_keeps_its_deadline_policy_and_volume(
    cluster: Cluster, operator: Client
) -> None:
    source, target = ends(cluster)
    assert cluster.world
    operator.hosts.cordon(target.id)
    operator.volumes.create("moved")
    with (
        Sandbox.create(
            timeout=3600, allow="a.test", volumes={"/v": "moved"}, ephemeral=True, client=operator
        ) as sandbox,
        operator.sandboxes.events(sandbox_id=sandbox.id) as events,
    ):
        deadline = sandbox.info().expire_time
        writer = sandbox.start(
            "exec 3>/v/f; echo a >&3; echo; read x; echo $x >&3", open_stdin=True
        )
        next(writer.output())
        operator.hosts.uncordon(target.id)
        cluster.fleet.cli("host", "drain", source.id)

        writer.write("b\n")
        writer.wait(check=True)
        assert operator.volumes.files("moved").read_text("/f") == "a\nb\n"
        assert sandbox.info().expire_time == deadline
        fetch = "curl -s -o /dev/null -w '%{http_code}' http://"
        assert sandbox.run(fetch + "a.test/").stdout == "200"
        assert sandbox.run(fetch + "b.test/").stdout != "200"
        moves = (event for event in events if event.detail == "drain")
        assert [next(moves).type, next(moves).type] == [EventType.PAUSED, EventType.RESUMED]


@pytest.mark.full
def test_a_tenant_at_its_storage_quota_holds_up_no_drain_and_gains_nothing(
    cluster: Cluster, operator: Client
) -> None:
    source, target = ends(cluster)
    fleet = cluster.fleet
    tenant = fleet.new_tenant()
    operator.quotas.update(tenant.id, stored_bytes=0)
    operator.hosts.cordon(target.id)
    with Client(fleet.url, tenant.api_key) as client:
        sandbox = Sandbox.create(timeout=3600, client=client)
        sandbox.files.write("/dev/shm/mark", "kept")
        sandbox.set_timeout(0.001)
        refused = "SELECT id FROM sandboxes WHERE expire_time < now() AND retry_time IS NOT NULL"
        wait_until(lambda: sandbox.id in fleet.sql(refused), "a snapshot to be refused")

        operator.hosts.uncordon(target.id)
        fleet.cli("host", "drain", source.id)
        assert client.quotas.get().use.stored_bytes > 0
        with pytest.raises(QuotaExceededError):
            sandbox.pause()
        assert sandbox.info().host_id == target.id
        assert sandbox.run("cat /dev/shm/mark").stdout == "kept"

        operator.quotas.update(tenant.id, stored_bytes=None)
        wait_until(lambda: sandbox.info().state == SandboxState.PAUSED, "the timeout's pause", 300)
    fleet.cli("tenant", "delete", tenant.id)


@pytest.mark.full
def test_a_drain_of_many_outlasts_its_scheduler(
    cluster: Cluster, operator: Client, sandbox: Sandbox
) -> None:
    source, target = ends(cluster)
    fleet = cluster.fleet
    sandboxes = [sandbox, *(Sandbox.create(client=operator) for _ in range(4))]
    for each in sandboxes:
        each.files.write("/dev/shm/mark", each.id)
    client = fleet.cli.start(
        "sandbox", "exec", sandbox.id, "sh", "-c", COUNTER, stdin=subprocess.DEVNULL
    )
    assert client.stdout
    first = client.stdout.readline()

    operator.hosts.uncordon(target.id)
    operator.hosts.drain(source.id)
    busy = "SELECT id FROM sandboxes WHERE operation IS NOT NULL OR generation > 1"
    wait_until(lambda: sandbox.id in fleet.sql(busy), "the first move to begin")
    fleet.restart("scheduler")
    fleet.cli("host", "drain", source.id)

    for each in sandboxes:
        assert (each.info().host_id, each.run("cat /dev/shm/mark").stdout) == (target.id, each.id)
    sandbox.run("touch /tmp/enough")
    assert_counts_up((first + client.stdout.read()).decode(), beyond=1)
    assert client.wait() == 7
    for each in sandboxes[1:]:
        each.delete()


@pytest.mark.full
def test_a_sandbox_that_its_new_host_does_not_start_goes_back(
    cluster: Cluster, operator: Client, sandbox: Sandbox
) -> None:
    source, target = ends(cluster)
    sandbox.files.write("/dev/shm/mark", "kept")
    # Its heartbeats arrive, and no call reaches it.
    target.ip("rule add ipproto tcp sport 8718 blackhole")
    operator.hosts.uncordon(target.id)
    operator.hosts.drain(source.id)
    wait_until(
        lambda: "did not start" in operator.hosts.get(source.id).obstacle, "a failed move", 300
    )
    assert sandbox.run("cat /dev/shm/mark").stdout == "kept"
    target.ip("rule delete ipproto tcp sport 8718 blackhole")
    cluster.fleet.cli("host", "drain", source.id)
    assert (sandbox.info().host_id, sandbox.run("cat /dev/shm/mark").stdout) == (target.id, "kept")
