"""Sandboxes' logs and metrics."""

import json
import secrets
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import pytest

from harness import Cli, Fleet, Tenant, wait_until
from harness.output import output_of
from harness.world import World
from paddock import (
    Client,
    CommandNotFoundError,
    InvalidArgumentError,
    LogEntry,
    PaddockError,
    PermissionDeniedError,
    Sandbox,
    SandboxNotFoundError,
)

MIB = 1024**2
TOKEN = f"made-up-{secrets.token_hex(8)}"


@pytest.fixture(scope="module")
def sandbox(fleet: Fleet, world: World) -> Iterator[Sandbox]:
    with Sandbox.create(env={"TOKEN": TOKEN}, allow=world.a.name, ephemeral=True) as created:
        yield created


def logged(sandbox: Sandbox, text: str, source: str) -> LogEntry:
    return wait_until(
        lambda: next(sandbox.logs.list(contains=text, sources=source), None), f"'{text}' in the log"
    )


def messages(sandbox: Sandbox, source: str) -> list[str]:
    return [entry.message for entry in sandbox.logs.list(sources=source)]


def test_commands_are_logged_from_start_to_end(sandbox: Sandbox) -> None:
    before = datetime.now(UTC)
    assert sandbox.run(["sh", "-c", "echo seen by the client; exit 3"], user="root").exit_code == 3
    ended = logged(sandbox, "exited with code 3: sh -c 'echo seen by the client", "command")
    started = logged(sandbox, "started: sh -c 'echo seen by the client", "command")
    assert (ended.level, ended.fields["exit_code"]) == ("warn", "3")
    assert (started.fields["pid"], started.fields["user"]) == (ended.fields["pid"], "root")
    assert before <= started.time <= ended.time <= datetime.now(UTC)
    assert "seen by the client" not in messages(sandbox, "output")

    with pytest.raises(CommandNotFoundError):
        sandbox.run(["no-such-program"])
    assert logged(sandbox, "no-such-program", "command").fields["event"] == "refused"


def test_background_output_is_logged_without_any_value(sandbox: Sandbox, fleet: Fleet) -> None:
    key = f"{secrets.token_hex(8)}\n{secrets.token_hex(8)}"
    script = f'echo "$KEY"; echo {TOKEN} >/dev/kmsg; printf "bad \\377 $TOKEN" >&2'
    sandbox.start(script, env={"KEY": key}, user="root", detach=True)
    assert logged(sandbox, "bad ? ${TOKEN}", "output").fields["stream"] == "stderr"
    assert logged(sandbox, "${TOKEN}", "kernel").message == "${TOKEN}"
    assert messages(sandbox, "output").count("${KEY}") == 2
    logged(sandbox, "echo ${TOKEN} >/dev/kmsg", "command")
    # The audit log has each command line as it was typed.
    tables = fleet.database("pg_dump", "--exclude-table=audit_*", name="governor")
    assert "bad ? ${TOKEN}" in tables
    assert not any(
        each in tables or each.encode().hex() in tables for each in (TOKEN, *key.split())
    )


def test_what_a_command_leaves_running_is_logged(sandbox: Sandbox) -> None:
    output_of(sandbox, "mkfifo go; (read word <go; echo the daemon says $word) &")
    output_of(sandbox, "echo hello >go")
    logged(sandbox, "the daemon says hello", "output")


def test_a_flood_is_counted_and_hides_nothing_else(sandbox: Sandbox) -> None:
    sandbox.start("seq -f flood-%g 100000", detach=True)
    assert logged(sandbox, "exited with code 0: /bin/sh -c 'seq -f flood", "command")
    assert int(logged(sandbox, "bytes of output", "output").fields["count"]) > 0
    assert 900 < len(list(sandbox.logs.list(contains="flood-", page_size=400))) < 10000


def test_a_kill_for_memory_is_logged(sandbox: Sandbox) -> None:
    script = "echo 8M >/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/memory.max"
    # Dividing its cgroup keeps that from being used again, with this limit.
    divide = "mkdir /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/below"
    sandbox.run(f"{script}; {divide}; exec tail /dev/zero", user="root")
    assert logged(sandbox, "Killed process", "kernel").level == "error"
    logged(sandbox, "ran out of memory", "command")


def test_metrics_show_what_it_uses(sandbox: Sandbox, world: World, cli: Cli) -> None:
    before = wait_until(sandbox.metrics, "a first sample")[-1]
    output_of(
        sandbox,
        f"curl -sS http://{world.a.name}/bytes?size={2 * MIB} >/dev/null && "
        "head -c 48M /dev/zero >/dev/shm/held && head -c 8M /dev/zero >kept && sync",
    )
    done = datetime.now(UTC)
    after = wait_until(lambda: sandbox.metrics(since=done)[1:], "two more samples")[0]
    assert after.vcpus == 1 and 400 * MIB < after.memory_total_bytes <= 512 * MIB
    assert after.memory_used_bytes - before.memory_used_bytes > 32 * MIB
    assert after.disk_used_bytes - before.disk_used_bytes >= 8 * MIB
    assert 9 * 1024 * MIB < after.disk_total_bytes <= 10 * 1024 * MIB

    samples = sandbox.metrics(since=before.time, until=after.time)
    assert (samples[0], samples[-1]) == (before, after)
    (whole,) = sandbox.metrics(since=before.time, until=after.time, step=timedelta(days=36500))
    assert whole.disk_written_bytes == sum(each.disk_written_bytes for each in samples) >= 8 * MIB
    assert 0 < whole.network_sent_bytes < 2 * MIB <= whole.network_received_bytes
    assert 0 < whole.cpu_percent <= max(each.cpu_percent for each in samples) <= 100

    assert Client().sandboxes.latest_metrics([sandbox.id, "absent"]).keys() == {sandbox.id}
    assert len(cli.json("sandbox metrics", sandbox.id)["metrics"]) >= len(samples)
    assert cli("sandbox", "metrics", sandbox.id, "--step=1h").stdout.split()[:2] == ["TIME", "CPU"]


def test_the_cli_filters_and_escapes(sandbox: Sandbox, cli: Cli) -> None:
    sandbox.start(r"printf 'red-1\nred-2\nred-3 \033[31m\n'", detach=True)
    logged(sandbox, "red-3", "output")
    options = ("sandbox", "logs", sandbox.id, "--source=output", "--contains=red-", "--tail=2")
    lines = cli(*options).stdout.splitlines()
    assert [line.partition("] ")[2] for line in lines] == ["red-2", r"red-3 \x1b[31m"]
    assert cli(*options, "--level=warn").stdout == ""


def test_only_its_own_tenant_reads_them(
    sandbox: Sandbox, fleet: Fleet, other_tenant: Tenant, cli: Cli
) -> None:
    wait_until(sandbox.metrics, "a first sample")
    with Client(fleet.url, other_tenant.api_key) as client:
        assert client.sandboxes.latest_metrics(sandbox.id) == {}
        for foreign in (Sandbox(sandbox.id, client=client), Sandbox("absent", client=client)):
            with pytest.raises(SandboxNotFoundError):
                list(foreign.logs.list())
            with pytest.raises(SandboxNotFoundError):
                foreign.metrics()
    with Client(fleet.url, cli.json("key create", "--role=read-only")["secret"]) as client:
        assert Sandbox(sandbox.id, client=client).metrics()
        with pytest.raises(PermissionDeniedError):
            list(Sandbox(sandbox.id, client=client).logs.list())
    now = datetime.now(UTC)
    with pytest.raises(InvalidArgumentError, match="start_time is after end_time"):
        sandbox.metrics(since=now, until=now - timedelta(seconds=1))


def test_the_log_outlasts_a_rollback_a_crash_and_a_delete(fleet: Fleet, cli: Cli) -> None:
    sandbox = Sandbox.create()
    with cli.start("sandbox", "logs", sandbox.id, "--follow", "--json") as follower:
        try:
            live_through_everything(sandbox)
        finally:
            sandbox.delete()
        followed = [json.loads(line) for line in follower.communicate()[0].splitlines()]
    assert follower.returncode == 0

    entries = list(sandbox.logs.follow())
    assert [each["message"] for each in followed] == [each.message for each in entries]
    events = " ".join(each.fields["event"] for each in entries if each.source == "lifecycle")
    assert events.startswith("created started snapshot_created paused rolled_back failed")
    assert events.endswith("deleted")
    commands = messages(sandbox, "command")
    for word in ("before", "undone", "after"):
        assert commands.count(f"exited with code 0: echo {word}") == 1

    sandbox.delete(purge=True)
    assert (list(sandbox.logs.list()), sandbox.metrics()) == ([], [])


def live_through_everything(sandbox: Sandbox) -> None:
    sandbox.run(["echo", "before"])
    snapshot = sandbox.snapshot()
    sandbox.run(["echo", "undone"])
    sandbox.pause()
    logged(sandbox, "paused", "lifecycle")
    wait_until(sandbox.metrics, "the sample that a pause takes")
    assert sandbox.info().state == "paused"
    sandbox.rollback(snapshot)
    Client().snapshots.delete(snapshot)
    sandbox.run(["echo", "after"])
    with pytest.raises(PaddockError):
        sandbox.run("echo c >/proc/sysrq-trigger", user="root")
    failure = logged(sandbox, "failed", "lifecycle")
    assert failure.level == "error" and "Kernel panic" in failure.message


@pytest.mark.full
def test_nothing_is_lost_to_outages_and_all_goes_with_the_tenant() -> None:
    with Fleet("--pool-size=0") as fleet:
        tenant = fleet.up().new_tenant()
        with Client(fleet.url, tenant.api_key) as client:
            fleet.kill("governor")
            sandbox = Sandbox.create(client=client)
            sandbox.run(["echo", "without the governor"])
            fleet.up()
            logged(sandbox, "code 0: echo 'without the governor'", "command")
            assert messages(sandbox, "lifecycle")[1] == "started"

            sandbox.start("mkfifo go; cat go", detach=True)
            fleet.restart("host-worker-1")
            output_of(sandbox, "echo after the worker >go")
            logged(sandbox, "after the worker", "output")
            (child,) = sandbox.fork()
            child.run(["echo", "in the child"])
            logged(child, "code 0: echo 'in the child'", "command")
            assert len(messages(child, "command")) == 2
        fleet.cli("tenant", "delete", tenant.name)
        wait_until(
            lambda: sandbox.id not in fleet.database("pg_dump", name="governor"), "the erasure"
        )
